import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import pandas as pd
import pytest
from distributed import Client
from sklearn.dummy import DummyClassifier
from tables import blobs

from iomt.errors import IomtError
from iomt.evaluation import cache, cluster
from iomt.evaluation.grid import run_grid
from iomt.files import PACKAGE
from iomt.settings import get_cache_directory

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
TIMEOUT_SECONDS = 180
GRID = {"models": ["lda", "decision-tree"], "balancing": ["none", "smote"]}


@contextmanager
def start_dask(*arguments, import_paths=()):
    path = os.pathsep.join(map(str, [*import_paths, PACKAGE.parent]))
    command = [sys.executable, "-P", "-m", "dask", *map(str, arguments), *LOOPBACK]
    environment = {**os.environ, "PYTHONPATH": path}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def deadline():
    """Bound every wait of a test, including those inside `run_grid`."""

    def fail(*_):
        pytest.fail(f"Timed out after {TIMEOUT_SECONDS} seconds.")

    previous_handler = signal.signal(signal.SIGALRM, fail)
    signal.alarm(TIMEOUT_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous_handler)


@pytest.fixture
def scheduler(deadline, tmp_path, monkeypatch):
    file = tmp_path / "scheduler.json"
    with start_dask("scheduler", "--port", 0, "--scheduler-file", file) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            assert process.poll() is None, "The scheduler exited during start-up."
            time.sleep(0.1)
        process.address = json.loads(file.read_text())["address"]
        monkeypatch.setenv("IOMT_SCHEDULER", process.address)
        yield process


def start_worker(scheduler, import_paths=()):
    return start_dask(
        "worker", scheduler.address, "--nthreads", 1, "--no-nanny", import_paths=import_paths
    )


def wait_for_workers(scheduler, count):
    with Client(scheduler.address, set_as_default=False, timeout=TIMEOUT_SECONDS) as client:
        client.wait_for_workers(count, timeout=TIMEOUT_SECONDS)


def compute_scores(**grid):
    table = run_grid(blobs(), **grid).table
    return table.drop(columns=table.filter(like="seconds").columns)


@pytest.mark.extended
@pytest.mark.slow
def test_a_cluster_gives_the_local_table_even_if_a_worker_is_killed(
    scheduler, tmp_path, monkeypatch
):
    class CrashOnceClassifier(DummyClassifier):
        def fit(self, X, y):
            if not (tmp_path / "died").exists():
                (tmp_path / "died").write_text(str(os.getpid()))
                os.kill(os.getpid(), 9)
            return super().fit(X, y)

    with start_worker(scheduler) as first, start_worker(scheduler):
        wait_for_workers(scheduler, 2)
        uninterrupted = compute_scores(**GRID)

        def kill_worker_halfway(done, total):
            if done == total // 2:
                first.kill()

        interrupted = compute_scores(**GRID, seed=1, progress=kill_worker_halfway)
        assert first.wait(TIMEOUT_SECONDS) == -9
        # A worker dies inside a fit, and the other one finishes the grid.
        with start_worker(scheduler):
            assert len(compute_scores(models={"dies": CrashOnceClassifier()})) == 5
        assert int((tmp_path / "died").read_text()) not in (os.getpid(), first.pid)
    monkeypatch.delenv("IOMT_SCHEDULER")
    monkeypatch.setenv("IOMT_CACHE", str(tmp_path / "local"))
    pd.testing.assert_frame_equal(uninterrupted, compute_scores(**GRID), check_exact=True)
    pd.testing.assert_frame_equal(interrupted, compute_scores(**GRID, seed=1), check_exact=True)


def test_a_worker_with_other_library_versions_stores_nothing(scheduler, tmp_path, monkeypatch):
    (metadata_directory := tmp_path / "lightgbm-99.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Name: lightgbm\nVersion: 99\n")
    late_worker = start_worker(scheduler, import_paths=[tmp_path])
    # It joins only after the first check, when the run says that it is waiting.
    monkeypatch.setattr(cluster, "print", lambda *_, **__: late_worker.__enter__(), raising=False)
    try:
        with pytest.raises(IomtError, match=r"^A worker has other code .* lightgbm 99"):
            run_grid(blobs(), models=["lda"])
        assert len(list(get_cache_directory().glob("fits/*"))) == 1  # the dataset, which we wrote
        with pytest.raises(IomtError, match=r"^The worker at tcp://127.0.0.1.* lightgbm 99"):
            run_grid(blobs(), models=["lda"])
    finally:
        late_worker.__exit__(None, None, None)


def test_a_stopped_scheduler_raises_iomt_error(scheduler):
    with start_worker(scheduler):
        wait_for_workers(scheduler, 1)
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(IomtError, match="The cluster lost a step"),
        ):
            run_grid(blobs(), **GRID, progress=lambda *_: scheduler.kill())


def test_an_unreachable_scheduler_raises_iomt_error(deadline, monkeypatch):
    with (
        socket.socket() as unconnected,
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
    ):
        unconnected.bind(("127.0.0.1", 0))
        monkeypatch.setenv("IOMT_SCHEDULER", f"127.0.0.1:{unconnected.getsockname()[1]}")
        with pytest.raises(IomtError, match=r"No Dask scheduler answers at 127\.0\.0\.1"):
            run_grid(blobs(), models=["lda"])


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.setenv("IOMT_SCHEDULER", "never used")
    with pytest.raises(IomtError, match="extra `cluster`"):
        run_grid(blobs(), models=["lda"])


def test_a_worker_needs_access_to_the_cache(tmp_path):
    cluster.check_worker([Path(__file__)], cache.list_code_versions())
    with pytest.raises(IomtError, match="Set IOMT_CACHE to a directory that all machines share"):
        cluster.check_worker([tmp_path / "absent"], cache.list_code_versions())
