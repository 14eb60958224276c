"""The computed parts of the front page and the findings page."""

from collections.abc import Mapping
from html import escape
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from iomt.compendium import markup, sources
from iomt.compendium.caching import compute_digest, read_or_compute
from iomt.compendium.downloads import Downloads
from iomt.compendium.execution import Executed, iter_records
from iomt.evaluation.claims import ASSUMPTION_REASON, merge_verdicts
from iomt.files import compute_code_digest

COMPARATIVE_NOTE = "Where no value is reported, the number is the worst-case difference."
HEADINGS = {
    "reported": "Reported",
    "measured": "Ours",
    "verdict": "Verdict",
    "strict_measured": "Under strict",
    "strict": "Strict verdict",
}
PHRASES = {
    "reproduced": "is reproduced",
    "consistent": "also appears",
    "differs": "is not reproduced",
    "inconsistent": "is contradicted",
    "holds": "holds",
    "fails": "fails",
    "inconclusive": "is within noise",
    "not tested": "cannot be decided",
    "no verdict": "gets no verdict",
}
ASSUMPTION_PHRASES = {
    "agrees": "can be reproduced, but only by some readings of the method",
    "disagrees": "is contradicted, but only by some readings of the method",
}


def collect_claims(executed: Executed) -> pd.DataFrame:
    """Return every claim, with the verdicts that these notebooks gave."""
    tables = [table for notebook in executed.values() for table in iter_records(notebook, "claims")]
    return merge_verdicts([row for table in tables for row in table])


def make_fragments(
    executed: Executed, edition: Executed, output_directory: Path
) -> dict[str, str | bytes]:
    """Make the files that prose pages include, with the `edition`'s numbers beside this run's.

    The tables' downloads are written to the book in `output_directory`.
    """
    claims = featured = _link_evidence(collect_claims(executed), executed)
    papers = _read_headlines()
    headings, origin = dict(HEADINGS), "this book's notebooks"
    if edition:
        featured, origin = collect_claims(edition), "the published edition"
        # This book's notebooks show other numbers, and only the findings page has both.
        featured["claim_url"] = "findings.html#" + featured["study"] + "-" + featured["id"]
        published = featured[["study", "id", "measured", "verdict", "strict"]]
        claims = claims.merge(published, how="left", on=["study", "id"], suffixes=("", "_edition"))
        headings |= {f"{name}_edition": f"Edition: {name}" for name in published.columns[2:]}
    notebooks = list((edition or executed).values())
    with_claims = [notebook for notebook in notebooks if any(iter_records(notebook, "claims"))]
    runs = [notebook.metadata["iomt"] for notebook in with_claims or notebooks]
    origin += f" ({', '.join(sorted(set(map(markup.format_origin, runs))))})"
    leads = papers.merge(featured, on=["study", "id"])
    sentences = "".join(map(_format_sentence, leads.to_dict("records")))
    leads["claim"] = leads["study"].str.capitalize() + ": " + leads["claim"]
    claims = claims.assign(anchor=claims["study"] + "-" + claims["id"])
    downloads = Downloads(output_directory, "book/findings")

    def format_claims(name: str, rows: pd.DataFrame, caption: str, columns: dict[str, str]) -> str:
        links = downloads.add_claims(name, rows, f"{caption} {COMPARATIVE_NOTE}", columns)
        return f"<div>{markup.format_claims(rows, caption, columns)}{links}</div>"

    def format_table(name: str, table: pd.DataFrame, caption: str) -> str:
        return markup.format_table(table, caption) + downloads.add_table(name, table, caption)

    return {
        "sentences.html": f"<ul>{sentences}</ul>",
        "headlines.png": draw_headlines(edition or executed, origin),
        "headlines.html": format_claims(
            "lead-claims", leads, f"The claim behind each sentence, tested by {origin}.", HEADINGS
        ),
        "counts.html": format_table(
            "counts", _count_verdicts(claims), "Claims by verdict, in this book's run."
        ),
        "runs.html": format_table(
            "runs", _list_runs(executed), "What each notebook of this book ran on."
        ),
        **{
            f"{kind}-claims.html": "".join(
                format_claims(f"{study}-{kind}", rows, f"The {study} paper.", headings)
                for study in dict.fromkeys([*papers["study"], *claims["study"]])
                if len(rows := claims[claims["study"].eq(study) & claims["main"].eq(is_main)])
            )
            for kind, is_main in {"main": True, "further": False}.items()
        },
    }


