"""What the augmentation notebooks share: source tables, protocol, claims and output paths."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from iomt.compendium.page import Page
from iomt.data.dataset import Dataset
from iomt.evaluation.claims import Estimate, Measured
from iomt.evaluation.results import Results
from iomt.files import make_private_directory
from iomt.generator import generate
from iomt.loading import SYNTHETIC
from iomt.methods.preprocessing import Encoder
from iomt.settings import get_cache_directory
from iomt.studies.augmentation_tables import BASELINE

# Algorithm 2. Its tables are already prepared, and only their training rows are resampled.
PUBLISHED = BASELINE.but(drop=(), deduplicate="no")

SYNTHETIC_TABLES = "ctgan", "tvae", "gaussian-copula"
AUGMENTED_TABLES = "rule-based", *SYNTHETIC_TABLES
ENSEMBLE_MODELS = (
    *("random-forest", "xgboost", "lightgbm", "catboost", "adaboost"),
    *("gradient-boosting", "histogram-boosting"),
)
# Substitutes for the paper's two slowest models on a large table. They take the same search grid.
FASTER_MODELS = {"svm": "nystroem-svm", "gradient-boosting": "histogram-boosting"}

# Generated tables have the shapes of ECU-IoHT and WUSTL-EHMS, and none of their values.
PACKET_COLUMNS = "Protocol Type", "Duration", "Min", "Max"
FLOW_COLUMN_COUNT = 12
DUPLICATE_SHARE = 0.7


def load_source_tables(
    page: Page, dataset: str, auxiliary_dataset: str, plant: Sequence[str] = ()
) -> tuple[Dataset, Dataset]:
    """Return all rows of the original table, and of the auxiliary table that adds features to it.

    A missing original is generated with few columns and many duplicates of one attack row. A
    missing auxiliary table is generated from another seed, with the faults in `plant`.
    """
    original = page.choose(dataset, "ecu-ioht")
    auxiliary = page.choose(auxiliary_dataset, "wustl-ehms")
    seed = page.parameters["seed"]
    if original.name == SYNTHETIC:
        original = generate(len(original), seed=seed, benign_ratio=0.6)
        original = _plant_duplicates(_keep_columns(original, PACKET_COLUMNS))
    if auxiliary.name == SYNTHETIC:
        auxiliary = generate(len(auxiliary), seed=seed + 1, benign_ratio=0.85, plant=plant)
        columns = [*auxiliary.X.columns[:FLOW_COLUMN_COUNT], *auxiliary.artefacts]
        auxiliary = replace(_keep_columns(auxiliary, columns), name=f"{SYNTHETIC} auxiliary")
    for table in (original, auxiliary):
        table.binary()  # Raises for a table without normal rows, before any fit.
    return original, auxiliary


def _keep_columns(data: Dataset, columns: Sequence[str]) -> Dataset:
    subset = data.without(set(data.X) - set(columns))
    return subset.add_notes(f"Only {subset.X.shape[1]} of its columns are kept.")


def _plant_duplicates(data: Dataset) -> Dataset:
    attack_index = data.y.eq(data.y[~data.y.isin(data.benign)].mode()[0]).argmax()
    copy_count = round(len(data) * DUPLICATE_SHARE / (1 - DUPLICATE_SHARE))
    indices = np.concatenate([np.arange(len(data)), np.full(copy_count, attack_index)])
    note = f"Planted: copies of one attack row, until they fill {DUPLICATE_SHARE:.0%} of the table."
    return data.take(indices).add_notes(note)


def announce_tables(page: Page, tables: Iterable[Dataset]) -> list[Dataset]:
    """Announce `tables` that are sampled to `max_rows` only after their enrichment."""
    max_rows = page.parameters["max_rows"]
    note = f"Each fit uses a stratified sample of at most {max_rows:,} rows."
    return [
        page.announce(table.add_notes(note) if 0 < max_rows < len(table) else table)
        for table in tables
    ]


def get_output_path(page: Page, directory: str, filename: str) -> Path:
    """Return a path under ``--out`` during a build, and else under ``exports`` in the cache."""
    if path := page.export(directory, filename):
        return path
    exports = make_private_directory(get_cache_directory() / "exports")
    return exports / directory / page.name / filename


def make_hashing_encoder(data: Dataset) -> Encoder:
    """Return the paper's encoder: addresses hashed to 16 columns, and other text one-hot."""
    addresses = [name for name, artefact in data.artefacts.items() if artefact.kind == "address"]
    return Encoder(hashed=addresses, hash_size=16)


def measure_claims(results: Results) -> dict[str, Measured]:
    """Measure the headline claims, by id. The tag ``table`` must name the paper's six tables."""
    best_mcc = {
        cell["table"]: _get_largest(model.measure("mcc") for _, model in group.groups())
        for cell, group in results.groups(["table"])
    }
    # A table of one class has no AUC, and its perfect accuracy is not a gain.
    valid_tables = [
        name for name in AUGMENTED_TABLES if results.where(table=name).table["auc"].notna().any()
    ]
    best_gains, all_gains = [], []
    for _, model in results.groups(["model"]):
        baseline = model.where(table="original").measure("accuracy")
        scores = [model.where(table=name).measure("accuracy") for name in valid_tables]
        gains = [score.compare_to(baseline) for score in scores]
        best_gains.append(_get_largest(gains))
        all_gains += gains
    return {
        "rule-based-best": [
            best_mcc["rule-based"].compare_to(best_mcc[name])
            for name in ("original", *SYNTHETIC_TABLES)
        ],
        "every-model-gains": best_gains,
        "largest-gain": _get_largest(best_gains),
        "consistent-gains": all_gains,
        **{f"{name}-mcc": best_mcc[name] for name in SYNTHETIC_TABLES},
        "copula-weakest": [
            best_mcc[name].compare_to(best_mcc["gaussian-copula"])
            for name in AUGMENTED_TABLES
            if name != "gaussian-copula"
        ],
        "linear-lead": measure_linear_lead(results),
    }


def measure_linear_lead(results: Results) -> list[Estimate]:
    """Subtract each ensemble's MCC on the table ``donor`` from that of logistic regression."""
    linear = results.filter_fits(table="donor", model="logistic-regression")
    ensembles = results.filter_fits(table="donor", model=ENSEMBLE_MODELS).groups() if linear else ()
    return [linear.measure("mcc") - model.measure("mcc") for _, model in ensembles]


def _get_largest[T: Estimate](estimates: Iterable[T]) -> T:
    return max(estimates, key=lambda estimate: estimate.value)
