"""How each audit shows the causes of its drop, and words its verdicts."""

from string.templatelib import Template

import pandas as pd

from iomt.compendium.page import Page
from iomt.data.dataset import Dataset
from iomt.evaluation.claims import Estimate
from iomt.evaluation.metrics import get_bounds
from iomt.evaluation.statistics import tabulate_estimate
from iomt.names import format_label, format_name
from iomt.plots.findings import CAUSES, plot_attribution
from iomt.studies.attribution import Attribution

VERDICT_HEADINGS = {
    "holds": "Holds",
    "fails": "Fails",
    "inconclusive": "Within noise",
    "not tested": "Cannot be decided here",
}


def show_attribution(
    page: Page, attribution: Attribution, metric: str, method: str, data: Dataset
) -> None:
    """Show the figure and the table of an attribution, and pass it to the front page."""
    scores = {"published": attribution.published, "strict": attribution.strict}
    rows = {name: tabulate_estimate("value", m, get_bounds(metric)) for name, m in scores.items()}
    rows |= {name: tabulate_estimate("value", m) for name, m in _get_drops(attribution).items()}
    record = {
        key.replace("value", name): value
        for name, row in rows.items()
        for key, value in row.items()
    }
    lines = format_name(metric), format_label(method), format_label(data.label)
    labelled = {"label": "\n".join(lines), **record}
    page.record("attribution", labelled)
    page.figure(
        "attribution",
        plot_attribution([labelled]),
        caption="The score under both protocols, and the drop by cause, with 95% intervals.",
        alt="Dot plots of two scores, and of the drops from leakage, de-duplication and drift",
        data=data,
    )
    table = pd.DataFrame(rows).T.set_axis(["value", "low", "high"], axis="columns")
    table.index = pd.Index(
        [f"{'drop from' if name in CAUSES else 'score under'} {name}" for name in rows]
    )
    caption = f"{lines[0]} of {method}, with 95% intervals. The drops add up to the gap."
    page.table("attribution", table.rename_axis("quantity"), caption, data)


def describe_attribution(attribution: Attribution) -> Template:
    """Word an attribution for `Page.show_text`, and name the causes that are beyond noise."""
    published, strict = attribution.published.value, attribution.strict.value
    drops = _get_drops(attribution)
    clear = [name for name, drop in drops.items() if drop.interval[0] > 0]
    remark = "" if "drift" in drops else "These rows have no time order, so drift cannot show."
    sizes = [f"{drop} from {name}" for name, drop in drops.items()]
    return (
        t"goes from {published} under the paper's protocol to {strict} under strict. "
        t"The drops, with 95% intervals: {sizes}. "
        t"Causes whose whole interval lies above zero: **{clear}**. {remark}"
    )


def _get_drops(attribution: Attribution) -> dict[str, Estimate]:
    drops = attribution.leakage, attribution.deduplication, attribution.drift
    return {name: drop for name, drop in zip(CAUSES, drops, strict=True) if drop}


def describe_verdicts(verdicts: pd.DataFrame) -> Template:
    """List the main claims by their strict verdict, for `Page.show_text`."""
    text, main = t"", verdicts[verdicts["main"].eq(True)]
    for verdict, heading in VERDICT_HEADINGS.items():
        for row in main[main["strict"] == verdict].to_dict("records"):
            text += t"- **{heading}:** {row['claim'].removesuffix('.')}"
            if pd.notna(row["reported"]):
                text += t" ({row['strict_measured']} here, {row['reported']:g} reported)"
            text += t".\n"
    heading_text = t"Under strict, the paper's main claims stand as follows.\n\n"
    return heading_text + text if len(main) else text
