"""A short, seeded run of each fuzz target. `make fuzz` is the long, coverage-guided one."""

import struct
import subprocess

import pytest

from firmware.fuzzing import TARGETS, seeds
from firmware.sanitized import compile_sanitized

pytestmark = pytest.mark.xdist_group("firmware")


@pytest.mark.parametrize(("target", "count"), [("link", 2000), ("detector", 150)])
def test_the_sanitizers_find_nothing(arc_firmware, tmp_path, target, count):
    patterns, sources = TARGETS[target]
    program = compile_sanitized(
        arc_firmware.project, tmp_path / target, patterns, [*sources, "fuzz/replay.c"]
    )
    inputs = b"".join(struct.pack("=I", len(seed)) + seed for seed in seeds(target, count))

    result = subprocess.run([program], input=inputs, capture_output=True)

    assert result.returncode == 0, result.stderr.decode()
    assert int(result.stdout) == count
