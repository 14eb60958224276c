import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import iomt
from iomt.data.dataset import Artefact, Dataset
from iomt.errors import IomtError
from iomt.evaluation.claims import REPORTED, read_claims
from iomt.evaluation.grid import run_grid
from iomt.evaluation.results import Results
from iomt.files import PACKAGE
from iomt.methods.synthesizers import Synthesizer
from iomt.settings import get_cache_directory
from iomt.studies import augmentation as study
from iomt.studies.augmentation_tables import (
    binarize_labels,
    make_rule_based_table,
    select_auxiliary_features,
    synthesize,
    synthesize_each,
)

TABLE_NAMES = "original", "donor", "rule-based", "ctgan", "tvae", "gaussian-copula"
SHUFFLED = study.PUBLISHED.but(split="shuffled")


def read_reported(name):
    return pd.read_csv(REPORTED / f"augmentation-{name}.csv")


PAPER = read_reported("tables-2-to-7")


def run_cells(notebook, *selectors, **variables):
    """Execute the imports, the parameters, and the cells whose id or tag is in `selectors`."""
    path = PACKAGE.parent / "notebooks" / "augmentation" / f"{notebook}.ipynb"
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    namespace = {}
    for selector in ("imports", "parameters", *selectors):
        selected = [c for c in cells if selector in (c["id"], *c["metadata"].get("tags", ()))]
        assert selected, selector
        for cell in selected:
            exec("".join(cell["source"]), namespace)
        if selector == "parameters":
            namespace.update(variables)
    return SimpleNamespace(**namespace)


def compare_with_paper(scores):
    return run_cells(
        "benchmark",
        *("metrics", "join-reported", "accuracy", "gains", "ranking"),
        results=SimpleNamespace(table=scores),
        tables=TABLE_NAMES,
    )


def make_packets(distinct_count=400, ping_count=1200):
    """Return distinct rows whose classes overlap, followed by copies of one separable row."""
    rng = np.random.default_rng(0)
    y = np.r_[rng.choice(["normal", "scan"], distinct_count), ["ping"] * ping_count]
    length = np.r_[rng.normal(y[:distinct_count] == "scan"), [42.0] * ping_count]
    X = pd.DataFrame({"Length": length, "Source": pd.Categorical(["10.0.0.1"] * len(y))})
    artefacts = {"Source": Artefact("address", "")}
    return Dataset(
        "packets", X, pd.Series(y, dtype=object), benign=("normal",), artefacts=artefacts
    )


def make_flows():
    X = pd.DataFrame(np.random.default_rng(1).random((300, 11))).add_prefix("f").assign(f1=0)
    y = pd.Series(["normal", "spoof"] * 150)
    return Dataset("flows", X, y, "sample", ("normal",), artefacts={"f0": Artefact("port", "")})


def make_example():
    rng = np.random.default_rng(0)
    label = rng.choice(["normal", "scan"], 300, p=[0.7, 0.3])
    length = rng.normal(100 + 40 * (label == "scan"), 20)
    return pd.DataFrame({"length": length, "load": rng.normal(length, 10), "label": label})


def test_the_sdv_cells_sample_the_same_rows_as_synthesizer():
    from sdv.single_table.base import FIXED_RNG_SEED

    # SDV encodes categories with noise of its own, so only numeric columns can match exactly.
    example = make_example()[["length", "load"]]
    expected = Synthesizer("gaussian-copula", FIXED_RNG_SEED).fit(example).sample(1000)
    sampled = run_cells("synthesize", "method", example=example).sampled
    pd.testing.assert_frame_equal(sampled, expected)


def test_the_sdv_cells_agree_in_distribution_with_synthesize():
    example = make_example()
    data = Dataset("example", example[["length", "load"]], example["label"], benign=("normal",))
    expected = synthesize(data, Synthesizer("gaussian-copula"), 1000).data
    sampled = run_cells("synthesize", "method", example=example).sampled
    assert all(ks_2samp(sampled[name], expected.X[name]).statistic < 0.08 for name in data.X)
    is_scan, expected_is_scan = sampled["label"] == "scan", expected.y == "scan"
    assert is_scan.mean() == pytest.approx(expected_is_scan.mean(), abs=0.06)
    expected_correlation = expected.X["length"].corr(expected_is_scan)
    assert sampled["length"].corr(is_scan) == pytest.approx(expected_correlation, abs=0.12)


