"""The disposable cache. A key covers everything that can change a result, so no entry is stale.

`joblib.Memory` keys on one function's source alone, and its entries have no checksum.
"""

import ast
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, distributions, version
from io import BytesIO
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
import pandas as pd

from iomt.data.dataset import Dataset
from iomt.data.serialization import read_entry, verify_entry, write_entry
from iomt.files import PACKAGE, compute_code_digest, remove_abandoned_directories
from iomt.settings import get_cache_directory

# These packages are in every key. Plots, pages and commands are in none.
CORE_PACKAGES = ("data", "capture", "leakage", "generator", "methods", "evaluation", "detection")
# These are hashed by module, and only into the keys of calls that use the module.
HASHED_BY_MODULE = ("loading", "studies")
COMPUTING = (*CORE_PACKAGES, *HASHED_BY_MODULE)
LIBRARIES = (
    "catboost copulas ctgan imbalanced-learn joblib lightgbm numpy pandas rdt scikit-learn scipy "
    "sdmetrics sdv torch xgboost xgboost-cpu"
)
MAX_CACHE_BYTES = 20 * 2**30


def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed `LIBRARIES`."""
    versions = {"python": sys.version.split()[0]}
    for name in LIBRARIES.split():
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@cache
def _describe_environment() -> str:
    # Verdicts are computed from finished fits, so a changed rule refits nothing.
    return f"{get_library_versions()} {compute_code_digest(*CORE_PACKAGES, exclude='claims.py')}"


class _ModuleCollector(pickle.Pickler):
    """Traverses an object, and collects the modules of the classes and functions in it."""

    def __init__(self) -> None:
        super().__init__(BytesIO())
        self.modules: set[str] = set()

    def persistent_id(self, item: Any) -> str | None:
        if isinstance(item, type | FunctionType):
            self.modules.add(item.__module__)
            return "code"
        return "data" if isinstance(item, np.ndarray | pd.DataFrame | pd.Series) else None


@cache
def _hash_module(module: str) -> str:
    """Hash a module of `HASHED_BY_MODULE`, with those that it imports directly or indirectly."""
    prefixes = tuple(f"iomt.{name}" for name in HASHED_BY_MODULE)
    sources, pending = {}, [module]
    while pending:
        base = PACKAGE.parent.joinpath(*pending.pop().split("."))
        path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
        if path not in sources and path.is_file():
            sources[path] = path.read_bytes()
            pending += [name for name in _list_imports(sources[path]) if name.startswith(prefixes)]
    return sha256(b"".join(sources.values())).hexdigest()


def _list_imports(source: bytes) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def _get_module_version(module: str) -> str | None:
    """Return the version or hash of a module, or None if it can change without a new one."""
    package, _, submodule = module.partition(".")
    if package == "iomt":
        layer = submodule.partition(".")[0]
        if layer in HASHED_BY_MODULE:
            return _hash_module(module)
        return "core" if layer in CORE_PACKAGES else None
    if package in sys.stdlib_module_names and package != "__main__":
        return "python"
    imported = sys.modules.get(package)
    installed = "site-packages" in (getattr(imported, "__file__", None) or "")
    release = getattr(imported, "__version__", None) if installed else None
    return release and f"{release} {_hash_local_install(package)}"


@cache
def _hash_local_install(package: str) -> str:
    """Hash a package installed from a path or a repository, whose code can keep its version."""
    records = (d.read_text("RECORD") for d in distributions() if d.read_text("direct_url.json"))
    lines = (line for record in records for line in (record or "").splitlines())
    own = [line for line in lines if line.startswith((f"{package}/", f"{package}.py,"))]
    return sha256(repr(sorted(line for line in own if ".pyc," not in line)).encode()).hexdigest()


def describe_user_code() -> list[Any]:
    """Describe where modules are found, and the imported files that no installer manages."""
    # Not `isinstance`, which also accepts cffi's libraries, although they have no `__dict__` slot.
    modules = [m for m in list(sys.modules.values()) if issubclass(type(m), ModuleType)]
    # Through `object`, since reading an attribute of a lazy module would import it.
    files = {str(object.__getattribute__(m, "__dict__").get("__file__")) for m in modules}
    managed = sys.prefix, sys.base_prefix, str(PACKAGE)
    paths = [Path(file) for file in sorted(files) if not file.startswith(managed)]
    return [Path.cwd(), *sys.path, *((p, p.stat().st_mtime_ns) for p in paths if p.is_file())]


def _normalize_value(value: Any) -> Any:
    """Replace a table by hashes of its cells, since equal tables can pickle differently."""
    if isinstance(value, Dataset):
        return value.fingerprint
    if isinstance(value, pd.DataFrame):
        return list(value), str(list(value.dtypes)), pd.util.hash_pandas_object(value).to_numpy()
    return value


def list_modules(*values: Any) -> list[str]:
    """List the modules of all classes and functions that `values` refer to."""
    collector = _ModuleCollector()
    collector.dump(values)
    return sorted(collector.modules)


def list_code_versions(*values: Any) -> list[str | None]:
    """List the versions of all code that `values` refer to. None marks unversioned code."""
    return [_describe_environment(), *map(_get_module_version, list_modules(*values))]


def compute_key(*values: Any) -> str:
    """Hash `values` together with the library versions and the computing code.

    A user's code has no version, and its source does not cover the files, modules and globals
    that it reads. A key that refers to any is unique, so that the work is always redone.
    """
    normalized = [_normalize_value(value) for value in values]
    versions = list_code_versions(*normalized)
    if None in versions:
        return uuid4().hex
    # One hash per value, since a pickle also records which of its strings are one object.
    hashes = [v if type(v) in (str, int, bool) else [joblib.hash(v)] for v in normalized]
    return sha256(repr((versions, hashes)).encode()).hexdigest()


def get_entry_path(key: str) -> Path:
    """Return the file that holds the value of `key`."""
    return get_cache_directory() / "fits" / f"{key}.pickle"


def call_cached[T](function: Callable[..., T], *args: Any, **options: Any) -> T:
    """Call a function of this package or of a library, or return the cached result of the call."""
    keywords = [value for pair in sorted(options.items()) for value in pair]
    path = get_entry_path(compute_key(function, len(args), *args, *keywords))
    if not verify_entry(path):
        write_entry(path, function(*args, **options))
    return read_entry(path)


def evict_entries(keep: set[Path]) -> None:
    """Delete the oldest entries beyond `MAX_CACHE_BYTES`, except those in `keep`."""
    directory = get_cache_directory()
    remove_abandoned_directories(directory / "tables")
    paths = [*directory.glob("fits/*.pickle"), *directory.glob("tables/*.pickle")]
    with suppress(FileNotFoundError):  # Another process may be evicting too.
        entries = [(path.stat(), path) for path in paths]
        total_bytes = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total_bytes += stat.st_size
            if total_bytes > MAX_CACHE_BYTES and path not in keep:
                path.unlink()
