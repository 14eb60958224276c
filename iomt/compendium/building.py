"""From checked parameters to a finished output directory, which a failure leaves unchanged."""

import json
import os
import platform
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import nbformat
import psutil
from joblib import cpu_count

from iomt import __version__
from iomt.compendium import (
    caching,
    findings,
    output,
    paper_index,
    reference,
    rendering,
    repository,
    sources,
)
from iomt.compendium.downloads import add_downloads
from iomt.compendium.execution import Executed, Plan, execute_notebooks, iter_records
from iomt.errors import IomtError
from iomt.evaluation.cache import COMPUTING, get_library_versions
from iomt.files import compute_code_digest, lock_directory, make_temporary_directory
from iomt.spreadsheets import write_csv

EDITION = sources.ROOT / "book" / "edition"
CLAIMS, MANIFEST = Path("results/claims.csv"), Path("results/manifest.json")
HEADLINES = Path("results/headlines.png")  # The README shows the edition's.
SWEEP_DIRECTORY, SWEEP_TABLE = Path("sweep"), Path("results/sweep.csv")
# The owners of the files that belong to no notebook.
BOOK, SUMMARY, SWEEP = ":book", ":summary", ":sweep"


def build_book(plan: Plan, run: Mapping[str, Any], output_directory: Path) -> None:
    """Execute the planned notebooks and render the book. `run` is from `describe_run`.

    The results of other notebooks in `output_directory` are kept, and appear in the book.
    """
    output.require_owned(output_directory, {Path("html/index.html")})
    with _execute_book(plan, run, output_directory) as (directory, executed):
        _render_html(executed, read_executed(EDITION), directory)


def build_user_notebook(plan: Plan, run: Mapping[str, Any], output_directory: Path) -> None:
    """Execute one notebook that is not part of the book, and write it as a page of its own."""
    (name,) = plan
    source, root = sources.get_path(name), output_directory.resolve()
    require_separate_source(name, output_directory)
    if MANIFEST in output.list_owned_files(output_directory):
        earlier = json.loads((root / MANIFEST).read_bytes())["notebooks"].get(name, {})
        other = (root / earlier.get("source", source)).resolve()
        if other != source and other.exists():
            raise IomtError(
                f"{output_directory} holds the results of another notebook of this name, {other}. "
                "Rename one of them, or choose another directory with --out."
            )
    execute = partial(
        execute_notebooks, plan, metadata={**run, "source": os.path.relpath(source, root)}
    )
    with update_results(output_directory, {name}, execute) as (directory, executed):
        rendering.render_notebook(executed[name], name, directory / f"html/notebooks/{name}.html")


def require_separate_source(name: str, output_directory: Path) -> None:
    """Raise IomtError if a run into `output_directory` could replace the notebook's source."""
    source, root = sources.get_path(name).resolve(), output_directory.resolve()
    if source in {root / file for file in output.list_owned_files(output_directory)}:
        raise IomtError(
            f"{source} is a result in {output_directory}, which a run may replace. Copy it "
            "elsewhere, or choose another directory with --out."
        )


def build_published(output_directory: Path) -> None:
    """Render the published edition, without data or computation."""
    if not (files := output.list_owned_files(EDITION)):
        raise IomtError("This copy has no published edition. `iomt edition` writes one.")
    output_directory.mkdir(parents=True, exist_ok=True)
    with make_temporary_directory() as directory, lock_directory(output_directory):
        output.copy_files(files, EDITION, directory)
        _render_html(read_executed(directory), {}, directory)
        output.publish_files(directory, output_directory)


def refresh_edition(plan: Plan, run: Mapping[str, Any]) -> None:
    """Execute the planned notebooks into the published edition."""
    if outside := plan.keys() & sources.USER_NOTEBOOKS.keys():
        raise IomtError(f"{sources.get_path(min(outside))} is not a notebook of the book.")
    with _execute_book(plan, run, EDITION) as (directory, executed):
        previous = read_executed(EDITION)
        for name in plan.keys() & previous.keys():
            if lost := _list_real_datasets(previous[name]) - _list_real_datasets(executed[name]):
                raise IomtError(f"The edition's {name} ran on {min(lost)}, which this run lacked.")
        for file in filterfalse(is_edition_file, output.list_files(directory)):
            (directory / file).unlink()
        png = findings.draw_headlines(executed, "the published edition")
        (directory / HEADLINES).write_bytes(png)


def is_edition_file(file: Path) -> bool:
    """Return whether the edition keeps `file`, which is relative to an output directory."""
    # The notebooks hold the PNGs already, and saved models or tables may hold real rows.
    return file.parts[0] in ("notebooks", "results") or file.full_match("figures/**/*.pdf")


def read_executed(directory: Path) -> dict[str, Any]:
    """Read the executed notebooks of an output directory, by name."""
    # Without validation, which took place when they were written.
    return {
        _find_owner(path.relative_to(directory)): nbformat.v4.reads(path.read_text("utf-8"))
        for path in sorted(directory.glob("notebooks/**/*.ipynb"))
    }


