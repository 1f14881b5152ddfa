"""The production application, on a simulated chip under ASan and UBSan: what trips it, and what must not."""

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from arcforge_hil import Cause, DeviceError
from arcforge_hil.protocol import Request
from firmware.detectors import RATE, WINDOW, any_counts, arc_current, load_current, load_then_arc
from firmware.simulated_board import OTHER_RESET, POWER_ON, WATCHDOG

pytestmark = pytest.mark.xdist_group("firmware")

LOAD = load_current(0.2)
SOLENOID = {"trip_output": "pulse", "trip_pulse_ms": 80, "test_winding_pin": "PB6", "self_test_period_s": 1}


def blinks(board):
    """How often the LED flashes between two of its pauses."""
    board.events.clear()
    starts = [ms for ms, lit in board.run(19_000).changes("led") if lit]
    pauses = np.flatnonzero(np.diff(starts) > 1000)
    return pauses[1] - pauses[0] if len(pauses) > 1 else len(starts) - pauses[0] - 1


def assert_safe(board, cause):
    assert board.changes("trip")[-1][1] == 1
    assert board.status().cause == cause


def trip_ms(board, counts):
    return (np.argmax(board.firmware.host.run(counts).tripped) + 1) * 1000 * WINDOW / RATE


@pytest.mark.parametrize("counts", [load_then_arc(), arc_current(0.2)], ids=["under load", "closing onto it"])
def test_an_arc_trips_on_the_window_that_the_host_says(start_board, counts):
    board = start_board(counts).run(400)

    assert board.changes("trip") == [(trip_ms(board, counts), 1)]
    assert board.changes("led")[-1][1] == 1
    assert board.status().causes_seen == {Cause.ARC}


def test_self_tests_and_queries_neither_drop_a_sample_nor_change_a_verdict(start_board):
    counts = load_current(2.5)
    board = start_board(counts).do("window_cost_us", 5000)
    verdicts = []
    with board.connect() as device:
        for _ in range(5):
            board.run(500)
            verdicts += device.verdicts(len(verdicts))
        status = device.status()

    assert (status.cause, status.self_tests_passed) == (Cause.NONE, 2)
    np.testing.assert_array_equal([each.scores for each in verdicts], board.firmware.host.run(counts).scores)


@pytest.mark.parametrize(
    "counts",
    [np.zeros(1000), np.full(1000, 30), np.tile([299, 300, 301], 300), load_current(0.2) * 50.0],
    ids=["no load", "flat with a small offset", "noise with a large offset", "clipped every half-cycle"],
)
def test_an_odd_but_working_input_is_no_fault(start_board, counts):
    assert start_board(counts).run(500).status().causes_seen <= {Cause.ARC}


@pytest.mark.parametrize(
    ("level", "cause"),
    [
        (2047, Cause.INPUT_RAILED),
        (-2048, Cause.INPUT_RAILED),
        (300, Cause.INPUT_STUCK),
        (-40, Cause.INPUT_STUCK),
    ],
)
def test_a_dead_input_trips_within_100_ms(start_board, level, cause):
    board = start_board(np.concatenate([load_current(0.101), np.full(RATE, level)])).run(201)

    assert_safe(board, cause)


@pytest.mark.parametrize(
    ("fault", "value", "cause", "within_ms"),
    [
        ("adc_overrun", 1, Cause.OVERRUN, 1),
        ("window_cost_us", 20_000, Cause.OVERRUN, 400),
        ("window_cost_us", 10_500, Cause.SELF_TEST_STARVED, 1400),
        ("sampling_stopped", 1, Cause.SAMPLING_STOPPED, 12),
        ("stack_broken", 1, Cause.STACK, 10),
        ("ram_broken", 1, Cause.RAM, 1400),
        ("scribble", 0, Cause.RAM, 1),
        ("image_damaged", 1, Cause.IMAGE_CRC, 1400),
        ("hang", 1, Cause.WATCHDOG, 51),
        ("fatal", Cause.CPU_FAULT, Cause.CPU_FAULT, 0),
        ("fatal", Cause.CLOCK, Cause.CLOCK, 0),
    ],
)
def test_each_fault_trips_and_names_itself(start_board, fault, value, cause, within_ms):
    board = start_board(LOAD).run(500)
    assert board.changes("trip") == []

    board.do(fault, value).run(within_ms)

    assert board.changes("trip")[0][0] <= 500 + within_ms
    assert_safe(board, cause)


def test_the_known_arc_finds_a_flipped_weight_without_the_crc(start_board):
    board = start_board(LOAD).run(500)
    with (board.firmware.folder / "simulated").open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        weights = next(each for each in symbols if "weights" in each.name and each["st_size"] > 100)

    # The weight of the first feature, the current's level.
    board.do("flip", weights["st_value"]).run(1400)

    assert Cause.KNOWN_ARC in board.status().causes_seen
    assert board.changes("trip")[-1][1] == 1


