"""The figure that attributes a drop in score to its causes, on the front page and in each audit."""

from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from iomt.plots.style import COLORS, GRAY, add_legend, make_panels

SCORES = {"published": ("paper's protocol", "o", COLORS[0]), "strict": ("strict", "s", COLORS[3])}
ENDINGS = "", "_low", "_high"
CAUSES = "leakage", "de-duplication", "drift"


def plot_attribution(rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Plot each row's two `SCORES`, and beside them the drop that each of the `CAUSES` explains.

    A row has a ``label``, and the columns ``X``, ``X_low`` and ``X_high`` for each of those names.
    It lacks those of drift if its data has no time order.
    """
    table = pd.DataFrame(rows)
    table = table.assign(**{f"drift{end}": table.get(f"drift{end}", nan) for end in ENDINGS})
    height = 1.3 + 0.72 * max(len(table), 1)
    figure, (scores, *panels) = make_panels(4, 4, height, min_width=0.1, sharey=True)
    for axes in panels[1:]:
        axes.sharex(panels[0])
    if table.empty:
        scores.set_title("No audit was run")
        return figure

    def draw_estimates(axes: Any, name: str, offset: float, **style: Any) -> None:
        y = table.index + offset
        axes.hlines(y, table[f"{name}_low"], table[f"{name}_high"], style["color"], lw=1.3)
        axes.plot(table[name], y, ls="", ms=5, **style)

    for (name, (label, marker, color)), offset in zip(SCORES.items(), (-0.13, 0.13), strict=True):
        draw_estimates(scores, name, offset, label=label, marker=marker, color=color)
    scores.set(title="Score", xlabel="Score")
    for axes, cause in zip(panels, CAUSES, strict=True):
        draw_estimates(axes, cause, 0, marker="o", color="black")
        for y, value in table[cause].items():
            style = {"ha": "center", "fontsize": "small"}
            if isnan(value):
                axes.text(0.6, y, "no time order", transform=axes.get_yaxis_transform(), **style)
            else:
                axes.annotate(f"{value:z.3f}", (value, y), (0, 5), "data", "offset points", **style)
        axes.axvline(0, color=GRAY, lw=0.8, zorder=0)
        axes.set(title=cause.capitalize(), xlabel="Drop")
        axes.margins(x=0.15)
    for axes in figure.axes:
        axes.locator_params(axis="x", nbins=3)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
    titles = table["study"].str.capitalize() + ": " if "study" in table else ""
    scores.set_yticks(table.index, titles + table["label"])
    scores.set_ylim(len(table) - 0.5, -0.6)
    add_legend(figure)
    return figure
