"""What a grid returns: its fits, and the tables and measurements derived from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from iomt.data.dataset import Dataset
from iomt.data.weights import RowWeights, get_row_weights
from iomt.errors import IomtError, make_unknown_error
from iomt.evaluation import metrics
from iomt.evaluation.pairing import ScoredRows
from iomt.evaluation.splitters import assign_blocks
from iomt.evaluation.stages import Outcome, Predictions
from iomt.evaluation.statistics import (
    Measurement,
    average_folds,
    average_measurements,
    tabulate_estimate,
)

Side = Literal["test", "train"]
BLOCK_COUNT, REPLICATE_COUNT = 20, 500


@dataclass(frozen=True, eq=False)
class Fit:
    """One model on one fold.

    Attributes
    ----------
    cell
        Its coordinates in the grid: data, tags, protocol, balancing, selection and model.
    data
        The dataset after the protocol dropped artefacts and duplicates.
    scored
        The classes of the macro averages and G-mean, chosen over all folds together.
    adjusted
        Whether the protocol's `scoring` is ``adjusted``: a sample is weighted back to its source,
        and a score that this fold's classes do not define is skipped, not counted as 0.
    """

    cell: dict[str, Any]
    fold: int
    data: Dataset
    scored: NDArray[np.bool_]
    outcome: Outcome
    adjusted: bool = False

    def get_predictions(self, side: Side = "test") -> Predictions:
        """Return the true classes, predicted classes and probabilities of one side of the split."""
        if (predictions := getattr(self.outcome, side)) is None:
            raise IomtError("Training rows are scored only with score_training=True.")
        return predictions

    def get_weights(self, side: Side = "test") -> RowWeights:
        """Return the weight of each row of `predictions`. Resampled rows have weight 1."""
        y, indices = self.get_predictions(side).y, self.outcome.indices
        rows = None if indices is None else indices[side == "test"]
        if rows is None or not np.array_equal(self.data.codes[rows], y):
            return RowWeights(np.ones(len(y)), np.ones(len(y)))
        return get_row_weights(self.data.context, rows, to_source=self.adjusted)

    def confusion(self, side: Side = "test", weighted: bool = True) -> pd.DataFrame:
        """Return this fit's `Results.confusion`."""
        return Results((self,)).confusion(side, weighted)

    def compute_matrix(self, side: Side = "test", weighted: bool = True) -> NDArray[Any]:
        """Compute the confusion matrix by class code, without rounding."""
        y, predicted, _ = self.get_predictions(side)
        weights = self.get_weights(side).records if weighted else None
        return metrics.compute_confusion_matrix(y, predicted, len(self.scored), weights)

    def get_scores(self, side: Side = "test") -> dict[str, float]:
        """Return every metric of one side of the split."""
        return dict(self._test_scores if side == "test" else self._train_scores)

    @cached_property
    def row(self) -> dict[str, Any]:
        """This fit's row in `Results.table`."""
        class_sizes = self.compute_matrix().sum(axis=1)
        return {
            **self.cell,
            "fold": self.fold,
            "n_train": int(self.outcome.train_counts.sum()),
            "n_test": len(self.outcome.test.y),
            "n_features": len(self.outcome.features),
            **self.get_scores(),
            "majority_accuracy": float(class_sizes.max() / class_sizes.sum()),
            **{f"{step}_seconds": seconds for step, seconds in self.outcome.seconds.items()},
            "events": "; ".join(self.outcome.events),
        }

    def bootstrap(self, metric: str) -> Measurement:
        """Measure `metric` with a block bootstrap of the test rows."""
        value = self.row[metric]
        if metric in metrics.PROBABILITY_METRICS:
            scores = np.array([scores[metric] for scores in self._block_probability_scores])
            deviations = np.nan_to_num(scores - np.nanmean(scores))
            replicates = value + _draw_block_counts(len(scores)) @ deviations / len(scores)
        else:
            # Sizes and times are the same in every replicate.
            replicates = self._label_replicates.get(metric, np.full(REPLICATE_COUNT, value))
        return Measurement(value, replicates, None, (_get_scored_rows([self]),))

    @cached_property
    def _test_scores(self) -> dict[str, float]:
        return self._compute_scores("test")

    @cached_property
    def _train_scores(self) -> dict[str, float]:
        return self._compute_scores("train")

    @cached_property
    def _blocks(self) -> list[NDArray[np.intp]]:
        blocks = assign_blocks(self.outcome.test.y, BLOCK_COUNT)
        return [np.flatnonzero(blocks == block) for block in np.unique(blocks)]

    @cached_property
    def _block_probability_scores(self) -> list[metrics.Scores]:
        (y, _, probabilities), weights = self.outcome.test, self.get_weights().records
        return [
            metrics.compute_probability_scores(y[b], probabilities[b], weights[b], self.scored)
            for b in self._blocks
        ]

    @cached_property
    def _label_replicates(self) -> metrics.Scores:
        (y, predicted, _), class_count = self.outcome.test, len(self.scored)
        matrices = (
            [
                metrics.compute_confusion_matrix(y[b], predicted[b], class_count, weights[b])
                for b in self._blocks
            ]
            for weights in self.get_weights()
        )
        counts = _draw_block_counts(len(self._blocks))
        return self._score_labels(*(np.tensordot(counts, np.array(m), 1) for m in matrices))

    def _compute_scores(self, side: Side) -> dict[str, float]:
        (y, predicted, probabilities), weights = self.get_predictions(side), self.get_weights(side)
        matrices = (
            metrics.compute_confusion_matrix(y, predicted, len(self.scored), w) for w in weights
        )
        scores = self._score_labels(*matrices)
        scores |= metrics.compute_probability_scores(y, probabilities, weights.records, self.scored)
        return {name: float(score) for name, score in scores.items()}

    def _score_labels(self, records: NDArray[Any], traffic: NDArray[Any]) -> metrics.Scores:
        """Score the confusion matrices of records and of traffic rows, or a stack of each."""
        benign, present = np.isin(self.data.classes, self.data.benign), records.any(axis=-1)
        scored = self.scored & present if self.adjusted else self.scored
        scores = metrics.compute_label_scores(records, scored, benign)
        if self.adjusted:
            # Agreement beyond chance is undefined with one true class.
            for name in ("mcc", "kappa"):
                scores[name] = np.where(present.sum(axis=-1) > 1, scores[name], np.nan)
        return scores | metrics.compute_traffic_scores(traffic, benign)


