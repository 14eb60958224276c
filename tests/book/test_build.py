import json

import pandas as pd
import pytest
from browsing import find_defects

from iomt.compendium import sources
from iomt.compendium.execution import execute_notebooks
from iomt.compendium.parameters import resolve_parameters

# Every cell runs, but the fits are cut to what keeps CI short.
SMALL_PARAMETERS = {
    **dict.fromkeys(["max_rows", "grid_rows", "study_rows", "synthetic_rows"], 600),
    **dict.fromkeys(["generated_rows", "stream_rows"], 2000),
    **dict.fromkeys(["folds", "search_folds", "epochs"], 2),
    "trees": 5,
    "replay_ms": 20,
    "simulated_seconds": 30,
    "augmentation": {"models": ["logistic-regression"], "curve_model": "decision-tree"},
    "cascade": {"models": ["decision-tree", "xgboost"], "networks": ["cnn-autoencoder"]},
    "balancing/audit": {"model": "decision-tree", "models": ["lda"], "balancing": ["none"]},
    "balancing/benchmark": {"models": ["random-forest"], "balancing": ["none", "weights"]},
    "beyond/what-helps": {"models": ["decision-tree"], "balancing": ["weights", "smote"]},
    "beyond/captures": {"models": ["random-forest"]},
    "beyond/shift": {"test_periods": 1},
    "beyond/evasion": {"models": ["decision-tree"], "queries": 6, "rounds": 1, "attack_rows": 40},
    "beyond/your-method": {"candidates": 1, "baselines": ["decision-tree"]},
}


@pytest.mark.slow
def test_without_data_the_whole_book_runs_on_the_generator_and_says_so(cli, tmp_path, shared_cache):
    (tmp_path / "small.yml").write_text(json.dumps(SMALL_PARAMETERS))
    stdout = cli("build", "--params", "small.yml").stdout
    output_directory = tmp_path / "_build"
    assert "_build/html/index.html" in stdout
    manifest = json.loads((output_directory / "results/manifest.json").read_text())["notebooks"]
    assert set(manifest) == set(sources.list_notebooks())
    for name, run in manifest.items():
        assert {data["coverage"] for data in run["data"]} == {"synthetic"}, name
        assert (
            "not captured traffic" in (output_directory / f"html/notebooks/{name}.html").read_text()
        ), name
    for table in (output_directory / "results").rglob("*.csv"):
        assert "data" in pd.read_csv(table, nrows=0), table
    # Generated rows say nothing about a claim on real ones.
    selection = pd.read_csv(output_directory / "results/claims.csv").query("study == 'selection'")
    assert set(selection["verdict"]) == {"not tested"}
    assert set(selection["strict"]) == {"not tested", "no verdict"}  # The latter for counts.
    assert selection["measured"].notna().all()
    assert find_defects(output_directory / "html") == []


@pytest.mark.extended
@pytest.mark.parametrize(
    "name",
    [
        *("selection/benchmark", "selection/audit", "balancing/benchmark"),
        *("augmentation/benchmark", "cascade/deep"),
    ],
)
def test_the_varied_assumptions_give_other_numbers(tmp_path, name):
    parameters = SMALL_PARAMETERS | {"vary_assumptions": True, "variant_rows": 400}
    (tmp_path / "small.yml").write_text(json.dumps(parameters))
    execute_notebooks(resolve_parameters([name], "quick", tmp_path / "small.yml", {}), tmp_path, {})
    table = pd.read_csv(tmp_path / "results" / name / "assumptions.csv").select_dtypes("number")
    assert table.shape[1] > 3 and table.nunique(axis="columns").gt(1).any()
