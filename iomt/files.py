"""Atomic writes, locks and temporary directories, and the hash of the package's own files."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir, mkdtemp

from iomt.errors import IomtError

PACKAGE = Path(__file__).parent
TEMPORARY_PREFIX, LOCK_FILE = ".iomt-tmp-", ".iomt-lock"


def make_private_directory(directory: Path) -> Path:
    """Create `directory` if it is missing, and let only its owner enter it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)
    return directory


@contextmanager
def lock_directory(directory: Path, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock, which the kernel releases if the process is killed."""
    with (directory / LOCK_FILE).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
        yield


@contextmanager
def make_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private directory in `parent`, or in the system's temporary directory.

    It is removed afterwards, or by the next process that uses `parent` if this one is killed.
    """
    parent = parent or Path(gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_directories(parent)
    root = Path(mkdtemp(prefix=TEMPORARY_PREFIX, dir=parent))
    try:
        with lock_directory(root):
            # Created under the lock, so that no other process takes a new directory for abandoned.
            (root / "files").mkdir()
            yield root / "files"
    finally:
        shutil.rmtree(root, ignore_errors=True)


@cache  # One scan per process, since the cache directory may hold many thousands of entries.
def remove_abandoned_directories(parent: Path) -> None:
    """Remove this user's temporary directories in `parent` whose process has ended."""
    for root in parent.glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):  # It is locked, or another process is removing it.
            if root.lstat().st_uid == os.getuid() and (root / "files").exists():
                with lock_directory(root, blocking=False):
                    shutil.rmtree(root)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A file that is replaced passes on its permissions.
    """
    with make_temporary_directory(path.parent) as directory:
        # Hidden, so that it is never read as a table of the directory around it.
        temporary_path = directory / f".partial{path.suffix}"
        yield temporary_path
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)


def require_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """Raise IomtError unless `path` is absent, empty, or a file of the `kind` to be written."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_of_kind(path))):
        raise IomtError(
            f"{path} exists and is not {kind}, so it was not replaced. Delete it, or choose "
            "another name."
        )


@cache
def compute_code_digest(*names: str, exclude: str = "") -> str:
    """Hash these subpackages or modules, without reported numbers and the file named `exclude`."""
    digest = sha256()
    for name in names:
        for path in sorted([*PACKAGE.glob(f"{name}.py"), *PACKAGE.glob(f"{name}/**/*.*")]):
            if path.parent.name not in ("__pycache__", "reported") and path.name != exclude:
                digest.update(path.read_bytes())
    return digest.hexdigest()
