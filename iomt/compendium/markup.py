"""Tables and boxes as HTML. Everything in them is escaped, since it may be users' text."""

import re
from collections.abc import Collection, Iterable, Mapping
from html import escape
from string import punctuation
from typing import Any
from urllib.parse import quote

import pandas as pd

from iomt.names import format_label, format_labels, format_name, format_numbers

COVERAGE = {
    "complete": "the complete data",
    "sample": "a sample of the real data",
    "synthetic": "synthetic rows, not captured traffic",
}
CAPTION = re.compile(r'<div class="iomt-table[^>]*><p>(.*?)</p>', re.DOTALL)
_REASONS = ("verdict", "As published", "reason"), ("strict", "Under strict", "strict_reason")
_VERDICT_CLASSES = {
    **dict.fromkeys(["reproduced", "consistent", "holds"], "good"),
    **dict.fromkeys(["differs", "inconsistent", "fails"], "bad"),
    "inconclusive": "open",
}


def escape_markdown(text: str) -> str:
    """Return `text` on one line, in a form that Markdown and MyST show literally."""
    escaped = "".join(f"\\{c}" if c in punctuation else c for c in " ".join(text.split()))
    return escaped.replace("\\<", "&lt;")  # A backslash escapes nothing inside an HTML block.


def format_table(frame: pd.DataFrame, caption: str, digits: int = 3) -> str:
    """Format a captioned table that scrolls if it is wide or long."""
    # Not `Styler`, which leaves index names unescaped and needs unique labels.
    formatted = frame.copy()
    for index, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            formatted.isetitem(index, format_numbers(column, digits))
    hide_index = isinstance(frame.index, pd.RangeIndex) or (
        frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    )
    if any(frame.index.names) and frame.columns.nlevels == 1:
        # As columns, the index needs no header line of its own.
        formatted = formatted.rename_axis(columns=None).reset_index(allow_duplicates=True)
        hide_index = True
    with pd.option_context("display.max_colwidth", None):
        body = formatted.to_html(index=not hide_index, na_rep="", border=0)
    return _add_caption(body, caption)


def apply_display_names(frame: pd.DataFrame, verbatim: Collection[str]) -> pd.DataFrame:
    """Give a table's headings, index and text cells their display names, but for `verbatim`."""

    def rename_texts(values: Iterable[Any]) -> dict[str, str]:
        texts = list({value for value in values if isinstance(value, str)})
        return dict(zip(texts, format_labels(texts, verbatim), strict=True))

    def rename_heading(name: Any) -> Any:
        # A p-value's symbol stays in lower case.
        is_name = isinstance(name, str) and not name.startswith("p ")
        return format_name(name, verbatim) if is_name else name

    named = frame.copy()
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype == object:
            names = rename_texts(column)
            named.isetitem(index, [names[x] if isinstance(x, str) else x for x in column])
    named = named.rename(rename_texts(frame.index.to_frame().to_numpy().ravel()))
    named.index.names = [*map(rename_heading, frame.index.names)]
    return named.rename(columns=rename_heading)


def _add_caption(body: str, caption: str) -> str:
    # The two classes keep Jupyter from typesetting a dollar sign in a name as a formula.
    return (
        f'<div class="iomt-table tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>'
        f'<div class="iomt-scroll" tabindex="0">{body}</div></div>'
    )


def format_link(text: str, url: Any) -> str:
    """Format `text` as a link to the relative `url`, or as plain text if `url` is missing."""
    return escape(text) if pd.isna(url) else f'<a href="{quote(url, "/#")}">{escape(text)}</a>'


def format_downloads(files: Iterable[tuple[str, str, str]]) -> str:
    """Format a line of links, each from a label, a relative URL and the name to save it under."""
    links = " ".join(
        f'<a href="{quote(url)}" download="{escape(name)}" title="{escape(name)}">{label}</a>'
        for label, url, name in files
    )
    return links and f'<span class="iomt-downloads">{links}</span>'


def select_claim_columns(strict: bool) -> dict[str, str]:
    """Return the columns and headings of the claims that one notebook measured."""
    if strict:
        return {"reported": "Reported", "strict_measured": "Under strict", "strict": "Verdict"}
    return {"reported": "Reported", "measured": "Measured", "verdict": "Verdict"}


