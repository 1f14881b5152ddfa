"""A real Dask scheduler and workers on loopback, each in a folder of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import arcforge
from arcforge import InputError, parallel, pipeline, store
from arcforge.datasets import shards
from arcforge.datasets.features import captures_of, featurise
from arcforge.datasets.simulated import BranchCircuits, FeederEvents
from arcforge.datasets.variations import noise_levels, recorders
from arcforge.parallel import parallel_map
from arcforge.project import Project
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.record import RecordFrontEnd
from arcforge_codegen.host import HostFrontEnd
from front_end.errors import CHAIN, FRONT_END

remote = pytest.importorskip("arcforge.remote", reason="needs the dask extra")
pytestmark = pytest.mark.xdist_group("cluster")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask(folder, *arguments, **environment):
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def await_log(folder, words):
    deadline = time.monotonic() + 120
    while words not in (log := (folder / "log").read_text()):
        assert time.monotonic() < deadline, log
        time.sleep(0.1)


@contextmanager
def scheduler(folder):
    with dask(folder, "scheduler", "--port", "0", "--scheduler-file", "address.json") as process:
        await_log(folder, "Registering Worker plugin")
        yield json.loads((folder / "address.json").read_text())["address"], process


@contextmanager
def worker(folder, address, **environment):
    with dask(folder, "worker", address, "--no-nanny", "--nthreads", "1", **environment) as process:
        await_log(folder, "Registered to")
        yield process


def test_two_workers_give_the_same_bits_although_one_is_killed(project_copy, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_CAPTURES", 20)
    # The projects' paths are relative, so a worker that tried them would find nothing.
    monkeypatch.chdir(tmp_path)
    project = Project.open(project_copy.root.name)

    def results(name):
        circuits = shards.simulate_shards(BranchCircuits(CHAIN, True), 200, Path(name), workers=1)
        events = FeederEvents(3840, range(500, 1780), Adc.of_current(12, 2000.0), 0)
        streams = shards.simulate_shards(events, 6, Path(name, "feeder"), workers=1)
        records = RecordFrontEnd(10_000, 60, 1000, 12, ((0,),), with_modes=False)
        triggered = HostFrontEnd(replace(records, row="vmd", frames_before_trigger=334))
        in_memory = events.empty.of(list(captures_of(streams))).one_by_one()
        return (
            [path.read_bytes() for path in (*circuits, *streams)],
            featurise(streams, triggered, 1, partial(noise_levels, 0)).features.tobytes(),
            featurise(in_memory, HostFrontEnd(records), 1, partial(recorders, 3, 50, 0)).features.tobytes(),
            featurise(circuits, HostFrontEnd(FRONT_END), workers=1).features.tobytes(),
            pipeline.verify(project, trials=1, soak_hours=0.01, workers=1),
        )

    expected, write_file = results("here"), store.write_file
    with ExitStack() as stack:
        address, _ = stack.enter_context(scheduler(tmp_path / "scheduler"))
        workers = [stack.enter_context(worker(tmp_path / name, address)) for name in "ab"]
        stack.enter_context(arcforge.cluster(address))
        pids = set(parallel_map(lambda _: time.sleep(0.05) or os.getpid(), range(8), ""))
        assert pids == {process.pid for process in workers}

        def kill_and_write(path, content):
            workers[0].kill()
            write_file(path, content)

        monkeypatch.setattr(store, "write_file", kill_and_write)
        assert results("there") == expected
        assert workers[0].wait() == -signal.SIGKILL
        assert not [path for name in "ab" for path in Path(name).iterdir() if path.name != "log"]

        # The segments of a soak of 100,000 hours.
        loaded = []
        endless = parallel_map(abs, range(36_000_000), "", load=lambda n: loaded.append(n) or n)
        assert [next(endless) for _ in range(3)] == [0, 1, 2] and len(loaded) < 2000
        with pytest.raises(ZeroDivisionError):
            list(parallel_map(lambda n: 1 / n, [1, 0], ""))
        with pytest.raises(InputError, match="cannot reach the target qemu"):
            pipeline.verify(project, "qemu")
        signals = np.random.default_rng(0).normal(size=(2, 64))
        modes = arcforge.vmd(signals).modes
    np.testing.assert_array_equal(modes, arcforge.vmd(signals).modes)


def test_a_cluster_that_cannot_do_the_work_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_WORKER_S", 0)
    monkeypatch.setattr(remote, "_CONNECT_S", 2)
    (older := tmp_path / "site" / "arcforge-0.0.1.dist-info").mkdir(parents=True)
    (older / "METADATA").write_text("Name: arcforge\nVersion: 0.0.1\n")
    with scheduler(tmp_path / "scheduler") as (address, process):
        with pytest.raises(InputError, match="has no workers"), arcforge.cluster(address):
            pass
        with (
            worker(tmp_path / "a", address, PYTHONPATH=str(older.parent)),
            pytest.raises(InputError, match=r"has arcforge 0\.0\.1, but"),
            arcforge.cluster(address),
        ):
            pass
        with (
            worker(tmp_path / "b", address, CC="no-such-cc"),
            pytest.raises(InputError, match="no C compiler: no-such-cc"),
            arcforge.cluster(address),
        ):
            pass
        with (
            worker(tmp_path / "c", address),
            arcforge.cluster(address),
            pytest.raises(InputError, match="scheduler was lost"),
        ):
            for _ in parallel_map(time.sleep, [0.1] * 50, ""):
                process.kill()


def test_a_silent_port_a_bad_address_and_a_missing_extra_are_named(monkeypatch):
    monkeypatch.setattr(remote, "_CONNECT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
            arcforge.cluster(address).__enter__()
        for bad in ("", "127.0.0.1", f"http://{address}", "tcp://127.0.0.1:99999", "tcp://[::1"):
            with pytest.raises(InputError, match="should look like tcp://HOST:8786"):
                arcforge.cluster(bad).__enter__()
        monkeypatch.setattr(parallel, "find_spec", lambda name: None)
        with pytest.raises(InputError, match=r"arcforge\[dask\]"):
            arcforge.cluster(address).__enter__()
