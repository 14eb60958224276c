from dataclasses import replace

import pytest
from scipy import stats
from tables import blobs

from iomt.evaluation.claims import (
    CONTROL,
    REPORTED,
    ClaimSet,
    compute_outcomes,
    evaluate_claims,
    merge_verdicts,
    read_claims,
)
from iomt.evaluation.grid import run_grid
from iomt.evaluation.statistics import average_folds

DATA = blobs()
TRUE, NOISY = average_folds([0.1, 0.11, 0.12], 0), average_folds([-0.1, 0.1, 0.3], 0)
FALSE = average_folds([-0.1, -0.11, -0.12], 0)


def make_claim_set(**claim):
    claims = [{"id": "it", "claim": "It is so", "where": "Table 1", **claim}]
    stated = {"method": {"top_k": 15}, "effort": {"epochs": 1000}}
    return ClaimSet(study="toy", dataset="blobs", claims=claims, **stated)


def get_verdict(measured, data=DATA, parameters=None, strict=False, **claim):
    table = evaluate_claims(
        make_claim_set(**claim), data, None, {"it": measured}, parameters, strict
    )
    return table["strict" if strict else "verdict"].item()


@pytest.mark.parametrize(
    ("data", "parameters", "values", "comparisons"),
    [
        (DATA, {"top_k": 15, "epochs": 1000}, "reproduced differs", "reproduced differs"),
        (DATA.subsample(50), {}, "consistent inconsistent", "consistent inconsistent"),
        (DATA, {"epochs": 5}, "consistent inconsistent", "consistent inconsistent"),
        (replace(DATA, coverage="synthetic"), {}, *["not tested not tested"] * 2),
        (replace(DATA, name="other"), {}, "not tested not tested", "consistent inconsistent"),
        (replace(DATA, name="made", coverage="synthetic"), {}, *["not tested not tested"] * 2),
        (DATA, {"top_k": 10}, *["not tested not tested"] * 2),
    ],
)
def test_the_table_of_verdicts(data, parameters, values, comparisons):
    assert " ".join(get_verdict(v, data, parameters, reported=0.9) for v in (0.92, 0.879)) == values
    assert " ".join(get_verdict(v, data, parameters) for v in (TRUE, FALSE)) == comparisons


def test_a_comparative_claim_needs_every_comparison():
    assert get_verdict([TRUE, NOISY]) == "inconclusive"
    assert get_verdict([TRUE, NOISY, FALSE]) == "differs"


def test_under_strict_a_value_fails_only_if_its_interval_misses():
    verdicts = [get_verdict(measured, strict=True, reported=0.12) for measured in (TRUE, FALSE)]
    assert verdicts == ["holds", "fails"]
    assert get_verdict(NOISY, strict=True, reported=0.3) == "inconclusive"


def test_the_number_shown_is_that_of_the_comparison_that_decides():
    wide = average_folds([-0.9, -0.2, 0.5], 0)
    row = evaluate_claims(make_claim_set(), DATA, None, {"it": [wide, FALSE]}).iloc[0]
    assert (row["measured"], row["measured_high"]) == (FALSE.value, FALSE.interval[1])


def test_a_loss_does_not_agree_with_a_small_reported_gain():
    loss = average_folds([-0.003, -0.004, -0.005], 0)
    assert get_verdict(loss, strict=True, reported=0.015) == "fails"


def test_the_interval_of_a_score_stays_within_its_range():
    claims = make_claim_set(reported=0.9, metric="accuracy")
    outcome = compute_outcomes(claims, None, {"it": average_folds([0.1, 0.9], 0)})["it"]
    assert (outcome.low, outcome.high) == (0, 1)


def test_a_bound_is_missed_on_one_side_only():
    verdicts = [get_verdict(m, reported=0, bound="at most") for m in (FALSE, TRUE)]
    assert verdicts == ["reproduced", "differs"]


