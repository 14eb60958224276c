"""What the four audits share: the ablation from published to strict, and the causes of its drop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from iomt.data.dataset import Dataset
from iomt.evaluation.claims import Estimate
from iomt.evaluation.metrics import select_scored_classes
from iomt.evaluation.protocols import ALL_ARTEFACTS, STRICT, Protocol, prepare
from iomt.evaluation.results import Fit, Results
from iomt.evaluation.splitters import assign_blocks
from iomt.evaluation.stages import Predictions
from iomt.evaluation.statistics import Measurement

PUBLISHED_STEP = "published, in folds"
RECORDS_STEP = "score each record once"
DUPLICATES_STEP = "keep duplicates out of training"
NEIGHBOURS_STEP = "keep neighbours on one side"
STRICT_STEP = "split as strict does"
# Per capture and fold: short enough that every period of a capture is in each training set.
BLOCKS_PER_FOLD = 10


@dataclass(frozen=True)
class Attribution:
    """A score under both protocols, and three drops that add up to their difference.

    `drift` is None where the strict split does not follow time, and so cannot show any.
    """

    published: Measurement
    strict: Measurement
    leakage: Estimate
    deduplication: Measurement
    drift: Estimate | None


def run_ablation(
    data: Dataset,
    published: Protocol,
    leak_steps: Mapping[str, Mapping[str, Any]],
    run: Callable[[Dataset, Protocol], Results],
    folds: int,
) -> Results:
    """Call `run` once per step from `published` to strict. The protocol's name is the step.

    Parameters
    ----------
    leak_steps
        By name, the switches that close each leak of `published`. After the last, all artefacts
        are dropped and nothing is fitted before the split.
    run
        Runs a grid on data under a protocol, and keeps the order and number of its rows.
    """
    # Columns that a step drops still tell rows apart, so that only one step removes duplicates.
    compare = (*published.compare, *(kind for kind in ALL_ARTEFACTS if kind not in published.drop))
    protocol = published.but(PUBLISHED_STEP, split="shuffled", folds=folds, compare=compare)
    grids = [run(data, protocol)]
    for name, switches in leak_steps.items():
        protocol = protocol.but(name, **switches)
        grids.append(run(data, protocol))
    grids.append(_score_records_once(grids[-1], prepare(data, protocol)))

    strict = STRICT.but(STRICT_STEP, folds=folds)
    grids.append(run(data, strict.but(DUPLICATES_STEP, split="shuffled")))
    if "group" in data.context or "capture" in data.context:
        grids.append(run(_group_neighbours(data, folds), strict.but(NEIGHBOURS_STEP)))
    return Results.join([*grids, run(data, strict)])


def _score_records_once(results: Results, rows: Dataset) -> Results:
    """Score the same predictions on the first of each record's `rows`, as strict scores."""
    indexed = replace(rows, context=pd.DataFrame({"index": np.arange(len(rows))}))
    records = prepare(indexed, STRICT)
    is_first = np.isin(np.arange(len(rows)), records.context["index"])
    data = results.fits[0].data
    if "count" in records.context and "count" not in data.context:
        # With this column, a sample is weighted back to its source's records, and not its rows.
        data = replace(data, context=data.context.reindex(data.y.index).assign(count=1))
    scored = select_scored_classes(np.bincount(data.codes[is_first]))

    def rescore_fit(fit: Fit) -> Fit:
        assert fit.outcome.indices is not None, "leak_steps must end with resample_first=False."
        train, test = fit.outcome.indices
        kept = is_first[test]
        predictions = Predictions._make(values[kept] for values in fit.outcome.test)
        outcome = replace(fit.outcome, test=predictions, indices=(train, test[kept]))
        return Fit(fit.cell | {"protocol": RECORDS_STEP}, fit.fold, data, scored, outcome, True)

    return Results(tuple(map(rescore_fit, results.fits)))


def _group_neighbours(data: Dataset, folds: int) -> Dataset:
    """Keep the dataset's own groups, or else make one of each short block of a capture."""
    context = data.context.drop(columns="part", errors="ignore")
    if "group" not in context:
        captures = pd.factorize(context["capture"], use_na_sentinel=False)[0]
        block_count = BLOCKS_PER_FOLD * folds
        context["group"] = captures * block_count + assign_blocks(captures, block_count)
    return replace(data, context=context)


def attribute_drop(ablation: Results, metric: str) -> Attribution:
    """Split the drop in `metric` over the steps of `run_ablation`, for one cell of its grid."""
    scores = {
        cell["protocol"]: fits.measure(metric) for cell, fits in ablation.groups(["protocol"])
    }
    steps, published, once = list(scores), scores[PUBLISHED_STEP], scores[RECORDS_STEP]
    per_row = scores[steps[steps.index(RECORDS_STEP) - 1]]
    leak_free, strict = scores[steps[-2]], scores[STRICT_STEP]
    # The two score the same fits, so they pair by fold although their test rows differ.
    deduplication = replace(per_row, scored_rows=()) - replace(once, scored_rows=())
    # The published score, had each record counted once.
    rescored = replace(published, scored_rows=()) - deduplication
    if published.is_paired_with(per_row):
        rescored = replace(rescored, scored_rows=once.scored_rows)
    is_paired = bool(rescored.scored_rows) and rescored.is_paired_with(leak_free)
    leakage = rescored - leak_free if is_paired else rescored.subtract_unpaired(leak_free)
    context = ablation.where(protocol=STRICT_STEP).fits[0].data.context
    follows_time = "part" in context or ("capture" in context and "group" not in context)
    drift = leak_free.compare_to(strict) if follows_time else None
    return Attribution(published, strict, leakage, deduplication, drift)
