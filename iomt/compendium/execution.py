"""Execute notebooks with papermill, in kernels of this interpreter."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError
from pydantic_core import to_jsonable_python
from tqdm import tqdm

from iomt.compendium import markup, sources
from iomt.errors import IomtError
from iomt.files import make_private_directory, make_temporary_directory
from iomt.settings import get_cache_directory, get_n_jobs, make_thread_limits

type Plan = Mapping[str, Mapping[str, Any]]  # Parameter values by notebook name.
type Executed = Mapping[str, Any]  # Executed notebooks by name.

KERNEL = "iomt-this-interpreter"
# Imports and figures use one core, so a second notebook uses the cores between fits.
MAX_CONCURRENT_NOTEBOOKS = 2
# As in Jupyter, a notebook can import the modules beside it.
EXTEND_PATH = "import os, sys; sys.path.append(os.path.dirname(os.environ['IOMT_NOTEBOOK']))"


class Run(NamedTuple):
    """One execution of a notebook into `directory`. `label` names it in the terminal."""

    name: str
    values: Mapping[str, Any]
    directory: Path
    label: str


def iter_records(notebook: Any, kind: str) -> Iterator[Any]:
    """Yield the metadata that a `Page` attached to outputs, such as ``data`` or ``claims``."""
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if kind in (records := output.get("metadata", {}).get("iomt", {})):
                yield records[kind]


def execute_notebooks(
    plan: Plan,
    directory: Path,
    metadata: Mapping[str, Any],
    on_start: Callable[[], object] = lambda: None,
) -> None:
    """Execute each notebook of `plan` into `directory`, with `execute_runs`."""
    runs = [Run(name, values, directory, name) for name, values in plan.items()]
    execute_runs(runs, metadata, on_start)


def execute_runs(
    runs: Sequence[Run], metadata: Mapping[str, Any], on_start: Callable[[], object] = lambda: None
) -> None:
    """Start `runs` in order, and store `metadata` in each notebook.

    `on_start` is called while the first notebooks run.
    """
    worker_count = min(MAX_CONCURRENT_NOTEBOOKS, get_n_jobs(), len(runs))
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with make_temporary_directory() as jupyter_path, ThreadPoolExecutor(worker_count) as pool:
        os.environ["JUPYTER_PATH"] = str(jupyter_path)
        # The kernel named python3 may belong to another environment.
        kernels = {f"{KERNEL}-{index}": run for index, run in enumerate(runs)}
        for kernel, run in kernels.items():
            _write_kernel(jupyter_path / "kernels" / kernel, run, get_n_jobs() // worker_count)
        futures = [pool.submit(_execute_run, *item, metadata) for item in kernels.items()]
        try:
            on_start()
            for future in as_completed(futures):
                tqdm.write(future.result())
        finally:
            pool.shutdown(cancel_futures=True)


def _write_kernel(directory: Path, run: Run, core_count: int) -> None:
    paths = {"IOMT_EXPORT": run.directory.absolute(), "IOMT_NOTEBOOK": sources.get_path(run.name)}
    # Jupyter expands $NAME in these values.
    environment = {name: str(path).replace("$", "$$") for name, path in paths.items()}
    options = ["--log-level=CRITICAL", f"--IPKernelApp.exec_lines={EXTEND_PATH}"]
    write_kernel_spec(directory, {"env": environment | make_thread_limits(core_count)}, options)


def _execute_run(kernel: str, run: Run, metadata: Mapping[str, Any]) -> str:
    """Execute one notebook, and return its line for the terminal."""
    target = run.directory / "notebooks" / f"{run.name}.ipynb"
    target.parent.mkdir(parents=True, exist_ok=True)
    source = nbformat.read(sources.get_path(run.name), as_version=4)
    # A copy of an executed notebook holds the values of that run.
    source.cells = [
        cell for cell in source.cells if "injected-parameters" not in cell.metadata.get("tags", ())
    ]
    source.metadata["kernelspec"] = {"display_name": "Python 3", "language": "python", "name": ""}
    defaults = {key: value.default for key, value in sources.read_parameters(run.name).items()}
    start = perf_counter()
    try:
        notebook = papermill.execute_notebook(
            source,
            target,
            to_jsonable_python(dict(run.values)),
            kernel_name=kernel,
            progress_bar=sys.stderr.isatty() and {"desc": run.label, "leave": False},
            request_save_on_cell_execute=False,
        )
    except papermill.PapermillExecutionError as error:
        raise IomtError(_describe_failure(run, error, target)) from None
    except DeadKernelError:
        raise IomtError(
            f"{run.label}: the kernel died. If memory ran out, lower max_rows."
        ) from None
    seconds = round(perf_counter() - start, 1)
    del notebook.metadata["papermill"]  # It holds this machine's paths.
    notebook.metadata["iomt"] = {
        "parameters": to_jsonable_python(defaults | dict(run.values)),
        "seconds": seconds,
        **metadata,
    }
    notebook.metadata["kernelspec"]["name"] = "python3"
    nbformat.write(notebook, target)
    datasets = markup.format_datasets(iter_records(notebook, "data"))
    return f"{run.label}: {seconds:.0f} s on {datasets}"


def _describe_failure(run: Run, error: papermill.PapermillExecutionError, notebook: Path) -> str:
    if error.ename == IomtError.__name__:
        return f"{run.label}: {error.evalue}"
    copy = make_private_directory(get_cache_directory() / "failed") / f"{run.name}.ipynb"
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(notebook.read_bytes())
    return (
        f"{run.label} failed in cell {error.exec_count} with {error.ename}: {error.evalue}\n"
        f"The partly executed notebook, with the traceback: {copy}"
    )
