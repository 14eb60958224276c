"""The papers' claims as data, and the verdicts computed from our measurements."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import inf, nan
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd
import yaml
from pydantic import BaseModel

from iomt.data.dataset import Dataset
from iomt.evaluation.metrics import get_bounds
from iomt.files import PACKAGE

if TYPE_CHECKING:  # Rendering the book merges verdicts, and needs neither SciPy nor scikit-learn.
    from iomt.evaluation.results import Results
    from iomt.evaluation.statistics import Measurement, UnpairedDifference

REPORTED = PACKAGE / "studies" / "reported"
TOLERANCE = 0.02
# The effect that a test detects with 80% power, in half-widths of its 95% interval.
DETECTABLE_HALF_WIDTHS = 1.4
NOT_TESTED, INCONCLUSIVE, NO_VERDICT = "not tested", "inconclusive", "no verdict"
CONTROL = "the sample alone"
ASSUMPTION_REASON = "Our reading {} with the paper, but an assumption decides that."
DESCRIPTIVE_REASON = "It describes a table and is no test score, so no leak bears on it."
COLUMNS = [
    *("study", "claim", "reported", "measured", "verdict", "strict", "data"),
    *("strict_measured", "strict_data", "id", "where", "note", "main", "reason", "strict_reason"),
    *("measured_low", "measured_high", "strict_measured_low", "strict_measured_high"),
]
type Estimate = Measurement | UnpairedDifference
type Measured = float | Estimate | Sequence[float | Estimate]


class Claim(BaseModel, extra="forbid"):
    """One statement of a paper: a value if it has `reported`, else a comparative claim.

    Attributes
    ----------
    where, note
        The location in the paper, and a neutral note on what is unclear there.
    main
        Whether it is among the paper's main claims, of which there are at most eight.
    tolerance
        How far a value may lie from `reported`. None, for a time, means no verdict.
    bound
        Set where `reported` limits the value on one side only.
    effect
        The size of the difference in the paper, where it gives one.
    metric, of
        What to measure, and in which cells of the grid. The claim must hold for every value in
        a list; an axis that is not named is averaged over. Without `metric`, the notebook
        supplies the measurement.
    against
        Cells whose score is subtracted, as changes to `of`. A comparative claim says that the
        difference is positive. It is paired only where both have the same test rows.
    each
        Axes on which the claim must hold at every level.
    needs
        Parameters of the set's `effort`. A run with other values cannot refute the claim.
    untestable
        Why no run of ours can decide it. Our number is still shown.
    descriptive
        It is about a table and no test score, so it has no strict verdict.
    """

    id: str
    claim: str
    where: str
    note: str = ""
    main: bool = False
    reported: float | None = None
    tolerance: float | None = TOLERANCE
    bound: Literal["at least", "at most"] | None = None
    effect: float | None = None
    metric: str | None = None
    of: dict[str, Any] = {}
    against: dict[str, Any] = {}
    each: list[str] = []
    needs: list[str] = []
    untestable: str = ""
    descriptive: bool = False


class ClaimSet(BaseModel, extra="forbid"):
    """A paper's claims about one dataset.

    Attributes
    ----------
    method
        Notebook parameters as the paper has them. Other values are another method.
    effort
        Notebook parameters as the paper has them. Other values are reduced settings.
    unmeasured
        The reason that is given for a claim that no notebook measured.
    """

    study: str
    dataset: str
    method: dict[str, Any] = {}
    effort: dict[str, Any] = {}
    unmeasured: str = "This run did not measure it."
    claims: list[Claim]


class Outcome(NamedTuple):
    """A quantity with its interval, and whether it agrees with a claim. None is undecided."""

    agrees: bool | None
    value: float
    low: float
    high: float


def read_claims(name: str) -> ClaimSet:
    """Read ``iomt/studies/reported/<name>.yml``."""
    return ClaimSet(**yaml.load((REPORTED / f"{name}.yml").read_bytes(), yaml.CSafeLoader))


def look_up_claims(claims: Sequence[Claim], results: Results | None) -> dict[str, Measured]:
    """Measure, by id, each claim that has a `metric` and all its cells in `results`."""
    return {claim.id: found for claim in claims if (found := _look_up_estimates(claim, results))}


def compute_outcomes(
    claims: ClaimSet, results: Results | None, measured: Mapping[str, Measured] | None = None
) -> dict[str, Outcome]:
    """Return, by id, the quantity that is least favourable to each measured claim."""
    measured = look_up_claims(claims.claims, results) | dict(measured or {})
    outcomes = {}
    for claim in claims.claims:
        found = measured.get(claim.id, ())
        if quantities := found if isinstance(found, Sequence) else [found]:
            outcomes[claim.id] = _find_worst_case(claim, quantities)
    return outcomes


def evaluate_claims(
    claims: ClaimSet,
    data: Dataset,
    results: Results | None = None,
    measured: Mapping[str, Measured] | None = None,
    parameters: Mapping[str, Any] | None = None,
    strict: bool = False,
    *,
    variants: Mapping[str, Mapping[str, Outcome]] | None = None,
    undecidable: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Give a verdict on each claim that this run measured, with the main claims first.

    Parameters
    ----------
    results
        The grid in which claims with a `metric` are looked up.
    measured
        Measurements of the other claims, by id. A comparative claim is true if positive.
    strict
        The run followed the strict protocol, so fill the second verdict and not the first.
    variants
        By name, the `compute_outcomes` of runs in which a setting that we assumed is changed.
        If they ran on a sample, the one named `CONTROL` changes nothing else, so that an effect of
        the sample's size is not taken for that of a setting.
    undecidable
        By id, why this run cannot decide a claim, such as a score at the data's ceiling.
    """
    outcomes, rows = compute_outcomes(claims, results, measured), []
    for claim in sorted(claims.claims, key=lambda claim: not claim.main):
        if not (outcome := outcomes.get(claim.id)):
            continue
        obstacle = (
            _find_obstacle(claims, claim, outcome, data, parameters or {})
            or (undecidable or {}).get(claim.id)
            or _describe_sensitivity(claim, outcome, variants or {})
        )
        is_same_data = data.name == claims.dataset
        is_complete = data.coverage == "complete" and not _list_changes(claims.effort, parameters)
        words = ("consistent", "inconsistent")
        if strict or (is_same_data and is_complete):
            words = ("holds", "fails") if strict else ("reproduced", "differs")
        verdict, reason = (
            (NOT_TESTED, obstacle)
            if obstacle
            else _choose_verdict(claim, outcome, words, is_same_data)
        )
        fields = {"reason": reason, "data": data.label, "measured": outcome.value}
        if outcome.low != outcome.high:
            fields |= {"measured_low": outcome.low, "measured_high": outcome.high}
        fields = {"strict_" * strict + name: value for name, value in fields.items()}
        fields["strict" if strict else "verdict"] = verdict
        rows.append(_describe_claim(claims, claim) | fields)
    return pd.DataFrame(rows, columns=COLUMNS)


