"""Scores, counts and ROC curves, readable at page width."""

from collections.abc import Mapping, Sequence
from itertools import batched, cycle, product
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from iomt.evaluation.results import Fit
from iomt.plots.style import (
    COLORS,
    GRAY,
    MARKERS,
    PLOTTED_SCORES,
    add_legend,
    format_name,
    get_paper_width,
    make_palette,
    make_panels,
)

FALSE_POSITIVE_RATES = np.geomspace(1e-4, 1, 200)


def _label_categories(axes: Any, names: Sequence[Any]) -> None:
    axes.set_yticks(range(len(names)), [str(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def plot_scores(
    summary: pd.DataFrame,
    metrics: str | Sequence[str],
    by: str,
    hue: str | None = None,
    panel: str | None = None,
    columns: int | None = None,
) -> Figure:
    """Plot points with intervals, from `Results.summary` or any table with one row per point.

    seaborn's `pointplot` cannot draw intervals that were computed elsewhere.

    Parameters
    ----------
    metrics
        One panel each. Columns ``<metric>_low`` and ``<metric>_high`` give the interval.
    by, hue, panel
        The columns that give a point's category, its color and its panel.
    columns
        Panels per row. By default, those of one metric fill a row.
    """
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    facets = list(summary.groupby(panel, sort=False)) if panel else [("", summary)]
    categories = list(dict.fromkeys(summary[by]))
    palette = make_palette(summary[hue]) if hue else {None: COLORS[0]}
    offsets = (np.arange(len(palette)) - (len(palette) - 1) / 2) * 0.8 / len(palette)
    height = 1.0 + len(categories) * (0.17 + 0.09 * len(palette))
    columns = columns or (len(facets) if panel else len(names))
    figure, grid = make_panels(len(names) * len(facets), columns, height, sharey=True)
    for first, *others in batched(grid, len(facets), strict=True):  # The panels of one metric.
        for axes in others:
            axes.sharex(first)
    size = 3.5 if get_paper_width() else 5
    for axes, (name, (title, facet)) in zip(grid, product(names, facets), strict=True):
        for (level, color), offset, marker in zip(palette.items(), offsets, cycle(MARKERS)):
            rows = facet[facet[hue] == level] if hue else facet
            y = np.array([categories.index(category) for category in rows[by]]) + offset
            axes.plot(rows[name].to_numpy(), y, marker, color=color, ms=size, label=str(level))
            if f"{name}_low" in rows:
                axes.hlines(y, rows[f"{name}_low"], rows[f"{name}_high"], color, lw=0.24 * size)
        for boundary in range(1, len(categories)):
            axes.axhline(boundary - 0.5, color="#eeeeee", lw=0.8, zorder=0)
        _label_categories(axes, categories)
        axes.locator_params(axis="x", nbins=max(3, 10 // columns))
        axes.set(xlabel=format_name(name), title=str(title))
    if hue:
        add_legend(figure)
    values = [f"{name}{suffix}" for name in names for suffix in ("", "_low", "_high")]
    keys = list(dict.fromkeys(filter(None, (panel, by, hue))))
    ordered = summary.sort_values(keys, key=lambda column: pd.Series(column.factorize()[0]))
    PLOTTED_SCORES[figure] = ordered.filter([*keys, *values]).reset_index(drop=True), names
    return figure


def plot_bars(table: pd.Series | pd.DataFrame, label: str, log: bool = False) -> Figure:
    """Plot one bar per value, with a category per row and a color per column."""
    # By position, since seaborn would average rows with equal labels.
    frame = pd.DataFrame(table).reset_index(drop=True).astype(float)
    frame.columns = [str(column) for column in frame.columns]
    has_hue = frame.shape[1] > 1
    palette = make_palette(frame) if has_hue else dict.fromkeys(frame, COLORS[0])
    figure, (axes,) = make_panels(1, 1, 1.0 + len(frame) * (0.1 + 0.11 * len(palette)))
    bars = frame.T.stack(future_stack=True).rename_axis(["hue", "y"]).reset_index(name="x")
    options = {"orient": "y", "errorbar": None, "saturation": 1, "legend": has_hue}
    sns.barplot(bars, x="x", y="y", hue="hue", palette=palette, ax=axes, **options)
    for container in axes.containers if len(palette) <= 2 else ():
        is_count = (container.datavalues % 1 == 0).all()
        axes.bar_label(
            container, fmt="{:,.0f}" if is_count else "{:.3f}", padding=3, fontsize="small"
        )
    _label_categories(axes, list(table.index))
    axes.set(xscale="log" if log else "linear", xlabel=label, ylabel="")
    axes.margins(x=0.18 if get_paper_width() else 0.1)
    if log and frame.min(axis=None) >= 1:
        axes.set_xlim(left=0.8)
    if has_hue:
        add_legend(figure)
    return figure


def _compute_macro_roc(fit: Fit) -> NDArray[np.float64]:
    """Return the one-vs-rest recall at `FALSE_POSITIVE_RATES`, averaged over classes."""
    y, _, probabilities = fit.get_predictions()
    weights = fit.get_weights().records
    curves = [
        roc_curve(y == code, probabilities[:, code], sample_weight=weights)[:2]
        for code in np.unique(y)
    ]
    return np.mean([np.interp(FALSE_POSITIVE_RATES, *curve) for curve in curves], axis=0)


def plot_roc(curves: Mapping[str, Mapping[str, Fit]], columns: int = 2) -> Figure:
    """Plot macro-averaged ROC curves. `curves` maps a panel's title to its fits by name."""
    figure, grid = make_panels(
        len(curves), columns, 2.2 if get_paper_width() else 2.6, sharex=True, sharey=True
    )
    palette = make_palette(name for fits in curves.values() for name in fits)
    for axes, (title, fits) in zip(grid, curves.items(), strict=True):
        for name, fit in fits.items():
            recall = _compute_macro_roc(fit)
            axes.plot(FALSE_POSITIVE_RATES, recall, color=palette[name], label=name)
        axes.plot(FALSE_POSITIVE_RATES, FALSE_POSITIVE_RATES, ":", color=GRAY, label="chance")
        axes.set(xscale="log", title=title)
        axes.minorticks_off()  # Minor ticks would be most of the figure's artists.
        axes.grid()
    figure.supxlabel("False positive rate", fontsize="medium")
    figure.supylabel("True positive rate", fontsize="medium")
    add_legend(figure)
    return figure
