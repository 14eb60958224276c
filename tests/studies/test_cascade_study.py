import timeit
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from edge_table import write_edge_table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import iomt
from iomt.data.dataset import Dataset
from iomt.data.datasets.edge_iiotset import SPELLING_COLUMNS
from iomt.data.sampling import sample_proportionally
from iomt.errors import IomtError
from iomt.evaluation.claims import evaluate_claims, read_claims
from iomt.evaluation.grid import run_grid
from iomt.evaluation.protocols import STRICT
from iomt.methods.networks import ARCHITECTURES
from iomt.methods.reduction import Reducer
from iomt.settings import get_data_directory
from iomt.studies import cascade as study
from iomt.studies.cascade_data import load_study_data, merge_dataset_spellings, undersample_attacks


def store_edge_table(**options):
    write_edge_table(get_data_directory() / "edge-iiotset" / "ML-EdgeIIoT-dataset.csv", **options)


def make_searches(names):
    return {name: study.make_search(name, epochs=8) for name in names}


@pytest.mark.slow
def test_all_18_models_run_on_the_edge_table_and_every_claim_finds_its_cells():
    store_edge_table(rows=1000)
    data = merge_dataset_spellings(load_study_data("auto")).binary()
    assert (data.name, data.X.shape[1]) == ("edge-iiotset", 63 - 15 - 2)
    models = make_searches([*study.CLASSICAL, *ARCHITECTURES, "cascade"])
    results = run_grid(data, study.PUBLISHED, models=models, preparation=Reducer())
    assert len(results) == 18
    assert results.table["auc"].between(0.8, 0.999).all()
    assert results.table["n_test"].eq(300).all()
    claims = read_claims("cascade")
    judged = set(evaluate_claims(claims, data, results)["id"])
    assert {claim.id for claim in claims.claims} - judged == {"ensembles-lead"}


def test_the_cascade_predicts_attack_classes_on_the_edge_table():
    store_edge_table()
    # The classes overlap, so the default recall costs false alarms. A low one decides at 0.5.
    models = {"default": iomt.classifier("cascade"), "low": iomt.classifier("cascade", recall=0.1)}
    grid = run_grid(iomt.load("edge-iiotset"), STRICT.but(folds=2), models=models)
    assert grid.where(model="default").measure("attack_recall").value > 0.95
    results = grid.where(model="low")
    assert results.table["mcc"].between(0.5, 0.95).all()
    assert (np.diag(results.confusion()) > 0).all()


def test_the_audit_finds_the_spelling_leak_and_merging_removes_it():
    store_edge_table()
    unmerged = load_study_data("edge-iiotset").binary()
    merged = merge_dataset_spellings(unmerged)
    columns = [
        {f.column for f in iomt.audit(d) if f.check == "spelling"} for d in (unmerged, merged)
    ]
    assert columns == [set(SPELLING_COLUMNS), set()]
    grid = {"models": make_searches(["xgboost"]), "preparation": Reducer()}
    leaky, clean = (run_grid(d, study.PUBLISHED, **grid).table for d in (unmerged, merged))
    assert leaky["accuracy"].item() > 0.99
    assert clean["accuracy"].item() < 0.95


def test_a_copy_without_normal_rows_is_skipped_or_rejected():
    store_edge_table(rows=100, shares={"MITM": 0.5, "XSS": 0.5})
    generated = load_study_data("auto", max_rows=3000)
    assert generated.coverage == "synthetic"
    assert (generated.binary().y == "Attack").mean() == pytest.approx(0.28, abs=0.01)
    with pytest.raises(IomtError, match="no normal rows"):
        load_study_data("edge-iiotset")


def test_a_copy_without_attacks_is_rejected():
    store_edge_table(rows=100, shares={"Normal": 1})
    with pytest.raises(IomtError, match="no attack rows"):
        load_study_data("edge-iiotset")


def test_a_file_whose_features_never_vary_is_rejected(tmp_path):
    path = tmp_path / "flat.csv"
    pd.DataFrame({"size": 1, "label": ["normal", "flood"] * 20}).to_csv(path, index=False)
    with pytest.raises(IomtError, match="no feature that varies"):
        load_study_data(str(path))


