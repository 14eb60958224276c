"""The tables and figures that a page offers, written to a directory beside it in ``html/``.

Only what a page shows is offered: other exports, such as models, may hold a dataset's rows.
"""

import re
from collections.abc import Mapping
from html import unescape
from pathlib import Path
from typing import Any

import pandas as pd
from nbformat import NotebookNode

from iomt.compendium import markup
from iomt.compendium.caching import compute_digest, read_or_compute
from iomt.files import compute_code_digest
from iomt.latex import MAX_ROWS, flatten_table, format_latex_table
from iomt.spreadsheets import write_csv

FORMATS = {".csv": "CSV", ".tex": "LaTeX", ".pdf": "PDF"}


class Downloads:
    """The downloads of `page`, such as ``book/findings``, in an output directory's book."""

    def __init__(self, output_directory: Path, page: str) -> None:
        self.directory = output_directory / "html" / page
        self.directory.mkdir(parents=True, exist_ok=True)
        self.prefix = page.partition("/")[2].replace("/", "-")

    def add_files(self, *files: Path) -> str:
        """Copy those of `files` that exist, and return the links to them."""
        return self._format_links(*(f.copy_into(self.directory) for f in files if f.exists()))

    def add_export(self, csv: Path, html: str, caption: str) -> str:
        """Copy the exports of the table that `html` shows, and return the links to them."""
        if (latex := csv.with_suffix(".tex")).exists() or not csv.exists():
            return self.add_files(csv, latex)
        # Earlier releases wrote no LaTeX. The caption names the data, so no column needs to.
        table = _read_csv(csv)
        table = table if "<th>data</th>" in html else table.drop(columns="data", errors="ignore")
        digits = max(map(len, re.findall(r"<td>-?[\d,]+\.(\d+)<", html)), default=3)
        latex = self._write_latex(csv.stem, table, caption, digits)
        return self._format_links(csv.copy_into(self.directory), latex)

    def add_table(self, name: str, table: pd.DataFrame, caption: str, digits: int = 3) -> str:
        """Write `table` as CSV and as LaTeX, and return the links to them."""
        write_csv(flat := flatten_table(table), csv := self.directory / f"{name}.csv")
        return self._format_links(csv, self._write_latex(name, flat, caption, digits))

    def add_claims(
        self, name: str, rows: pd.DataFrame, caption: str, columns: Mapping[str, str]
    ) -> str:
        """Call `add_table` on claims. The keys of `columns` are those that the page shows."""
        datasets = ["data"] * ("measured" in columns) + ["strict_data"] * ("strict" in columns)
        fields = (f"{column}{end}" for column in columns for end in ("", "_low", "_high"))
        table = rows.filter(["claim", "where", *fields, *datasets])
        return self.add_table(name, table, caption, 4)

    def _write_latex(self, name: str, table: pd.DataFrame, caption: str, digits: int) -> Path:
        file = self.directory / f"{name}.tex"
        file.write_bytes(encode_latex(table, caption, f"tab:{self.prefix}-{name}", digits))
        return file

    def _format_links(self, *files: Path) -> str:
        return markup.format_downloads(
            (FORMATS[f.suffix], f"{self.directory.name}/{f.name}", f"{self.prefix}-{f.name}")
            for f in files
        )


def encode_latex(table: pd.DataFrame, *options: Any) -> bytes:
    """Return `format_latex_table` of the arguments."""
    # Cached, since pandas compiles its templates for the first table of each process.
    content = table.head(MAX_ROWS).to_csv(), table.shape, [*map(str, table.dtypes)]
    key = compute_digest(content, options, pd.__version__, compute_code_digest("latex", "names"))
    return read_or_compute(key, lambda: format_latex_table(table, *options).encode())


def add_downloads(name: str, notebook: Any, output_directory: Path) -> None:
    """Write the downloads of an executed notebook, and put links and anchors into its outputs."""
    downloads = Downloads(output_directory, f"notebooks/{name}")
    results, claims_count = output_directory / "results" / name, 0
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    for output in (output for output in outputs if "data" in output):
        records = output.metadata.setdefault("iomt", NotebookNode())
        if figure := records.get("figure"):
            pdf = output_directory / "figures" / name / f"{figure['name']}.pdf"
            figure["links"] = downloads.add_files(pdf)
        if not (match := markup.CAPTION.match(html := output.data.get("text/html", ""))):
            continue
        caption = unescape(match[1])
        if claims := records.get("claims"):
            claims_count += 1
            for claim in claims:
                claim["anchor"] = f"verdicts-{claims_count}-{claim['id']}"
            rows = pd.DataFrame(claims)
            columns = markup.select_claim_columns(rows["strict"].notna().any())
            html = markup.format_claims(rows, caption, columns, show_data=False)
            html += downloads.add_claims(f"verdicts-{claims_count}", rows, caption, columns)
        elif stem := records.get("table", {}).get("name") or _identify_table(html, results):
            records["table"] = {"name": stem, "caption": caption}
            links = downloads.add_export(results / f"{stem}.csv", html, caption)
            html = f'<div id="tab-{stem}">{html}{links}</div>'
        output.data["text/html"] = html


def _read_csv(file: Path, row_count: int | None = None) -> pd.DataFrame:
    # The default parser can change a number's last bit, and so the rounding of a tie.
    return pd.read_csv(
        file, nrows=row_count, keep_default_na=False, na_values=[""], float_precision="round_trip"
    )


def _identify_table(html: str, results: Path) -> str | None:
    """Return the stem of the one CSV that `html` shows. Earlier releases did not record it."""
    lines = html.partition("<tbody>")[2].split("</tr>")[:-1]
    rows = [[*map(unescape, re.findall("<t[dh][^>]*>(.*?)</t", line, re.S))] for line in lines]
    stems = [f.stem for f in results.glob("*.csv") if _has_rows(_read_csv(f, len(rows) + 1), rows)]
    return stems[0] if len(stems) == 1 else None


def _has_rows(table: pd.DataFrame, rows: list[list[str]]) -> bool:
    """Return whether `rows` display `table`, whose export may have added a last column."""
    return len(table) == len(rows) > 0 and all(
        len(values) - len(row) in (0, 1) and all(map(_is_displayed, values, row, strict=False))
        for values, row in zip(table.itertuples(index=False), rows, strict=True)
    )


def _is_displayed(value: Any, text: str) -> bool:
    if text in ("" if pd.isna(value) else str(value), str(value).removeprefix("'")):
        return True
    spec = f",.{len(text.partition('.')[2])}f"
    return isinstance(value, int | float) and text in (f"{value:{spec}}", f"{value:z{spec}}")
