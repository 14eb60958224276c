"""What a notebook shows and exports: its data, figures, tables, numbers and claims."""

import json
import os
from collections.abc import Collection, Iterable, Mapping, MutableMapping, Sequence
from inspect import cleandoc
from numbers import Integral, Real
from pathlib import Path
from string.templatelib import Interpolation, Template, convert
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from iomt.compendium import markup, parameters, sources
from iomt.compendium.downloads import encode_latex
from iomt.compendium.figures import encode_figure
from iomt.compendium.methods_section import MethodsSection
from iomt.data.dataset import Dataset
from iomt.evaluation.claims import (
    ClaimSet,
    Measured,
    Outcome,
    compute_outcomes,
    evaluate_claims,
    read_claims,
)
from iomt.evaluation.grid import GRID_OBSERVERS
from iomt.evaluation.results import Results
from iomt.generator import generate
from iomt.latex import flatten_table
from iomt.loading import SYNTHETIC, SYNTHETIC_ROWS, is_available, load
from iomt.names import WORD, format_label, format_name
from iomt.plots.style import PLOTTED_SCORES, finalize_figure, set_figure_width
from iomt.spreadsheets import write_csv


class Page:
    """A notebook's link to the book.

    The constructor checks the notebook's parameters and converts them in place, so that plain
    papermill, which passes ``lda,xgboost`` as one string, behaves as ``iomt run`` does.

    Parameters
    ----------
    name
        The notebook's name, such as ``selection/benchmark``.
    namespace
        Its ``globals()``, after the `parameters` cell.
    """

    def __init__(self, name: str, namespace: MutableMapping[str, Any]) -> None:
        name = sources.resolve_notebook(name)
        values = {key: namespace[key] for key in sources.read_parameters(name) if key in namespace}
        self.name = name
        self.parameters = parameters.validate_parameters(name, values)
        self._labels: list[str] = []
        self._data_words: set[str] = set()  # A class may be named like a method.
        self._methods = MethodsSection(name, self.parameters)
        namespace.update(self.parameters)
        set_figure_width(self.parameters.get("figure_width", 0))
        GRID_OBSERVERS[:] = [self._record_grid]

    def choose(
        self, dataset: str, paper: str | None = None, plant: Sequence[str] | str = ()
    ) -> Dataset:
        """Load all of `dataset`. ``auto`` is `paper` if the store holds it, else the generator.

        `plant` names the faults that the generator is to plant, for an audit to find.
        """
        if dataset == "auto":
            dataset = paper if paper and is_available(paper) else SYNTHETIC
        if dataset != SYNTHETIC:
            return load(dataset)
        rows = self.parameters.get("max_rows") or SYNTHETIC_ROWS
        return generate(rows, seed=self.parameters.get("seed", 0), plant=plant)

    def load(
        self, dataset: str, paper: str | None = None, plant: Sequence[str] | str = ()
    ) -> Dataset:
        """`choose` the data, subsample it to the notebook's `max_rows`, and `announce` it."""
        limit, seed = self.parameters.get("max_rows"), self.parameters.get("seed", 0)
        return self.announce(self.choose(dataset, paper, plant).subsample(limit, seed))

    def announce(self, data: Dataset) -> Dataset:
        """Name this data in the page's box, the terminal, the manifest and every export."""
        record = {
            "name": data.name,
            "coverage": data.coverage,
            "rows": len(data),
            "classes": len(data.classes),
            "notes": list(data.notes),
            "sha256": data.fingerprint,
        }
        self._labels.append(data.label)
        self._data_words.update(WORD.findall(" ".join(map(str, [*data.classes, *data.X]))))
        self._methods.add_data(data)
        self._write_methods()
        display(HTML(markup.format_data_box([record])), metadata={"iomt": {"data": record}})
        return data

    def figure(
        self, name: str, figure: Figure, caption: str, alt: str, data: Dataset | str | None = None
    ) -> None:
        """Show a figure, which the book numbers, and export it.

        `data` names its source where that is not all the announced data; ``""`` is for a diagram.
        """
        name, source = sources.make_file_stem(name), self._describe_source(data)
        finalize_figure(figure, f"Data: {source}" if source else "", self._data_words)
        target = self.export("figures", f"{name}.png")
        with_pdf = self.parameters.get("save_pdf") or self.parameters.get("figure_width")
        encoded = encode_figure(figure, with_pdf=bool(target and with_pdf))
        caption, alt = (format_label(text, self._data_words) for text in (caption, alt))
        preview = Image(encoded.pop("preview"), alt=alt)
        if target:
            for extension, content in encoded.items():
                target.with_suffix(f".{extension}").write_bytes(content)
        display(
            preview, metadata={"iomt": {"figure": {"name": name, "caption": caption, "alt": alt}}}
        )
        self._show_in_jupyter(caption)
        scores, metrics = PLOTTED_SCORES.get(figure, (pd.DataFrame(), []))
        if any(f"{metric}_low" in scores for metric in metrics):
            title = f"{', '.join(map(format_name, metrics))}, with 95% intervals."
            self.save(f"{name}-intervals", scores, data, title)
        self._methods.add_report([*scores, *(axes.get_xlabel() for axes in figure.axes)], caption)
        self._write_methods()

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        data: Dataset | str | None = None,
        digits: int = 3,
    ) -> None:
        """Show a table under its caption, and `save` it."""
        source = self._describe_source(data)
        title = format_label(f"{caption} Data: {source}." if source else caption, self._data_words)
        html = markup.format_table(
            markup.apply_display_names(table, self._data_words), title, digits
        )
        display(HTML(html), metadata={"iomt": {"table": {"name": sources.make_file_stem(name)}}})
        self.save(name, table, data, caption, digits)
        self._methods.add_report(flatten_table(table.head(0)), caption)
        self._write_methods()

    def save(
        self,
        name: str,
        table: pd.DataFrame,
        data: Dataset | str | None = None,
        caption: str = "",
        digits: int = 3,
    ) -> None:
        """Export a table as CSV, with a column that names its data, and as LaTeX."""
        name = sources.make_file_stem(name)
        if target := self.export("results", f"{name}.csv"):
            flat, source = flatten_table(table), self._describe_source(data)
            write_csv(flat if "data" in flat else flat.assign(data=source), target)
            caption = caption or f"{format_name(name.replace('-', '_'))}."
            caption += f" Data: {source}." if source else ""
            options = caption, f"tab:{self.name}-{name}", digits, sorted(self._data_words)
            # A table of fits holds the samplers' messages, which would fill pages.
            shown = flat.drop(columns="events", errors="ignore") if "fold" in flat else flat
            target.with_suffix(".tex").write_bytes(encode_latex(shown, *options))

    def add_methods(self, sentence: str, *keys: str) -> None:
        """Add a sentence to the methods paragraph, for work that no grid does.

        It is plain text, and cites these `keys` of ``book/references.bib``.
        """
        self._methods.add_sentence(sentence, keys)
        self._write_methods()

    def show_text(self, template: Template) -> None:
        """Show Markdown prose with computed values: ``page.show_text(t"MCC is {mcc:.2f}.")``.

        Without a format, integers get separators, other numbers three decimals, and lists commas.
        Methods and datasets get their display names. Values are escaped, since they may be users'
        text. The book shows the prose as part of the page, and omits a cell that holds only this.
        """
        parts = (
            part if isinstance(part, str) else _format_field(part, self._data_words)
            for part in template
        )
        display(Markdown(cleandoc("".join(parts))), metadata={"iomt": {"prose": True}})

    def glue(self, **values: Any) -> None:
        """Make values available to MyST's ``{glue:text}`` role, formatted as in `show_text`.

        Prefer `show_text`, whose prose also reads correctly in plain JupyterLab.
        """
        texts = {name: _format_value(value) for name, value in values.items()}
        for name, text in texts.items():
            metadata = {"scrapbook": {"name": name, "mime_prefix": "application/papermill.record/"}}
            display(
                {"application/papermill.record/text/plain": repr(text)}, raw=True, metadata=metadata
            )
        self._show_in_jupyter("\n".join(f"{name}: {text}" for name, text in texts.items()))

    def claims(
        self,
        claims: str | ClaimSet,
        data: Dataset,
        results: Results | None = None,
        measured: Mapping[str, Measured] | None = None,
        strict: bool = False,
        *,
        variants: Mapping[str, Results | Mapping[str, Measured]] | None = None,
        undecidable: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Evaluate the claims, show the verdicts and pass them to the findings page.

        `claims` is a set, or the name of a file in ``iomt/studies/reported``. `variants` names
        the results or measurements of runs with another assumption. A claim is not tested if one
        of them changes its verdict, or if `undecidable` gives a reason under its id.
        """
        claims = read_claims(claims) if isinstance(claims, str) else claims
        outcomes = {
            name: compute_outcomes(claims, run)
            if isinstance(run, Results)
            else compute_outcomes(claims, None, run)
            for name, run in (variants or {}).items()
        }
        run = data, results, measured, self.parameters, strict
        verdicts = evaluate_claims(claims, *run, variants=outcomes, undecidable=undecidable)
        if verdicts.empty:
            self.show_text(t"The methods of this run test none of the paper's claims.")
            return verdicts
        caption = format_label(
            "The paper's claims, the main ones first, with 95% intervals. For a comparative claim, "
            f"the number is the worst-case difference. Data: {data.label}."
        )
        columns = markup.select_claim_columns(strict)
        html = HTML(markup.format_claims(verdicts, caption, columns, show_data=False))
        display(html, metadata={"iomt": {"claims": json.loads(verdicts.to_json(orient="records"))}})
        if outcomes:
            self._show_variants(verdicts, outcomes, data, strict)
        return verdicts

    def record(self, kind: str, value: Any) -> None:
        """Store a JSON value in the executed notebook, for the book's front page."""
        display({"text/plain": ""}, raw=True, metadata={"iomt": {"aside": True, kind: value}})

    def export(self, folder: str, file: str) -> Path | None:
        """Return the path of a file under ``--out``, or None when no build is running."""
        if not (root := os.environ.get("IOMT_EXPORT")):
            return None
        target = Path(root, folder, self.name, file)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def _show_variants(
        self,
        verdicts: pd.DataFrame,
        outcomes: Mapping[str, Mapping[str, Outcome]],
        data: Dataset,
        strict: bool,
    ) -> None:
        values = pd.DataFrame(
            {name: {key: o.value for key, o in run.items()} for name, run in outcomes.items()}
        ).rename(columns=lambda name: name[:1].upper() + name[1:])
        assumed = {"strict_measured" if strict else "measured": "as assumed"}
        table = verdicts.set_index("id")[["claim", *assumed]].rename(columns=assumed)
        table = table.join(values, how="inner")
        caption = "Each claim's number with one assumption changed. An empty cell was not varied."
        self.table("assumptions", table.reset_index(drop=True), caption, data)

    def _record_grid(self, *grid: Any) -> None:
        self._methods.add_grid(*grid)
        self._write_methods()

    def _write_methods(self) -> None:
        # After every change, since a notebook has no last step.
        if target := self.export("methods", "methods.tex"):
            self._methods.write(target)

    def _describe_source(self, data: Dataset | str | None) -> str:
        if data is None:
            return "; ".join(dict.fromkeys(self._labels))
        return data if isinstance(data, str) else data.label

    def _show_in_jupyter(self, text: str) -> None:
        # The book omits this output, since it shows captions and glued values itself.
        display({"text/plain": text}, raw=True, metadata={"iomt": {"aside": True}})


def _format_field(field: Interpolation, verbatim: Collection[str]) -> str:
    value = convert(field.value, field.conversion)
    text = format(value, field.format_spec) if field.format_spec else _format_value(value)
    if not field.conversion:  # As an item of a list, a name is not capitalized.
        text = format_label(f", {text}", verbatim).removeprefix(", ")
    return markup.escape_markdown(text)


def _format_value(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:.3f}"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ", ".join(map(str, value)) or "none"
    return str(value)