def test_a_null_result_is_judged_against_the_papers_effect():
    low, high = NOISY.interval
    assert low < 0 < 0.3 < high < 0.9
    assert get_verdict(NOISY, strict=True, effect=0.3) == "not tested"
    assert get_verdict(NOISY, strict=True, effect=0.9) == "fails"
    assert get_verdict(NOISY, replace(DATA, name="other"), effect=0.9) == "inconclusive"


def test_a_null_result_states_an_effect_that_the_t_test_detects_four_times_in_five():
    null = average_folds([-0.2, -0.1, 0, 0.1, 0.2], 0)
    (reason,) = evaluate_claims(make_claim_set(), DATA, None, {"it": null})["reason"]
    noncentrality = float(reason.split()[-1].rstrip(".")) / stats.sem(null.replicates)
    assert stats.nct.sf(stats.t.ppf(0.975, 4), 4, noncentrality) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("control", "variant", "expected"),
    [
        ((), TRUE, "not tested"),
        ((), NOISY, "not tested"),
        ((), FALSE, "differs"),
        (NOISY, NOISY, "differs"),
        (NOISY, TRUE, "not tested"),
    ],
)
def test_an_assumption_that_changes_the_verdict_leaves_it_untested(control, variant, expected):
    claims = make_claim_set()
    runs = {CONTROL: control, "other scaling": variant}
    variants = {name: compute_outcomes(claims, None, {"it": m}) for name, m in runs.items()}
    row = evaluate_claims(claims, DATA, None, {"it": FALSE}, variants=variants).iloc[0]
    assert row["verdict"] == expected
    assert row["reason"].endswith("with: other scaling.") == (expected == "not tested")


def test_reduced_settings_cannot_refute_a_claim_that_needs_them():
    verdicts = [get_verdict(m, DATA, {"epochs": 5}, needs=["epochs"]) for m in (TRUE, FALSE)]
    assert verdicts == ["consistent", "not tested"]


def test_a_time_gets_no_verdict():
    assert get_verdict(3.0, reported=1629, tolerance=None) == "no verdict"


def test_claims_are_looked_up_in_the_grid():
    results = run_grid(DATA, models=["lda", "majority"], balancing=["none", "ros"])
    claim = {"metric": "mcc", "of": {"model": "lda"}, "each": ["balancing"]}
    row = evaluate_claims(
        make_claim_set(**claim, against={"model": "majority"}), DATA, results
    ).iloc[0]
    expected = results.table.query("model == 'lda'").groupby("balancing")["mcc"].mean().min()
    assert (row["measured"], row["verdict"]) == (pytest.approx(expected), "reproduced")
    assert evaluate_claims(
        make_claim_set(**claim, against={"model": "xgboost"}), DATA, results
    ).empty


def test_both_verdicts_are_merged_into_one_row_and_the_rest_are_not_tested():
    claims, data = read_claims("selection"), replace(DATA, name="rt-iot2022")
    runs = [
        evaluate_claims(claims, data, None, {"smote-accuracy": v}, strict=v < 0.9)
        for v in (0.99, 0.5)
    ]
    table = merge_verdicts([row for run in runs for row in run.to_dict("records")]).set_index("id")
    assert list(table.loc["smote-accuracy", ["verdict", "strict"]]) == ["reproduced", "fails"]
    assert set(table.drop("smote-accuracy")["verdict"]) == {"not tested"}
    for reason in ("reason", "strict_reason"):
        assert list(table.index[table[reason] == ""]) == ["smote-accuracy"]


def test_each_paper_has_one_to_eight_main_claims():
    assert merge_verdicts([]).groupby("study")["main"].sum().between(1, 8).all()


def test_claim_ids_are_unique_within_a_study():
    sets = [read_claims(path.stem) for path in REPORTED.glob("*.yml")]
    ids = [(claims.study, claim.id) for claims in sets for claim in claims.claims]
    assert len(ids) == len(set(ids)) > 0
