"""Small labelled tables for tests."""

import numpy as np
import pandas as pd

from iomt.data.dataset import Dataset


def blobs(counts=(120, 60, 20), seed=0, columns=4, **fields):
    """Overlapping classes a, b, c..., sorted by class, with a category column. a is normal."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(counts)), counts)
    X = pd.DataFrame(rng.normal(size=(len(codes), columns)) + codes[:, None]).add_prefix("x")
    X["protocol"] = pd.Categorical(rng.choice(["tcp", "udp"], len(codes)))
    y = pd.Series([chr(ord("a") + code) for code in codes])
    return Dataset(**{"name": "blobs", "X": X, "y": y, "benign": ("a",), **fields})