@cache
def _draw_block_counts(block_count: int) -> NDArray[np.int64]:
    """Draw how often each block occurs in each replicate. One seed for all fits pairs them."""
    probabilities = np.full(block_count, 1 / block_count)
    return np.random.default_rng(0).multinomial(block_count, probabilities, REPLICATE_COUNT)


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def _get_scored_rows(fits: Sequence[Fit]) -> ScoredRows:
    outcomes = [fit.outcome for fit in fits]
    return ScoredRows(
        fits[0].data,
        [outcome.indices[1] for outcome in outcomes if outcome.indices],
        [outcome.resampled_digest for outcome in outcomes if outcome.resampled_digest],
    )


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The fits of one or more grids."""

    fits: tuple[Fit, ...]

    @classmethod
    def join(cls, grids: Iterable[Self]) -> Self:
        """Concatenate grids that differ in protocol or tags."""
        return cls(tuple(fit for grid in grids for fit in grid.fits))

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return f"<Results of {len(self)} fits>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per fit: its cell, sizes, test metrics, seconds and recorded events."""
        return pd.DataFrame([fit.row for fit in self.fits])

    @cached_property
    def train_table(self) -> pd.DataFrame:
        """One row per fit, with the metrics on its own training rows."""
        return pd.DataFrame(
            [{**f.cell, "fold": f.fold, **f.get_scores("train")} for f in self.fits]
        )

    def where(self, **filters: Any) -> Self:
        """The fits whose cell has these values. A list matches any of its values.

        Raises IomtError for an axis or a value that no fit has.
        """
        axes = dict.fromkeys(axis for fit in self.fits for axis in fit.cell)
        for axis, values in filters.items() if self.fits else ():
            if axis not in axes:
                raise make_unknown_error("axis", axis, axes)
            known = [fit.cell.get(axis) for fit in self.fits]
            if unknown := [value for value in _as_list(values) if value not in known]:
                raise make_unknown_error(axis, str(unknown[0]), dict.fromkeys(map(str, known)))
        return self.filter_fits(**filters)

    def filter_fits(self, **filters: Any) -> Self:
        """Select as `where` does, but let an absent axis or value match no fit."""
        options = {axis: _as_list(values) for axis, values in filters.items()}
        return type(self)(
            tuple(f for f in self.fits if all(f.cell.get(a) in v for a, v in options.items()))
        )

    def groups(self, axes: Sequence[str] = ()) -> Iterator[tuple[dict[str, Any], Self]]:
        """Yield each combination of `axes`, or each cell, with its fits, in the grid's order."""
        groups: dict[tuple[Any, ...], list[Fit]] = {}
        for fit in self.fits:
            key = tuple((axis, fit.cell.get(axis)) for axis in axes or fit.cell)
            groups.setdefault(key, []).append(fit)
        return ((dict(key), type(self)(tuple(fits))) for key, fits in groups.items())

    def measure(self, metric: str) -> Measurement:
        """A metric averaged over the cells, with replicates from folds or a block bootstrap."""
        return average_measurements([cell._measure_cell(metric) for _, cell in self.groups()])

    def summary(self, names: Sequence[str], by: Sequence[str] = ()) -> pd.DataFrame:
        """One row per cell, or per combination of `by`, with each metric's 95% interval."""
        rows = []
        for row, group in self.groups(by):
            for name in names:
                row |= tabulate_estimate(name, group.measure(name), metrics.get_bounds(name))
            rows.append(row)
        return pd.DataFrame(rows)

    def confusion(self, side: Side = "test", weighted: bool = True) -> pd.DataFrame:
        """True classes (rows) by predicted classes (columns), added up over these fits.

        Where scores are weighted back from a sample, cells are the estimated records of its
        source, rounded. ``weighted=False`` always counts the rows that were predicted.
        """
        matrices = (
            pd.DataFrame(fit.compute_matrix(side, weighted), fit.data.classes, fit.data.classes)
            for fit in self.fits
        )
        return pd.concat(matrices).groupby(level=0).sum().round().astype(np.int64)

    def per_class(self) -> pd.DataFrame:
        """Each cell's scores by class, over all folds.

        ``support`` counts test records, without weights. ``scored`` says whether the class is in
        the macro averages, and ``flag`` why its scores are unreliable.
        """
        tables = []
        for cell, group in self.groups():
            first = group.fits[0]
            matrix = np.sum([fit.compute_matrix() for fit in group.fits], axis=0)
            scores = metrics.compute_class_scores(matrix)
            table = pd.DataFrame({**cell, "class": first.data.classes, **scores})
            table["support"] = support = group.confusion(weighted=False).sum(axis=1).to_numpy()
            table.loc[support == 0, ["precision", "recall", "f1"]] = np.nan
            flags = ["untestable", f"under {metrics.MIN_SUPPORT} test rows"]
            flag = np.select([support == 0, support < metrics.MIN_SUPPORT], flags, "")
            tables.append(table.assign(flag=flag, scored=first.scored))
        return pd.concat(tables, ignore_index=True)

    @property
    def test_ratio(self) -> float:
        """Test rows per training row over these fits: 1/(k-1) for k folds, more if forward.

        Rows are counted before balancing, which adds no evidence.
        """
        outcomes = [fit.outcome for fit in self.fits]
        train_count = sum(
            len(o.indices[0]) if o.indices else o.train_counts.sum() for o in outcomes
        )
        return float(sum(len(outcome.test.y) for outcome in outcomes) / train_count)

    def _measure_cell(self, metric: str) -> Measurement:
        if len(self) == 1:
            return self.fits[0].bootstrap(metric)
        # One record can be most of the traffic, so a rate per row weights each fold by its rows.
        denominator = metrics.TRAFFIC_METRICS.get(metric)
        weights = [fit.row[denominator] for fit in self.fits] if denominator else None
        measurement = average_folds(
            [fit.row[metric] for fit in self.fits], self.test_ratio, weights
        )
        return replace(measurement, scored_rows=(_get_scored_rows(self.fits),))