def make_dataset(name, counts):
    y = pd.Series(np.repeat(list(counts), list(counts.values())), dtype=object)
    return Dataset(name, pd.DataFrame({"row": range(len(y))}), y, benign=("Benign",))


def test_undersampling_keeps_benign_rows_and_scales_attack_classes_equally():
    counts = {"Benign": 720, "flood": 2762, "scan": 922}
    sample = undersample_attacks(make_dataset("ciciomt2024", counts))
    assert sample.y.value_counts().to_dict() == {"Benign": 720, "flood": 209, "scan": 71}
    assert sample.coverage == "sample"
    assert sample.X["row"].is_monotonic_increasing
    assert len(undersample_attacks(make_dataset("mine.csv", counts))) == sum(counts.values())


@given(st.lists(st.integers(1, 300), min_size=1, max_size=5), st.integers(10, 400))
def test_a_sample_has_its_size_and_every_class_in_proportion(sizes, max_rows):
    data = make_dataset("any", dict(zip("abcde", sizes, strict=False)))
    sample = np.bincount(sample_proportionally(data, max_rows).codes)
    assert sample.sum() == min(max_rows, sum(sizes))
    assert (sample >= np.minimum(sizes, 2)).all()
    np.testing.assert_allclose(sample, np.array(sizes) * sample.sum() / sum(sizes), atol=10)


@pytest.mark.real_data
def test_the_real_substitute_has_no_clock_and_every_normal_row():
    data = load_study_data("auto")
    assert data.name == "ciciomt2024"
    assert not {"IAT", "Number", "Weight"} & set(data.X)
    assert (data.y == "Benign").sum() == 37_607
    assert (data.y != "Benign").mean() == pytest.approx(0.28, abs=1e-4)


@pytest.fixture
def parabola():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    y = pd.Series(np.where(X["a"] ** 2 + X["b"] > 1.5, "Attack", "Benign"))
    return Dataset("toy", X, y, benign=("Benign",))


def test_t_tests_agree_with_scipy_and_the_correction_formula(parabola):
    results = run_grid(parabola, models=["decision-tree", "lda", "naive-bayes"])
    pairs = [("decision-tree", "lda"), ("naive-bayes", "lda"), ("absent", "lda")]
    table = study.run_t_tests(results, pairs, "attack_f1")
    f1 = results.table.pivot(index="fold", columns="model", values="attack_f1")
    plain = stats.ttest_rel(f1[["decision-tree", "naive-bayes"]], f1[["lda"]])
    np.testing.assert_allclose(table["p"], plain.pvalue)
    # With five folds the standard error grows by the root of (1/5 + 1/4) / (1/5).
    corrected = 2 * stats.t.sf(np.abs(plain.statistic) / 1.5, 4)
    np.testing.assert_allclose(table["p corrected"], corrected)
    assert table["p Holm"].min() == pytest.approx(2 * corrected.min())


def test_the_best_candidate_is_the_one_that_the_search_selected(parabola):
    search = study.make_search("decision-tree", {"max_depth": [1, 8]}, candidates=2)
    results = run_grid(parabola, study.PUBLISHED, models={"tree": search}, keep_models=True)
    (tree,) = study.select_best_candidates(results)["tree"].candidates
    assert tree.max_depth == 8


def test_a_radar_keeps_its_scale_and_draws_errors_inwards():
    table = pd.DataFrame({"model": ["good", "close"], **dict.fromkeys(study.METRICS, (0.1, 0.1))})
    figure = study.plot_radar(table.assign(log_loss=[0, np.log(2)], accuracy=[0.935, 0.917]))
    good, close = (axes.patches[0].get_xy()[[0, 1, 5], 1] for axes in figure.axes)
    np.testing.assert_allclose([good, close], [[1, 0.935, 0.9], [0.5, 0.917, 0.9]])
    assert {axes.get_ylim() for axes in figure.axes} == {(0, 1)}


def test_throughput_uses_the_fastest_call(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    durations = iter([0.5, 0.01, 0.2])

    def predict(X):
        clock.now += next(durations)

    monkeypatch.setattr(study, "repeat", partial(timeit.repeat, timer=lambda: clock.now))
    assert study.measure_throughput(predict, range(10)) == pytest.approx(1000)