def test_a_board_whose_oscillator_does_not_start_trips_at_once(start_board):
    board = start_board(LOAD).do("clock_broken").do("reset", POWER_ON)

    assert board.changes("trip") == [(0, 1)]
    assert_safe(board, Cause.CLOCK)


def test_the_led_blinks_a_faults_number(start_board):
    board = start_board(LOAD).do("sampling_stopped").run(20)

    assert blinks(board) == Cause.SAMPLING_STOPPED


def test_the_latch_its_cause_and_the_waveform_outlast_resets_but_not_a_power_cycle(start_board):
    counts = np.concatenate([load_current(0.5), arc_current(0.1), load_current(2)])
    board = start_board(counts).run(700)
    tripped_at = round(trip_ms(board, counts) * RATE / 1000)

    board.do("hang").do("reset", OTHER_RESET).run(100)

    assert [reason for _, reason in board.changes("reset")] == [WATCHDOG, OTHER_RESET]
    assert_safe(board, Cause.ARC)
    with board.connect() as device:
        assert device.status().causes_seen == {Cause.ARC, Cause.WATCHDOG}
        record = device.trip_record()[:, 0]
    assert RATE / 4 < len(record) < tripped_at
    np.testing.assert_array_equal(record, counts[tripped_at - len(record) : tripped_at])

    board.do("reset", POWER_ON).run(100)
    assert board.changes("trip")[-1][1] == 0
    assert board.status().cause == Cause.NONE


def test_the_button_trips_and_only_a_new_long_press_rearms(start_board):
    board = start_board(LOAD).run(100)
    board.do("button").run(10).do("button", 0).run(500)
    assert board.changes("trip") == []

    board.do("button").run(3500)
    assert_safe(board, Cause.TEST_BUTTON)
    board.do("button", 0).run(50).do("button").run(1000).do("button", 0).run(50)
    assert_safe(board, Cause.TEST_BUTTON)

    board.do("button").run(3600)
    assert [level for _, level in board.changes("trip")] == [1, 0]
    assert board.status().cause == Cause.NONE


def test_a_solenoid_gets_one_pulse_even_if_the_main_loop_hangs(start_board):
    counts = np.concatenate([arc_current(0.1), load_current(1)])
    board = start_board(counts, **SOLENOID).run(200).do("hang").run(300)

    opened = trip_ms(board, counts)
    assert board.changes("trip") == [(opened, 1), (opened + 80, 0)]
    assert board.status().cause == Cause.ARC


def test_a_pulse_cut_short_by_resets_is_given_three_times_at_most(start_board):
    board = start_board(LOAD, **SOLENOID)
    for _ in range(6):
        board.do("fatal", Cause.CPU_FAULT)

    assert [level for _, level in board.changes("trip")] == [1, 0] * 3


def test_a_released_relay_is_closed_only_while_the_board_protects(start_board):
    counts = load_then_arc()
    board = start_board(counts, zero_count=1900, trip_output="release").run(200).do("hang").run(50)

    assert board.changes("trip") == [(0, 1), (trip_ms(board, counts), 0)]


def test_the_test_winding_tells_no_load_from_an_open_sensor(start_board):
    board = start_board(np.zeros(1000), **SOLENOID).run(500)
    assert len(board.changes("winding")) == 1
    assert board.status().cause == Cause.NONE

    board.do("sensor_open").run(1500)
    assert board.status().cause == Cause.SENSOR_OPEN


def test_the_test_winding_stays_off_while_a_load_runs(start_board):
    assert start_board(LOAD, **SOLENOID).run(1600).changes("winding") == []


def test_the_production_image_takes_no_samples_and_cannot_be_restarted(start_board):
    board = start_board(arc_current(0.2)).run(200)
    with board.connect() as device:
        with pytest.raises(DeviceError, match="needs the hil image"):
            device.run(LOAD)
        for request, payload in ((Request.RESTART, b"\0"), (Request.SAMPLES, b"\1\0\0")):
            with pytest.raises(DeviceError, match="does not accept"):
                device.link.ask(request, payload)

    assert_safe(board, Cause.ARC)


def test_a_classifier_of_three_channels_runs_on_its_adc_scaled_to_16_bits(start_board):
    readings = any_counts(1700 * 4, 3) // 16
    board = start_board(readings, kind="classifier").run(680)
    with board.connect() as device:
        verdicts, status, captured = device.verdicts(0), device.status(), device.capture(1000)

    expected = board.firmware.host.run(readings * 16)
    np.testing.assert_array_equal([each.scores for each in verdicts], expected.scores)
    np.testing.assert_array_equal(captured, readings[:1000] * 16)
    assert status.cause == Cause.NONE
