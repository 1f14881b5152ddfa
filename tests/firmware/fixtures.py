"""Fixtures for tests/firmware and tests/hil. Each build is made once, whichever of them asks first."""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest

from firmware.detectors import arc_library, classifier_library, generate
from firmware.simulated_board import compile_production, power_on


@cache
def _built(base, kind):
    if kind == "arc":
        return generate(base / "prüf stand $HOME [1]", arc_library(), self_test_period_s=1).build()
    return generate(base / "classifier", classifier_library(), name="nucleo-f446re").build()


@cache
def _simulated(base, kind, **board):
    firmware = _built(base, kind)
    if board:
        variant = generate(base / "-".join(map(str, board.values())), firmware.library, **board)
        shutil.copy(firmware.device_json, variant.device_json)
        firmware = variant
    compile_production(firmware)
    return firmware


@pytest.fixture(scope="session")
def arc_firmware(tmp_path_factory):
    return _built(tmp_path_factory.getbasetemp(), "arc")


@pytest.fixture(scope="session")
def classifier_firmware(tmp_path_factory):
    return _built(tmp_path_factory.getbasetemp(), "classifier")


@pytest.fixture
def start_board(tmp_path_factory):
    """Powers on a simulated production board: `start_board(counts, **board_settings)`."""
    with ExitStack() as boards:

        def start(counts, kind="arc", **board):
            firmware = _simulated(tmp_path_factory.getbasetemp(), kind, **board)
            return boards.enter_context(power_on(firmware, counts, tmp_path_factory.mktemp("board")))

        yield start