def merge_verdicts(verdicts: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return one row per claim of every paper, with both verdicts where some run gave them."""
    known = []
    for claims in (read_claims(path.stem) for path in sorted(REPORTED.glob("*.yml"))):
        for claim in claims.claims:
            reason = claim.untestable or claims.unmeasured
            row = _describe_claim(claims, claim) | {"reason": reason, "strict_reason": reason}
            if claim.descriptive:
                row |= {"strict": NO_VERDICT, "strict_reason": DESCRIPTIVE_REASON}
            known.append(row)
    measured = pd.DataFrame(verdicts, columns=COLUMNS)
    for verdict, reason in {"verdict": "reason", "strict": "strict_reason"}.items():
        # A verdict without a reason must not inherit the reason for not having one.
        measured[reason] = [
            "" if pd.notna(word) and pd.isna(text) else text
            for word, text in zip(measured[verdict], measured[reason], strict=True)
        ]
    rows = pd.DataFrame([*known, *measured.to_dict("records")], columns=COLUMNS)
    merged = rows.groupby(["study", "id"], sort=False, as_index=False).last()
    merged = merged.fillna({"verdict": NOT_TESTED, "strict": NOT_TESTED})
    merged["main"] = merged["main"].eq(True)
    return merged.sort_values(["study", "main"], ascending=[True, False], ignore_index=True)[
        COLUMNS
    ]


def _describe_claim(claims: ClaimSet, claim: Claim) -> dict[str, Any]:
    return {"study": claims.study, **claim.model_dump(include=set(COLUMNS))}


def _expand_cells(cells: Mapping[str, Any]) -> list[dict[str, Any]]:
    levels = [value if isinstance(value, list) else [value] for value in cells.values()]
    return [dict(zip(cells, values, strict=True)) for values in product(*levels)]


def _look_up_estimates(claim: Claim, results: Results | None) -> list[Estimate]:
    """Return the claim's quantities, or none if the grid lacks any of its cells."""
    if not results or not claim.metric:
        return []
    quantities: list[Estimate] = []
    for level in [level for level, _ in results.groups(claim.each)] if claim.each else [{}]:
        for of, against in product(_expand_cells(claim.of), _expand_cells(claim.against)):
            selected = results.filter_fits(**level | of)
            baseline = results.filter_fits(**level | of | against)
            if not selected or not baseline:
                return []
            quantity = selected.measure(claim.metric)
            quantities.append(
                quantity.compare_to(baseline.measure(claim.metric)) if against else quantity
            )
    return quantities


def _find_worst_case(claim: Claim, quantities: Sequence[Any]) -> Outcome:
    def rank_outcome(outcome: Outcome) -> tuple[int, float]:
        gap = outcome.value - (claim.reported or 0)
        if claim.reported is not None:
            gap = {"at least": gap, "at most": -gap, None: -abs(gap)}[claim.bound]
        return [False, None, True].index(outcome.agrees), gap

    return min((_test_quantity(claim, quantity) for quantity in quantities), key=rank_outcome)


def _test_quantity(claim: Claim, quantity: Any) -> Outcome:
    value = float(getattr(quantity, "value", quantity))
    low, high = map(float, getattr(quantity, "interval", (value, value)))
    if (reported := claim.reported) is None:
        return Outcome(False if high < 0 else low > 0 or None, value, low, high)
    if claim.metric and not claim.against:
        minimum, maximum = get_bounds(claim.metric)
        low, high = max(low, minimum), min(high, maximum)
    tolerance = (claim.tolerance or 0) + 1e-9
    lower = -inf if claim.bound == "at most" else reported - tolerance
    upper = inf if claim.bound == "at least" else reported + tolerance
    # A loss does not agree with a reported gain, however small that is.
    if lower <= value <= upper and value * reported >= 0:
        return Outcome(True, value, low, high)
    is_excluded = high < lower or low > upper or high < 0 < reported
    return Outcome(False if is_excluded else None, value, low, high)


def _list_changes(stated: Mapping[str, Any], parameters: Mapping[str, Any] | None) -> list[str]:
    return [name for name, value in stated.items() if (parameters or {}).get(name, value) != value]


def _find_obstacle(
    claims: ClaimSet, claim: Claim, outcome: Outcome, data: Dataset, parameters: Mapping[str, Any]
) -> str:
    """Return why a run on `data` with `parameters` cannot decide `claim`, or ""."""
    if changed := _list_changes(claims.method, parameters):
        return f"This run changes the method: {', '.join(changed)}."
    if data.coverage == "synthetic":
        return "The rows come from our generator, and are not the paper's."
    if data.name != claims.dataset and claim.reported is not None and not claim.against:
        return "A value does not carry over to other data."
    reduced = [name for name in _list_changes(claims.effort, parameters) if name in claim.needs]
    if reduced and outcome.agrees is False:
        return f"The gap may come from our other value of: {', '.join(reduced)}."
    return claim.untestable


def _describe_sensitivity(
    claim: Claim, outcome: Outcome, variants: Mapping[str, Mapping[str, Outcome]]
) -> str:
    """Name the `variants` that change a decided `outcome`, or return ""."""
    control = variants.get(CONTROL, {}).get(claim.id, outcome)
    changes = [
        name
        for name, variant in variants.items()
        if variant.get(claim.id, outcome).agrees not in (outcome.agrees, control.agrees)
    ]
    if outcome.agrees is None or not changes:
        return ""
    reason = ASSUMPTION_REASON.format("agrees" if outcome.agrees else "disagrees")
    return f"{reason} The verdict changes with: {'; '.join(changes)}."


def _choose_verdict(
    claim: Claim, outcome: Outcome, words: tuple[str, str], is_same_data: bool
) -> tuple[str, str]:
    """Return the verdict and its reason. `words` are those for agreement and for its opposite."""
    if claim.tolerance is None:
        return NO_VERDICT, "Times depend on the machine."
    if outcome.agrees is not None:
        return words[not outcome.agrees], ""
    if not outcome.low < outcome.high:
        return INCONCLUSIVE, "The measurement has no interval that could decide it."
    detectable = DETECTABLE_HALF_WIDTHS * (outcome.high - outcome.low) / 2
    power = f"This run could have detected a difference of about {detectable:.3f}."
    effect = claim.effect or nan
    if outcome.low <= 0 and effect <= outcome.high:
        return NOT_TESTED, f"The interval contains both 0 and the paper's {effect:g}. {power}"
    if outcome.low <= 0 and outcome.high < effect and is_same_data:
        return words[1], f"The interval contains 0, and lies below the paper's {effect:g}."
    if claim.reported is not None:
        return INCONCLUSIVE, "Our value misses the paper's, but its interval comes close enough."
    return INCONCLUSIVE, power
