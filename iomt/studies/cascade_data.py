"""The data of the cascade study: Edge-IIoTset, or a substitute with its attack fraction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from iomt.data.dataset import Dataset
from iomt.data.datasets.edge_iiotset import RECIPE_DROPPED
from iomt.data.reader.cells import merge_spellings
from iomt.data.sampling import allocate_samples, sample_class_sizes, sample_proportionally
from iomt.errors import IomtError
from iomt.generator import generate
from iomt.loading import SYNTHETIC, SYNTHETIC_ROWS, is_available, load

PAPER_DATASET = "edge-iiotset"
ATTACK_FRACTION = 0.28  # As in its DNN file.
SUBSTITUTE_DATASETS = "ciciomt2024", "ciciomt2024-39"


def load_study_data(
    dataset: str, max_rows: int = 0, seed: int = 0, plant: Sequence[str] = ()
) -> Dataset:
    """Load and sample `dataset`, without the paper's 15 columns.

    ``auto`` is Edge-IIoTset, else CICIoMT2024 after `undersample_attacks`, else generated rows
    with the artifacts in `plant`. Categories keep the file's spellings: see
    `merge_dataset_spellings`.
    """
    data = _load_first_usable() if dataset == "auto" else None
    if dataset not in ("auto", SYNTHETIC):
        data = load(dataset, spellings=True)
    if data is None:
        row_count = max_rows or SYNTHETIC_ROWS
        data = generate(row_count, seed=seed, plant=plant, benign_ratio=1 - ATTACK_FRACTION)
    else:
        data = sample_proportionally(undersample_attacks(data, seed), max_rows, seed)
    if len(data.binary().classes) < 2:
        raise IomtError(f"{data.name} has no attack rows. The study needs both classes.")
    if all(data.X[name].nunique() < 2 for name in data.X if name not in data.artefacts):
        raise IomtError(f"{data.name} has no feature that varies: every column is constant.")
    if data.name != PAPER_DATASET:
        kind = "demonstration" if data.coverage == "synthetic" else "conceptual replication"
        data = data.add_notes(f"The paper used Edge-IIoTset, so this is a {kind} on other data.")
    return data.without(name for name in RECIPE_DROPPED if name in data.X)


def _load_first_usable() -> Dataset | None:
    datasets = (
        load(name, spellings=True) for name in (PAPER_DATASET, "ciciomt2024") if is_available(name)
    )
    return next((data for data in datasets if 0 < len(data.benign) < len(data.classes)), None)


def undersample_attacks(data: Dataset, seed: int = 0) -> Dataset:
    """Give CICIoMT2024 or generated rows Edge-IIoTset's attack fraction. Other data is unchanged.

    They are mostly attacks, so the majority baseline would score well. Every benign row is kept,
    and all attack classes are undersampled by the same factor. CICIoMT2024's clock and window
    size columns are dropped too.
    """
    if data.name not in (*SUBSTITUTE_DATASETS, SYNTHETIC):
        return data
    if data.name in SUBSTITUTE_DATASETS and data.artefacts:
        note = f"The clock and window columns were left out: {', '.join(data.artefacts)}."
        data = data.without(data.artefacts).add_notes(note)
    counts, is_benign = np.bincount(data.codes), np.isin(data.classes, data.benign)
    attack_count = round(counts[is_benign].sum() * ATTACK_FRACTION / (1 - ATTACK_FRACTION))
    if not 0 < attack_count < counts[~is_benign].sum():
        return data
    counts[~is_benign] = allocate_samples(counts[~is_benign], attack_count)
    return sample_class_sizes(data, counts, seed).add_notes(
        f"Attacks were undersampled by class to {ATTACK_FRACTION:.0%} of rows, as in Edge-IIoTset."
    )


def merge_dataset_spellings(data: Dataset) -> Dataset:
    """Merge ``0`` and ``0.0`` into one category in every categorical column."""
    categorical = data.X.select_dtypes("category")
    merged = {name: merge_spellings(column) for name, column in categorical.items()}
    return replace(data, X=data.X.assign(**merged))
