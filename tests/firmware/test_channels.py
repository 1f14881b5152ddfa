"""The production application with a voltage and a unipolar channel beside the current."""

from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest

from arcforge.bench import capturing
from arcforge.recordings import read_manifests
from arcforge.settings.board import BoardSettings
from arcforge_codegen.errors import CodegenError
from arcforge_hil import Build, Cause, DeviceError
from firmware.detectors import RATE, THREE_CHANNELS, THREE_WIRED, generate, light_library, three_channels
from firmware.simulated_board import compile_production, power_on
from firmware.test_build import assert_cppcheck_finds_nothing

pytestmark = pytest.mark.xdist_group("firmware")


@pytest.fixture(scope="module")
def firmware(arc_firmware, tmp_path_factory):
    library = light_library(THREE_CHANNELS)
    made = generate(tmp_path_factory.mktemp("three"), library, **THREE_WIRED)
    described = {"model_hash": library.model_hash, "channels": 3, "adc": asdict(library.detector.adc)}
    arc_firmware.describe(made.device_json, **described)
    compile_production(made)
    return made


@pytest.fixture
def board_with(firmware, tmp_path):
    return lambda counts: power_on(firmware, counts, tmp_path)


def test_each_channel_has_its_own_zero_even_after_the_sample_count_wraps(board_with):
    counts = three_channels(0.02)
    counts[:, 2] = np.linspace(0, 1990, len(counts))
    with board_with(counts) as board, board.connect() as device:
        first = device.capture(len(counts))
        board.run(200)
        status, later = device.status(), device.capture(len(counts))

    np.testing.assert_array_equal(first, counts)
    np.testing.assert_array_equal(later, np.roll(counts, -np.flatnonzero(counts[:, 2] == later[0, 2])[0], 0))
    assert status.cause == Cause.NONE and status.samples < 30_000


def with_fault(seconds, **levels):
    counts = three_channels(seconds + 0.3)
    for name, level in levels.items():
        counts[RATE // 10 : round((0.1 + seconds) * RATE), ["current", "voltage", "hf"].index(name)] = level
    return counts


@pytest.mark.parametrize(
    ("seconds", "levels", "cause"),
    [
        (0.16, {"voltage": 0}, Cause.SENSOR_OPEN),
        (0.1, {"voltage": 0}, Cause.NONE),
        (5, {"voltage": 0, "current": 0}, Cause.NONE),
        (10.1, {"voltage": 0, "current": 0}, Cause.SENSOR_OPEN),
        (0.06, {"voltage": -2048}, Cause.INPUT_RAILED),
        (0.06, {"voltage": 500}, Cause.INPUT_STUCK),
        (4, {"hf": 0}, Cause.NONE),
        (4, {"hf": 900}, Cause.NONE),
        (2, {"hf": 2047}, Cause.NONE),
        (3.1, {"hf": 2047}, Cause.INPUT_RAILED),
        (0.06, {"hf": -30}, Cause.INPUT_RAILED),
    ],
    ids=[
        "no voltage under load",
        "a dip",
        "an interruption",
        "no voltage for good",
        "voltage unplugged",
        "voltage stuck",
        "a quiet envelope",
        "a steady envelope",
        "a saturated envelope",
        "an envelope unplugged",
        "an envelope below its floor",
    ],
)
def test_each_channel_is_supervised_by_its_kind(board_with, seconds, levels, cause):
    with board_with(with_fault(seconds, **levels)) as board:
        assert board.run(1000 * seconds + 250).status().cause == cause


@pytest.mark.parametrize(("peak", "cause"), [(1, Cause.TEST_BUTTON), (0, Cause.SENSOR_OPEN)])
def test_the_button_proves_the_voltage_too(board_with, peak, cause):
    with board_with(three_channels(0.02) * [0, peak, 1]) as board:
        assert board.run(600).do("button").run(600).status().cause == cause


def test_a_capture_reads_back_as_the_projects_channels(board_with, tmp_path):
    counts, row = three_channels(0.02), capturing.Row(tmp_path / "manifest.csv", "normal", "heater")
    with board_with(counts) as board, board.connect() as device:
        capturing.capture(device, tmp_path / "run.csv", 0.02, row)

    (entry,) = read_manifests(row.manifest)
    expected = counts / 2048 * [100, 500, 3.3]
    np.testing.assert_allclose(entry.load_sensors(THREE_CHANNELS).samples, expected)
    np.testing.assert_allclose(entry.load_sensors(THREE_CHANNELS[:1]).samples, expected[:, :1])


def test_a_capture_that_outruns_the_port_names_the_baud_that_it_needs(firmware, tmp_path):
    def fall_behind(frames):
        error = DeviceError("it does not hold those samples")
        error.partial = np.tile(np.int16([[-2048] * 3, [2047] * 3]), (RATE // 20, 1))
        raise error

    device = SimpleNamespace(build=Build.read(firmware.device_json), capture=fall_behind)
    # Three times the 87 kB a second that test_device.py counts on the wire for one such channel.
    with pytest.raises(DeviceError, match=r"takes 2,6\d\d,\d+ baud, and the port has 921,600"):
        capturing.capture(device, tmp_path / "run.csv", 1)


def test_the_bench_takes_amperes_and_volts(firmware):
    build = Build.read(firmware.device_json)

    counts = build.counts([50, -1000], [-250, 1000], [1.65, -1])

    np.testing.assert_array_equal(
        counts, np.array([[1024, -1024, 1024], [-2048, 2047, 0]], np.int16), strict=True
    )
    for wrong in (([1], [1]), ([1], None, [[1, 1]]), ([1], [1, 2], [1]), ([np.nan], [1], [1])):
        with pytest.raises(ValueError, match=r"current, voltage, hf|NaN"):
            build.counts(*wrong)


def test_cppcheck_finds_nothing_with_three_channels(firmware):
    assert_cppcheck_finds_nothing(firmware, "src/production/input_check.c", "src/production/protection.c")


def test_zeros_default_by_kind_and_must_leave_room():
    assert BoardSettings(zero_count=2000).description().zero_counts(THREE_CHANNELS) == [2000, 2000, 0]
    with pytest.raises(CodegenError, match="leaves the bipolar channel 'voltage' no room"):
        BoardSettings(further_zero_counts=[0]).description().zero_counts(THREE_CHANNELS)