def format_claims(
    rows: pd.DataFrame, caption: str, columns: Mapping[str, str], show_data: bool = True
) -> str:
    """Format claims with their location in the paper and their notes, then `columns`.

    Optional columns: ``anchor`` is the row's id, and ``X_url`` makes a link of column ``X``.
    """
    lines = []
    for row in rows.to_dict("records"):
        data = format_label(f"Data: {row['data']}.") if show_data and pd.notna(row["data"]) else ""
        details = escape(f"{row['where']}. {row['note']} {data}") + _format_reasons(row, columns)
        anchor = f' id="{escape(row["anchor"])}"' if "anchor" in row else ""
        claim = format_link(row["claim"], row.get("claim_url"))
        # A phone shows each heading above its cell.
        cells = "".join(
            f'<td data-heading="{escape(heading)}">{_format_claim_cell(row, column)}</td>'
            for column, heading in columns.items()
        )
        lines.append(f"<tr{anchor}><td>{claim}<br><small>{details}</small></td>{cells}</tr>")
    head = "".join(f"<th>{escape(heading)}</th>" for heading in ("Claim", *columns.values()))
    body = f"<thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody>"
    return _add_caption(f'<table class="iomt-claims">{body}</table>', caption)


def _format_reasons(row: Mapping[Any, Any], columns: Collection[str]) -> str:
    """Format why each verdict in `columns` is as it is. Earlier releases recorded no reasons."""
    reasons = {
        heading: text
        for column, heading, field in _REASONS
        if column in columns and isinstance(text := row.get(field), str) and text
    }
    if len(set(reasons.values())) == 1 and len(reasons) == len({"verdict", "strict"} & {*columns}):
        reasons = {"Why": next(iter(reasons.values()))}
    return "".join(f"<br><b>{heading}:</b> {escape(text)}" for heading, text in reasons.items())


def _format_claim_cell(row: Mapping[Any, Any], column: str) -> str:
    value, is_comparative = row[column], pd.isna(row["reported"])
    if isinstance(value, str):
        return f'<span class="iomt-{_VERDICT_CLASSES.get(value, "plain")}">{escape(value)}</span>'
    if pd.isna(value):
        return "above 0" if column == "reported" else ""
    sign = "+" if is_comparative else ""
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 4) + 0:{sign}.4g}"
    link = format_link(number, row.get(f"{column}_url"))
    if pd.isna(low := row.get(f"{column}_low")):
        return link
    return f"{link}<br><small>{low:z.3f} to {row[f'{column}_high']:z.3f}</small>"


def format_datasets(datasets: Iterable[Mapping[str, Any]]) -> str:
    """Describe the datasets of a page in one line of plain text."""
    names = (f"{data['name']} ({data['coverage']}, {data['rows']:,} rows)" for data in datasets)
    return "; ".join(dict.fromkeys(names)) or "no data"


def format_origin(run: Mapping[str, Any]) -> str:
    """Return the commit in a run's metadata, or its version if it did not run in a checkout."""
    return f"commit {run['commit']}" if run.get("commit") else f"iomt {run['versions']['iomt']}"


def _format_dataset(data: Mapping[str, Any], collapsed: bool) -> str:
    line = (
        f"<strong>{escape(data['name'])}</strong>: {COVERAGE[data['coverage']]}; "
        f"{data['rows']:,} rows in {data['classes']} classes."
    )
    notes = escape(" ".join(data["notes"]))
    if collapsed and notes:
        return f"<details><summary>{line}</summary><p>{notes}</p></details>"
    return f"<p>{line} {notes}</p>"


def format_data_box(datasets: Collection[Mapping[str, Any]], remark: str = "") -> str:
    """Format the box that names a page's datasets. The notes of more than two are collapsed."""
    body = "".join(_format_dataset(data, collapsed=len(datasets) > 2) for data in datasets)
    body += f"<p>{escape(remark)}</p>" if remark else ""
    return (
        '<div class="admonition note iomt-data tex2jax_ignore mathjax_ignore">'
        f'<p class="admonition-title">Data on this page</p>{body}</div>'
    )