def _format_sentence(lead: Mapping[Any, Any]) -> str:
    """Format a list item that states a paper's lead claim and its two verdicts."""
    published, strict = (PHRASES[lead[column]] for column in ("verdict", "strict"))
    # A verdict that an assumption decides is "not tested", but our reading still has an outcome.
    for outcome, phrase in ASSUMPTION_PHRASES.items():
        if str(lead["reason"]).startswith(ASSUMPTION_REASON.format(outcome)):
            published = phrase
    title = f"{lead['study'].capitalize()} study"
    link = markup.format_link(title, f"../notebooks/{lead['study']}/audit.html#conclusion")
    return (
        f"<li><p><strong>{link}.</strong> {escape(lead['scope'])}, the finding that "
        f"{escape(lead['finding'])} {published}; under our strict protocol it {strict}.</p></li>"
    )


def _link_evidence(claims: pd.DataFrame, executed: Executed) -> pd.DataFrame:
    """Add the URL of the row that gave each number, by the anchors from `add_downloads`."""
    rows = [
        row | {"url": f"../notebooks/{name}.html#{row['anchor']}"}
        for name, notebook in executed.items()
        for table in iter_records(notebook, "claims")
        for row in table
        if "anchor" in row
    ]
    for column in ("measured", "strict_measured"):
        # The last measurement of a claim counts, as in `merge_verdicts`.
        urls = {(row["study"], row["id"]): row["url"] for row in rows if pd.notna(row[column])}
        claims[f"{column}_url"] = [*map(urls.get, zip(claims["study"], claims["id"], strict=True))]
    published_url = claims["measured_url"]
    return claims.assign(
        claim_url=published_url.where(published_url.notna(), claims["strict_measured_url"])
    )


def draw_headlines(executed: Executed, origin: str) -> bytes:
    """Return the front page's figure as a PNG, from the attribution of each study's audit."""
    rows = [
        {"study": study, **record}
        for study in _read_headlines()["study"]
        if f"{study}/audit" in executed
        for record in iter_records(executed[f"{study}/audit"], "attribution")
    ]

    def draw_png() -> bytes:
        # Imported here, since a cached figure needs no matplotlib.
        from iomt.plots.findings import plot_attribution
        from iomt.plots.style import finalize_figure

        png = BytesIO()
        finalize_figure(plot_attribution(rows), f"Computed by {origin}").savefig(png, format="png")
        return png.getvalue()

    code = compute_code_digest("plots", "compendium"), version("matplotlib")
    return read_or_compute(compute_digest(rows, origin, code), draw_png)


def _read_headlines() -> pd.DataFrame:
    return pd.DataFrame(yaml.safe_load((sources.ROOT / "book" / "headlines.yml").read_bytes()))


def _count_verdicts(claims: pd.DataFrame) -> pd.DataFrame:
    names = {"verdict": "as published", "strict": "under strict"}
    verdicts = claims.rename(columns=names).melt("study", names.values(), "protocol", "verdict")
    counts = verdicts.groupby(["protocol", "verdict", "study"]).size().unstack(fill_value=0)
    return counts[claims["study"].unique()]


def _list_runs(executed: Executed) -> pd.DataFrame:
    rows = [
        {
            "notebook": name,
            "profile": executed[name].metadata["iomt"]["profile"],
            "computed by": markup.format_origin(executed[name].metadata["iomt"]),
            "data": markup.format_datasets(iter_records(executed[name], "data")),
        }
        for name in sources.list_notebooks()
        if name in executed
    ]
    return pd.DataFrame(rows)