def test_the_reported_scores_are_consistent_with_each_other():
    assert PAPER.shape == (66, 14) and PAPER.weighted_recall.equals(PAPER.accuracy)
    fpr, fnr, fdr = PAPER.false_alarm_rate, PAPER.false_negative_rate, PAPER.false_discovery_rate
    right, wrong = (1 - fdr) * (1 - fnr) * (1 - fpr) * PAPER.npv, fdr * fnr * fpr * (1 - PAPER.npv)
    assert np.allclose(np.sqrt(right) - np.sqrt(wrong), PAPER.mcc, atol=3e-4)


def test_the_benchmark_derives_reported_tables_8_to_10_from_reported_tables_2_to_7():
    cells = compare_with_paper(PAPER)
    pd.testing.assert_frame_equal(cells.accuracy.reset_index(), read_reported("table-8"))
    pd.testing.assert_frame_equal(cells.gains.reset_index(), read_reported("table-9"))
    expected = read_reported("table-10").set_index("table").drop(columns="remark")
    pd.testing.assert_frame_equal(cells.ranking.loc[expected.index, expected.columns], expected)


def test_the_claims_quote_the_reported_tables():
    claims = {
        claim.id: claim.reported or claim.effect for claim in read_claims("augmentation").claims
    }
    best, gains = PAPER.groupby("table").mcc.max(), read_reported("table-9").gain
    assert all(claims[f"{name}-mcc"] == best[name] for name in study.AUGMENTED_TABLES)
    assert (claims["every-model-gains"], claims["largest-gain"]) == (gains.min(), gains.max())
    assert claims["rule-based-best"] == pytest.approx(best["rule-based"] - best["original"])
    accuracy = read_reported("table-8")
    assert [(accuracy[name] < accuracy.original).sum() for name in study.SYNTHETIC_TABLES] == [
        8,
        2,
        9,
    ]


def test_a_reported_row_follows_ours_only_for_a_model_of_the_paper():
    ours = pd.DataFrame({"model": ["lda", "svm"], "gain": [0.1, 0.2]})
    joined = compare_with_paper(PAPER).join_reported(ours, "table-9", ["model"])
    assert list(joined.gain.items()) == [
        (("lda", "ours"), 0.1),
        (("svm", "ours"), 0.2),
        (("svm", "reported"), 0.043),
    ]


def test_auxiliary_features_exclude_artefacts_and_constants_by_default():
    assert list(select_auxiliary_features(make_flows()).X) == [f"f{n}" for n in range(2, 10)]
    assert list(select_auxiliary_features(make_flows(), ["f0"]).X) == ["f0"]
    with pytest.raises(IomtError, match="Unknown auxiliary column 'f77'"):
        select_auxiliary_features(make_flows(), ["f77"])
    with pytest.raises(IomtError, match="no numeric column"):
        select_auxiliary_features(make_packets().without(["Length"]))


def test_duration_replaces_time_and_the_label_names_both_tables():
    data = make_packets(4, 0)
    artefacts = {**data.artefacts, "Time": Artefact("clock", "")}
    data = replace(data, X=data.X.assign(Time=[0, 1, 3, 7.0]), artefacts=artefacts)
    table = make_rule_based_table(data, select_auxiliary_features(make_flows(), ["f2"]))
    assert list(table.X) == ["Length", "Source", "Duration", "donor f2"]
    assert table.X.Duration[1:].tolist() == [1, 2, 4] and table.X.Duration[0] in (1, 2, 4)
    assert table.label == "packets + flows (sample)"


def run_noise_control(original, auxiliary, model):
    variables = {"original": original, "auxiliary": auxiliary, "models": [model], "max_rows": 0}
    return run_cells("audit", "run-experiment", "controls", **variables)


def test_noise_keeps_planted_duplicates_and_gains_as_much_as_auxiliary_features():
    cells = run_noise_control(make_packets(), make_flows(), "naive-bayes")
    assert [len(table) for table in cells.controls.values()] == [401, 1600, 1600, 1600]
    baseline, enriched, noise, _ = cells.control.table.groupby("table", sort=False).accuracy.mean()
    assert noise > baseline + 0.05 and enriched == pytest.approx(noise, abs=0.03)


