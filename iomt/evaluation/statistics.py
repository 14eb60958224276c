"""Intervals and tests, over folds or over bootstrapped blocks of one test set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from iomt.errors import IomtError
from iomt.evaluation.pairing import ScoredRows

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class UnpairedDifference:
    """The difference between scores on different test rows, with Welch's 95% interval."""

    value: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        return _format_estimate(self)


@dataclass(frozen=True, eq=False)
class Measurement:
    """A score with its sampling uncertainty. Subtracting two pairs their folds or bootstrap draws.

    Subtraction raises IomtError unless both were measured on the same test rows.

    Attributes
    ----------
    replicates
        The score in each fold, or in each bootstrap draw. NaN, for undefined, is skipped.
    test_ratio
        Test rows per training row, for folds; None for a bootstrap. Folds share training rows,
        so their variance is widened by it: the corrected resampled t of Nadeau and Bengio.
        A ratio of 0 gives the plain paired t-test.
    scored_rows
        The test rows of each cell behind the score. Empty for scores that no grid computed.

    Examples
    --------
    >>> gain = average_folds([0.9, 0.8, 0.7], 0.5) - average_folds([0.8, 0.6, 0.4], 0.5)
    >>> print(gain)
    0.200 (-0.193 to 0.593)
    """

    value: float
    replicates: NDArray[np.float64]
    test_ratio: float | None
    scored_rows: tuple[ScoredRows, ...] = field(default=(), repr=False)

    def __sub__(self, other: Self) -> Self:
        if not self.is_paired_with(other):
            names = sorted({rows.data.label for rows in (*self.scored_rows, *other.scored_rows)})
            raise IomtError(
                f"Scores on different test rows or folds ({', '.join(names) or 'unnamed data'}) "
                "cannot be compared in pairs. Use first.subtract_unpaired(second)."
            )
        return replace(
            self,
            value=self.value - other.value,
            replicates=self.replicates - other.replicates,
            test_ratio=_get_largest_ratio([self, other]),
        )

    def __str__(self) -> str:
        return _format_estimate(self)

    def is_paired_with(self, other: Self) -> bool:
        """Whether both scores come from the same test rows, in the same folds or draws."""
        return (
            self.replicates.shape == other.replicates.shape
            and (self.test_ratio is None) == (other.test_ratio is None)
            and all(
                any(rows.matches(candidate) for candidate in second.scored_rows)
                for first, second in ((self, other), (other, self))
                for rows in first.scored_rows
            )
        )

    def subtract_unpaired(self, other: Self) -> UnpairedDifference:
        """Subtract a score on other data or another split, treating the two as independent."""
        value = self.value - other.value
        variances = np.array([self._variance, other._variance])
        if not variances.any():
            return UnpairedDifference(value, (value, value))
        degrees = (
            variances.sum() ** 2
            / (variances**2 / [self._degrees_of_freedom, other._degrees_of_freedom]).sum()
        )
        return UnpairedDifference(value, _compute_t_interval(value, variances.sum(), degrees))

    def compare_to(self, other: Self) -> Self | UnpairedDifference:
        """Subtract `other`: in pairs if the test rows are the same, and otherwise unpaired."""
        return self - other if self.is_paired_with(other) else self.subtract_unpaired(other)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval. NaN with fewer than two defined replicates."""
        if self.test_ratio is None and self._degrees_of_freedom > 0:
            low, high = np.quantile(self._defined, [_TAIL, 1 - _TAIL])
            return float(low), float(high)
        return _compute_t_interval(self.value, self._variance, self._degrees_of_freedom)

    @property
    def p_value(self) -> float:
        """The two-sided test that the value is 0."""
        if self.test_ratio is None:
            tail_count = min(np.sum(self._defined <= 0), np.sum(self._defined >= 0))
            return min(1.0, 2 * float(tail_count + 1) / (len(self._defined) + 1))
        if self._variance == 0:
            return float(self.value == 0)
        return float(
            2 * stdtr(self._degrees_of_freedom, -abs(self.value) / np.sqrt(self._variance))
        )

    @property
    def _defined(self) -> NDArray[np.float64]:
        return self.replicates[~np.isnan(self.replicates)]

    @property
    def _degrees_of_freedom(self) -> float:
        """The degrees of freedom of `_variance`."""
        return len(self._defined) - 1 if len(self._defined) > 1 else np.nan

    @property
    def _variance(self) -> float:
        """The squared standard error of `value`."""
        if len(self._defined) < 2:
            return np.nan
        factor = 1 if self.test_ratio is None else 1 / len(self._defined) + self.test_ratio
        return float(factor * self._defined.var(ddof=1))


def tabulate_estimate(
    name: str,
    estimate: Measurement | UnpairedDifference,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> dict[str, float]:
    """Return a table row: the value as `name`, and its interval clipped to `bounds`.

    >>> tabulate_estimate("mcc", UnpairedDifference(0.9, (0.7, 1.1)), (-1, 1))
    {'mcc': 0.9, 'mcc_low': 0.7, 'mcc_high': 1.0}
    """
    low, high = np.clip(estimate.interval, *bounds).tolist()
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}


def _format_estimate(estimate: Measurement | UnpairedDifference) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(estimate.value, *estimate.interval)


def _compute_t_interval(value: float, variance: float, degrees: float) -> tuple[float, float]:
    margin = float(-stdtrit(degrees, _TAIL) * np.sqrt(variance))
    return value - margin, value + margin


def _get_largest_ratio(measurements: Sequence[Measurement]) -> float | None:
    return max((m.test_ratio for m in measurements if m.test_ratio is not None), default=None)


def average_folds(
    scores: ArrayLike, test_ratio: float, weights: ArrayLike | None = None
) -> Measurement:
    """Average one score per fold, skipping NaN.

    With `weights`, it is the weighted mean, and the replicates are its linearisation.
    """
    replicates = np.asarray(scores, dtype=np.float64)
    defined = ~np.isnan(replicates)
    if not defined.any():
        return Measurement(np.nan, replicates, test_ratio)
    if weights is None:
        return Measurement(float(replicates[defined].mean()), replicates, test_ratio)
    relative = np.asarray(weights) / np.asarray(weights)[defined].mean()
    value = float((relative * replicates)[defined].mean())
    return Measurement(value, value + relative * (replicates - value), test_ratio)


def average_measurements(measurements: Sequence[Measurement]) -> Measurement:
    """Average several cells' scores, fold by fold."""
    return Measurement(
        float(np.mean([cell.value for cell in measurements])),
        np.mean([cell.replicates for cell in measurements], axis=0),
        _get_largest_ratio(measurements),
        tuple(rows for cell in measurements for rows in cell.scored_rows),
    )


def adjust_holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjust `p_values` for multiple comparisons by Holm's method.

    >>> adjust_holm([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw)
    adjusted = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
