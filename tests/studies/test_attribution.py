from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score

from iomt.data.dataset import Artefact, Dataset
from iomt.evaluation.grid import run_grid
from iomt.evaluation.protocols import ALL_ARTEFACTS, PUBLISHED, STRICT
from iomt.studies.attribution import RECORDS_STEP, attribute_drop, run_ablation

UNBALANCED = PUBLISHED.but(resample_first=False)
ROW_COUNT = 600


def make_table(separation=1.0, seed=0):
    rng = np.random.default_rng(seed)
    is_attack = rng.random(ROW_COUNT) < 0.5
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2))).add_prefix("x")
    X["x0"] += separation * is_attack
    return Dataset("toy", X, pd.Series(np.where(is_attack, "attack", "normal"), dtype=object))


def add_order(data):
    return replace(data, context=pd.DataFrame({"capture": np.zeros(len(data), int)}))


def run_steps(data, model="decision-tree"):
    def run_model(data, protocol):
        return run_grid(data, protocol, models=[model])

    leak_steps = {"drop artefacts": {"drop": ALL_ARTEFACTS}}
    return run_ablation(data, UNBALANCED, leak_steps, run_model, 5)


def assert_only_cause(ablation, expected, minimum):
    attribution = attribute_drop(ablation, "accuracy")
    for cause in ("leakage", "deduplication", "drift"):
        drop = getattr(attribution, cause)
        if cause == expected:
            assert drop.value > minimum and drop.interval[0] > 0
        else:
            assert drop is None or abs(drop.value) < 0.06, cause


def test_a_planted_artefact_is_leakage():
    data = make_table()
    X = data.X.assign(clock=data.codes + np.linspace(0, 0.5, ROW_COUNT))
    leaking = replace(data, X=X, artefacts={"clock": Artefact("clock", "")})
    assert_only_cause(run_steps(leaking), "leakage", 0.3)


def test_memorised_copies_are_leakage_and_not_a_changed_test_distribution():
    assert_only_cause(run_steps(make_table().take([*range(ROW_COUNT)] * 4)), "leakage", 0.3)


def test_a_flood_of_one_easy_row_is_a_changed_test_distribution():
    data = make_table()
    flood = [data.X["x0"].where(data.y == "attack").idxmax()] * 3000
    ablation = run_steps(data.take([*range(ROW_COUNT), *flood]))
    assert_only_cause(ablation, "deduplication", 0.25)
    assert attribute_drop(ablation, "accuracy").drift is None


def test_neighbours_that_share_a_value_and_a_label_are_leakage():
    rng = np.random.default_rng(0)
    runs = np.arange(ROW_COUNT) // 12
    y = pd.Series(rng.choice(["attack", "normal"], 50)[runs], dtype=object)
    X = pd.DataFrame({"pulse": rng.random(50)[runs], "load": rng.random(ROW_COUNT)})
    attribution = attribute_drop(run_steps(add_order(Dataset("runs", X, y))), "accuracy")
    assert attribution.leakage.value > 0.25 and attribution.deduplication.value == 0


def test_a_shift_over_time_is_drift():
    data = make_table(separation=8)
    X = data.X.assign(x0=data.X["x0"] + np.linspace(0, 60, ROW_COUNT), x1=np.arange(ROW_COUNT))
    assert_only_cause(run_steps(add_order(replace(data, X=X)), "knn(n_neighbors=1)"), "drift", 0.1)


def test_records_are_scored_once_with_the_predictions_of_the_previous_step():
    ablation = run_steps(make_table().take([*range(ROW_COUNT), *range(100)]))
    per_row, once = (ablation.where(protocol=name) for name in ("drop artefacts", RECORDS_STEP))
    assert once.table["n_test"].sum() == ROW_COUNT
    for fit, actual in zip(per_row.fits, once.table["accuracy"], strict=True):
        y, predicted, _ = fit.get_predictions()
        is_first = fit.outcome.indices[1] < ROW_COUNT
        assert actual == pytest.approx(accuracy_score(y[is_first], predicted[is_first]))


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from(["capture", "group", "part", None]))
def test_the_drops_add_up_to_the_gap_to_a_plain_strict_run(seed, structure):
    data = make_table(seed=seed).take([*range(200), *range(seed)])
    index = np.arange(len(data))
    parts = np.where(index % 3, "train", "test")
    columns = {"capture": index % 2, "group": index % 4, "part": parts}
    data = replace(data, context=pd.DataFrame({structure: columns[structure]} if structure else {}))
    attribution = attribute_drop(run_steps(data, "lda"), "mcc")
    strict = run_grid(data, STRICT, models=["lda"]).measure("mcc").value
    drops = filter(None, (attribution.leakage, attribution.deduplication, attribution.drift))
    assert sum(d.value for d in drops) == pytest.approx(attribution.published.value - strict)