def test_synthesis_is_cached_by_its_parameters_and_keeps_labels_out_of_the_features():
    data = make_packets(200, 100)

    def list_cache_entries():
        paths = [path for path in get_cache_directory().rglob("*") if path.is_file()]
        return {path: path.stat().st_mtime_ns for path in paths}

    first = synthesize(data, Synthesizer("gaussian-copula"), rows=150)
    entries = list_cache_entries()
    second = synthesize(replace(data, name="renamed"), Synthesizer("gaussian-copula"), rows=150)
    assert len(entries) == 1 and list_cache_entries() == entries
    assert second.data.X.equals(first.data.X)
    assert second.data.label == "gaussian-copula of renamed (synthetic)"
    assert not synthesize(data, Synthesizer("gaussian-copula", 1), 150).data.X.equals(first.data.X)
    assert first.data.X.shape == (150, 2) and 0.5 < first.is_consistent.mean() < 1
    assert 0 < first.quality["Overall"] < 1


@pytest.mark.extended
@pytest.mark.slow  # Each worker process imports SDV and PyTorch.
def test_parallel_synthesis_equals_sequential_synthesis(monkeypatch, tmp_path):
    data = make_packets(200, 100)
    synthesizers = [Synthesizer(kind, epochs=2) for kind in ("ctgan", "gaussian-copula")]
    sequential = {model.kind: synthesize(data, model).data for model in synthesizers}
    monkeypatch.setenv("IOMT_CACHE", str(tmp_path))
    monkeypatch.setenv("IOMT_JOBS", "2")
    parallel = synthesize_each(data, synthesizers)
    assert list(parallel) == list(sequential)
    for kind, expected in sequential.items():
        assert parallel[kind].data.label == expected.label
        assert parallel[kind].data.fingerprint == expected.fingerprint


def test_missing_classes_are_recorded_and_a_one_class_table_still_runs():
    data = synthesize(make_packets(6, 2000), Synthesizer("tvae", epochs=5), rows=30).data
    assert data.classes == ["ping"]
    assert "sampled no row of" in data.notes[0] and "degenerate" in data.notes[1]
    row = run_grid(binarize_labels(data), study.PUBLISHED, models=["lda"]).table.iloc[0]
    assert "degenerate" in row.events and row.mcc == 0


def run_tables(tables, models):
    return Results.join(
        run_grid(table, study.PUBLISHED, models=models, tags={"table": name})
        for name, table in tables.items()
    )


def test_the_measurements_are_the_differences_that_the_claims_name():
    tables = {name: make_packets(200, 100 * n).binary() for n, name in enumerate(TABLE_NAMES)}
    results = run_tables(tables, ["logistic-regression", "adaboost"])
    measured = study.measure_claims(results)
    assert set(measured) <= {claim.id for claim in read_claims("augmentation").claims}
    scores = results.table.set_index(["table", "model"])
    accuracy = scores.accuracy.unstack("table")
    gains = accuracy[list(study.AUGMENTED_TABLES)].max(axis=1) - accuracy.original
    assert measured["largest-gain"].value == pytest.approx(gains.max())
    assert sorted(g.value for g in measured["every-model-gains"]) == pytest.approx(sorted(gains))
    assert measured["tvae-mcc"].value == pytest.approx(scores.mcc["tvae"].max())
    assert measured["linear-lead"][0].value == pytest.approx(-scores.mcc["donor"].diff().iloc[1])


def test_a_one_class_table_is_not_a_gain():
    data = make_packets(200, 0).binary()
    tables = dict.fromkeys(TABLE_NAMES, data) | {"tvae": data.take(data.y == "Attack")}
    results = run_tables(tables, ["lda"])
    assert results.where(table="tvae").table.accuracy[0] == 1
    assert compare_with_paper(results.table).gains.gain["lda"] == 0
    assert study.measure_claims(results)["largest-gain"].value == 0


def test_gains_are_paired_by_fold_and_reject_other_test_rows():
    def run_samplers(data, balancing):
        tags = {"table": "original"}
        return run_grid(data, SHUFFLED, models=["lda"], balancing=balancing, tags=tags)

    data = make_packets(300, 100).binary()
    results = run_samplers(data, ["none", "rus"])
    by_fold = results.table.pivot(index="fold", columns="balancing", values="mcc")
    difference = by_fold.rus - by_fold["none"]
    margin = 2.776445 * difference.std() * np.sqrt(1 / 5 + 1 / 4)
    cells = run_cells("audit", "paired-gains", "paper-tables", results=results)
    (row,) = cells.gains.to_dict("records")
    assert row["gain"] == pytest.approx(difference.mean())
    assert row["gain_high"] == pytest.approx(difference.mean() + margin)
    assert set(cells.retagged.table.balancing) == {"none"}
    unpaired = Results.join([results, run_samplers(data.take(range(350)), ["ros"])])
    with pytest.raises(IomtError, match="different test rows"):
        run_cells("audit", "paired-gains", results=unpaired)


