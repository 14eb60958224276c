"""What the notebooks on Alanazi and Ahmad (2025) share: protocol, models, t-tests and radar."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from iomt.data.dataset import ATTACK, BENIGN
from iomt.evaluation.protocols import Protocol
from iomt.evaluation.results import Results
from iomt.evaluation.statistics import Measurement, adjust_holm
from iomt.methods.balancing import sampler
from iomt.methods.classifiers import classifier
from iomt.methods.networks import ARCHITECTURES
from iomt.methods.tuning import Search, tuned
from iomt.plots.style import GRAY, make_palette, make_panels

# The paper lists feature elimination and PCA before the split, so they are fitted on all rows.
PUBLISHED = Protocol(
    "published",
    drop=("clock", "address", "port"),
    deduplicate="exact",
    split="holdout",
    test_size=0.3,
    preprocess_first=True,
    scoring="plain",
)

SINGLE = "decision-tree", "linear-svm", "logistic-regression", "sgd", "naive-bayes"
ENSEMBLES = "adaboost", "xgboost", "gradient-boosting", "random-forest", "bagging"
CLASSICAL = *SINGLE, *ENSEMBLES

# The paper's seven metrics, with attacks as the positive class.
METRICS = {
    "log_loss": "Loss",
    "accuracy": "Accuracy",
    "attack_recall": "Recall",
    "attack_precision": "Precision",
    "attack_f1": "F1",
    "false_alarm_rate": "False alarms",
    "false_discovery_rate": "False discoveries",
}
ANOVA_METRICS = "accuracy", "attack_precision", "attack_f1"
RADAR_LABELS = "Loss", "Acc.", "Recall", "Prec.", "F1", "FAR", "FDR"
ERROR_RATES = ["false_alarm_rate", "false_discovery_rate"]
RADAR_CAPTION = (
    "Every axis runs from 0 at the centre to 1 at the rim, which is best. So the false-alarm and "
    "false-discovery rates (FAR, FDR) are drawn as 1 − rate, and the loss as exp(−loss)."
)


def make_search(
    name: str,
    param_grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    candidates: int = 1,
    folds: int = 5,
    seed: int = 0,
    epochs: int = 20,
) -> Search:
    """Build a search over the first `candidates` of `param_grid`, with SMOTE inside each fold.

    Without `param_grid`, the only candidate has the model's default hyperparameters.
    """
    smote = sampler("smote", seed)
    options: dict[str, Any] = {"balancer": smote}
    if name in ARCHITECTURES:
        # A network applies SMOTE itself, after its validation split.
        options = {"epochs": epochs, "sampler": smote}
    elif "benign" in classifier(name).get_params():
        options["benign"] = (sorted([ATTACK, BENIGN]).index(BENIGN),)  # Its binary class code.
    return tuned(name, param_grid or {}, candidates=candidates, folds=folds, seed=seed, **options)


def select_best_candidates(results: Results) -> dict[str, Search]:
    """Reduce each search of a one-fold grid with ``keep_models=True`` to its best candidate."""
    searches = {}
    for fit in results.fits:
        assert fit.outcome.pipeline is not None
        search = fit.outcome.pipeline[-1]
        best = search.candidates[search.best_index_]
        searches[fit.cell["model"]] = clone(search).set_params(candidates=[best])
    return searches


def compare_groups(
    results: Results, first: Sequence[str], second: Sequence[str], metrics: Sequence[str]
) -> list[Measurement]:
    """Return each metric's mean over `first` minus `second`, or nothing if a model is missing."""
    if not {*first, *second} <= {fit.cell["model"] for fit in results.fits}:
        return []
    minuend, subtrahend = (results.where(model=list(models)) for models in (first, second))
    return [minuend.measure(metric) - subtrahend.measure(metric) for metric in metrics]


def run_t_tests(results: Results, pairs: Iterable[tuple[str, str]], metric: str) -> pd.DataFrame:
    """Compare `pairs` of models over the same folds, skipping pairs with a missing model.

    ``p`` is the paired t-test, which assumes independent folds. ``p corrected`` and the interval
    are the corrected resampled t-test, and ``p Holm`` also adjusts for the number of pairs.
    """
    rows = []
    for first, second in pairs:
        for difference in compare_groups(results, [first], [second], [metric]):
            p_values = replace(difference, test_ratio=0).p_value, difference.p_value
            rows.append((first, second, difference.value, *difference.interval, *p_values))
    columns = ["model", "against", "difference", "low", "high", "p", "p corrected"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(**{"p Holm": adjust_holm(table["p corrected"])})


def plot_radar(table: pd.DataFrame) -> Figure:
    """Draw one radar chart of the `METRICS` per row of a results table, on a scale of 0 to 1.

    The rim is best on every axis: a rate of errors is drawn as 1 - rate, and loss as exp(-loss).
    """
    scores = table[list(METRICS)]
    radii = scores.assign(log_loss=np.exp(-scores["log_loss"]), **(1 - scores[ERROR_RATES]))
    angles = np.linspace(0, 2 * np.pi, len(METRICS), endpoint=False)
    palette = make_palette(table["model"])
    figure, panels = make_panels(len(table), 4, 2.35, subplot_kw={"projection": "polar"})
    rows = zip(panels, table["model"], radii.to_numpy(), scores.to_numpy(), strict=True)
    for axes, model, radius, values in rows:
        axes.fill(angles, radius, facecolor=(palette[model], 0.35), edgecolor=palette[model])
        axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1), title=model)
        labels = [f"{name}\n{value:.3f}" for name, value in zip(RADAR_LABELS, values, strict=True)]
        axes.set_xticks(angles, labels, fontsize=7.5)
        axes.set_yticks([0.25, 0.5, 0.75], ["", "0.5", ""], fontsize=7, color=GRAY)
        axes.tick_params(pad=3)
        axes.grid(color="#cccccc")
        axes.spines["polar"].set_color("#bbbbbb")
    return figure


def sample_traffic(
    is_attack: NDArray[np.bool_], attack_fraction: float, size: int, seed: int = 0
) -> NDArray[np.intp]:
    """Draw `size` row indices with replacement, of which `attack_fraction` are attacks.

    >>> np.bincount(sample_traffic(np.array([False, True]), 0.01, 1000)).tolist()
    [990, 10]
    """
    rng, attack_count = np.random.default_rng(seed), round(attack_fraction * size)
    attacks = rng.choice(np.flatnonzero(is_attack), attack_count)
    benign = rng.choice(np.flatnonzero(~is_attack), size - attack_count)
    return rng.permutation(np.concatenate([attacks, benign]))


def measure_throughput(predict: Callable[[Any], Any], X: Any) -> float:
    """Return the rows per second of `predict` on one core, in the fastest of three calls."""
    with threadpool_limits(1):
        return len(X) / min(repeat(lambda: predict(X), repeat=3, number=1))
