"""Commands that are killed, are interrupted, meet each other, or cannot write."""

import errno
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from arcforge import InputError, pipeline
from arcforge.bench.exporting import export_waveforms
from arcforge.files import replacing, write_file
from arcforge.project import Project
from arcforge.project.generated import write_generated
from arcforge_codegen.compilers import run_tool, scratch_folder
from faults.test_damage import detect
from pipeline.test_commands import COMMAND

# Kills the process as it is about to put its Nth file in place.
KILLING = """
import os, signal, sys
from pathlib import Path
renames = iter(range(int(sys.argv[1])))
sys.addaudithook(
    lambda event, _: event == "os.rename" and next(renames, None) is None and os.kill(os.getpid(), 9)
)
"""


def python(script, *words, **options):
    return subprocess.run([sys.executable, "-c", script, *map(str, words)], capture_output=True, **options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def files_limited_to(size):
    """Writes beyond it fail as on a full disk, but with EFBIG."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("renames", range(4))
def test_generation_that_is_killed_at_any_write_resumes_and_keeps_an_edit(tmp_path, renames):
    old, new = {"a.c": "1", "b.c": "1", "c.c": "1", "gone.c": "1"}, {"a.c": "1", "b.c": "2", "c.c": "2"}
    for name in ("killed", "whole"):
        write_generated(tmp_path / name, old)
        (tmp_path / name / "a.c").write_text("mine")
    script = f"from arcforge.project.generated import *\nwrite_generated(Path(sys.argv[2]), {new})"
    killed = python(
        KILLING + script, renames, tmp_path / "killed", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert killed.returncode == -signal.SIGKILL and list(tmp_path.rglob(".partial-*"))
    for name in ("killed", "whole"):
        assert write_generated(tmp_path / name, new) == ["a.c"]
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_taking_the_lock_spares_the_file_that_another_command_is_writing(tmp_path):
    project = Project.create(tmp_path)
    with replacing(project.build / "reproduction/result.json") as scratch:
        scratch.write_text("whole")
        with project.locked():
            pass
    assert (project.build / "reproduction/result.json").read_text() == "whole"


def test_a_failed_write_names_the_file_and_leaves_the_old_one(tmp_path):
    write_file(tmp_path / "manifest.csv", "old")
    with pytest.raises(OSError, match=r"too large.*/manifest\.csv"), files_limited_to(10):
        write_file(tmp_path / "manifest.csv", "new" * 10)
    assert contents(tmp_path) == {Path("manifest.csv"): b"old"}


def test_a_failed_export_names_the_file(project, tmp_path):
    waveforms = [("arc", pipeline.trained_model(project).known_input)]
    with pytest.raises(OSError, match=r"too large.*/001-arc\.wav"), files_limited_to(1000):
        export_waveforms(project.device_json, waveforms, tmp_path / "out", [2048])
    assert not contents(tmp_path / "out")


def test_a_tool_that_fills_the_temporary_folder_is_no_failed_check():
    with pytest.raises(OSError, match="set TMPDIR"), scratch_folder() as folder:
        run_tool(["sh", "-c", f"echo ld: {os.strerror(errno.ENOSPC)}; exit 1"], folder)


def test_rewriting_a_users_file_keeps_its_link_and_permissions(tmp_path):
    real, link = tmp_path / "shared.toml", tmp_path / "arcforge.toml"
    real.touch(0o600)
    link.symlink_to(real.name)
    write_file(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_a_project_that_cannot_be_written_still_detects_and_otherwise_says_so(project):
    # Permissions would not stop root.
    shutil.rmtree(project.build / "host")
    (project.build / "host").touch()
    (project.build / ".lock").unlink(missing_ok=True)
    (project.build / ".lock").mkdir()
    assert detect(project)["tripped"]
    with pytest.raises(InputError, match="build: this command must write there, and cannot"):
        pipeline.build(project)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(
    "work",
    [
        "stop()",
        "ctypes.CFUNCTYPE(None)(stop)(); time.sleep(60)",
        "try: stop()\n        except BaseException: raise SystemError('as from numba')",
    ],
    ids=["plain", "in a callback from C", "made another error"],
)
def test_a_signal_to_stop_cleans_up_without_a_traceback(tmp_path, name, work):
    script = f"""
import ctypes, pathlib, signal, time
from arcforge.cli.app import app, main
from arcforge.files import replacing
signal.signal(signal.{name}, signal.SIG_DFL)
def stop():
    signal.raise_signal(signal.{name})
@app.command()
def write():
    with replacing(pathlib.Path("result")) as scratch:
        scratch.touch()
        {work}
main()
"""
    result = python(script, "write", cwd=tmp_path)
    assert (result.returncode, contents(tmp_path)) == (130, {}) and b"Traceback" not in result.stderr


def test_a_damaged_cache_of_compiled_code_is_named(tmp_path):
    (tmp_path / "command.py").write_text(
        "import numba\nfrom arcforge.cli.app import app, main\n"
        "@numba.njit(cache=True)\ndef kernel(): pass\n"
        "app.command('work')(lambda: kernel())\nmain()\n"
    )
    command = [sys.executable, tmp_path / "command.py", "work"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(command, env=environment, check=True)
    os.truncate(next(tmp_path.rglob("*.nbi")), 40)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 2 and "set NUMBA_CACHE_DIR" in result.stderr


def test_a_terminated_build_takes_its_compilers_with_it(project, tmp_path):
    """The stand-in compiler holds a pipe open for as long as it lives."""
    os.mkfifo(tmp_path / "alive")
    (compiler := tmp_path / "arm-none-eabi-gcc").write_text(f"#!/bin/sh\nexec sleep 60 >'{tmp_path}/alive'\n")
    compiler.chmod(0o755)
    (project.build / "built.json").unlink()
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    with (
        os.fdopen(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe,
        subprocess.Popen([*COMMAND, "build", project.root], env=environment) as process,
    ):
        while pipe.read() is not None and process.poll() is None:  # Empty until there is a writer.
            time.sleep(0.05)
        process.terminate()
        assert process.wait() == 130 and select.select([pipe], [], [], 30)[0]
    assert not list(tmp_path.glob("arcforge-*"))