def test_the_ceiling_is_the_accuracy_of_each_records_majority_label():
    X, y = pd.DataFrame({"length": [1, 1, 1, 2, 2, 3]}), pd.Series([*"aabbbb"])
    compute_ceiling = run_cells("audit", "compute-ceiling").compute_ceiling
    assert compute_ceiling(Dataset("six", X, y)) == 5 / 6


def test_the_discriminator_and_mcc_tell_cart_from_independent_columns():
    example = make_example().assign(load=lambda table: 2 * table["length"])
    data = Dataset("example", example[["length", "load"]], example["label"], benign=("normal",))
    protocol = study.PUBLISHED.but(split="forward")
    cells = run_cells("audit", "cart-rows", "cart-scores", prepared=protocol, models=["knn"])
    parts = cells.split_rows(data.binary())
    assert sorted(pd.concat(part.X["length"] for part in parts)) == sorted(example["length"])
    scores, distances = cells.score_cart(*parts)
    scores = scores.map(lambda score: score.value)
    assert scores.auc["cart (ours)"] < 0.65 < scores.auc["independent columns"]
    assert scores.mcc["cart (ours)"] > scores.mcc["independent columns"] + 0.3
    assert distances["share of copies"]["held-out real"] == 0


def test_the_packet_rule_counts_each_row_under_its_first_match():
    X = pd.DataFrame(
        {
            "Protocol": ["ICMP", "TCP", "TCP", "TCP", "DNS"],
            "Info": ["ping", "[FIN, PSH]", "[RST]", "[FIN]", "PSH"],
        }
    )
    y = pd.Series(["Smurf Attack", "DoS Attack", "Nmap Port Scan", "No Attack", "No Attack"])
    data = Dataset("five", X, y, benign=("No Attack",))
    rule = run_cells("audit", "packet-rule", original=data).rule
    assert (rule.rows.tolist(), rule.right.tolist()) == ([1, 0, 1, 2, 1], [1, 0, 1, 1, 1])
    rule = run_cells("audit", "packet-rule", original=make_flows()).rule
    assert rule.rows.tolist() == [0, 0, 0, 0, 300]


@pytest.fixture
def write_workbook():
    return run_cells("benchmark", "write-workbook").write_workbook


def test_the_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path, write_workbook):
    texts = ["=1+1", "{=SUM(1,2)}", "+1", "@A1", "007", "1e5", "https://example.org", "Ünï"]
    table = pd.DataFrame({"=name": texts, "mcc": [np.nan, *range(7)]})
    write_workbook(tmp_path / "new" / "out.xlsx", {"First": table, "Second": table[:0]})
    workbook = openpyxl.load_workbook(tmp_path / "new" / "out.xlsx")
    assert workbook.sheetnames == ["First", "Second"]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in workbook["First"]["A"]]
    assert cells == [(text, "s", None) for text in ["=name", *texts]]
    assert [cell.value for cell in workbook["First"]["B"]] == ["mcc", None, *range(7)]


@pytest.mark.parametrize(("sheet_name", "row_count"), [("a/b", 1), ("Long", 2**20 + 1)])
def test_a_failed_workbook_write_keeps_the_old_file(
    tmp_path, write_workbook, sheet_name, row_count
):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(IomtError, match=r"Cannot write the workbook out\.xlsx"):
        write_workbook(path, {sheet_name: pd.DataFrame({"a": np.zeros(row_count)})})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.real_data
def test_on_ecu_ioht_noise_gives_the_gain_and_a_rule_gives_the_labels():
    original = iomt.load("ecu-ioht")
    cells = run_noise_control(original, iomt.load("wustl-ehms"), "lightgbm")
    assert cells.noise_mcc.value > cells.baseline_mcc.value + 0.03
    assert cells.enriched_mcc.value == pytest.approx(cells.noise_mcc.value, abs=0.01)
    assert run_cells("audit", "packet-rule", original=original).is_correct.mean() > 0.99