@contextmanager
def update_results(
    target: Path, owners: Collection[str], execute: Callable[[Path], None]
) -> Iterator[tuple[Path, Executed]]:
    """Call `execute` on a new directory, and add the files of `target` that `owners` do not own.

    That directory replaces `target` if the block succeeds.
    """
    notebooks = {Path("notebooks", f"{name}.ipynb") for name in owners}
    output.require_owned(target, notebooks | {CLAIMS, MANIFEST})
    target.mkdir(parents=True, exist_ok=True)
    with make_temporary_directory() as directory:
        execute(directory)
        # Merged under the lock, so that the results of a run that ended meanwhile are kept.
        with lock_directory(target):
            owned = output.list_owned_files(target)
            kept = {file for file in owned if _find_owner(file) not in (*owners, SUMMARY)}
            output.copy_files(kept, target, directory)
            executed = read_executed(directory)
            write_csv(findings.collect_claims(_select_book(executed)), directory / CLAIMS)
            manifest = json.dumps(_make_manifest(executed, directory), indent=1)
            (directory / MANIFEST).write_text(manifest, encoding="utf-8")
            yield directory, executed
            output.publish_files(directory, target)
    caching.evict_entries()


def _execute_book(
    plan: Plan, run: Mapping[str, Any], target: Path
) -> AbstractContextManager[tuple[Path, Executed]]:
    execute = partial(
        execute_notebooks, _sort_by_duration(plan), metadata=run, on_start=rendering.import_sphinx
    )
    return update_results(target, {*plan, BOOK}, execute)


def _select_book(executed: Executed) -> Executed:
    """Leave out users' notebooks: an edited copy must not change the book's verdicts."""
    return {name: run for name, run in executed.items() if "source" not in run.metadata["iomt"]}


def _sort_by_duration(plan: Plan) -> Plan:
    """Order the notebooks longest first, by the edition's times, so that none runs alone last."""
    manifest = EDITION / MANIFEST
    runs = json.loads(manifest.read_bytes())["notebooks"] if manifest.exists() else {}
    return dict(sorted(plan.items(), key=lambda item: -runs.get(item[0], {}).get("seconds", 0)))


def _render_html(executed: Executed, edition: Executed, directory: Path) -> None:
    pages = {name: executed[name] for name in sources.list_notebooks() if name in executed}
    for name, notebook in pages.items():
        add_downloads(name, notebook, directory)
    fragments = findings.make_fragments(_select_book(executed), edition, directory)
    fragments |= paper_index.make_fragments(pages)
    rendering.render_book(executed, fragments | reference.make_fragments(), directory / "html")


def _list_real_datasets(notebook: Any) -> set[str]:
    datasets = iter_records(notebook, "data")
    return {data["name"] for data in datasets if data["coverage"] != "synthetic"}


def _find_owner(file: Path) -> str:
    """Return the name of the notebook, or other owner, of a file of an output directory."""
    top, *rest = file.parts
    if file in (CLAIMS, MANIFEST, HEADLINES):
        return SUMMARY
    is_sweep_export = len(rest) == 1 and top != "notebooks" and file.stem == SWEEP_TABLE.stem
    if top == SWEEP_DIRECTORY.name or is_sweep_export:
        return SWEEP
    if file.parent == Path("html/notebooks", sources.USER_STUDY):
        return f"{sources.USER_STUDY}/{file.stem}"
    if top == "html":
        return BOOK
    return Path(*rest).with_suffix("").as_posix() if top == "notebooks" else "/".join(rest[:-1])


def describe_run(profile: str, command: str) -> dict[str, Any]:
    """Return what the manifest records of a run, beside its parameters and data."""
    hardware = {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    }
    return {
        "profile": profile,
        "command": command,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": repository.get_commit(),
        **({"project_commit": commit} if (commit := repository.get_project_commit()) else {}),
        "code_digest": compute_code_digest(*COMPUTING),
        "versions": {"iomt": __version__, **get_library_versions()},
        "hardware": hardware,
    }


def _make_manifest(executed: Executed, directory: Path) -> dict[str, Any]:
    sweep = {
        f"{run.relative_to(directory)}/notebooks/{name}.ipynb": notebook
        for run in sorted((directory / SWEEP_DIRECTORY).glob("*"))
        for name, notebook in read_executed(run).items()
    }
    manifest = {"format": output.FORMAT, "notebooks": _describe_notebooks(executed)}
    return manifest | ({"sweep": _describe_notebooks(sweep)} if sweep else {})


def _describe_notebooks(executed: Executed) -> dict[str, Any]:
    return {
        name: {**notebook.metadata["iomt"], "data": list(iter_records(notebook, "data"))}
        for name, notebook in executed.items()
    }
