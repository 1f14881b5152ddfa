"""The images that go onto a board, in Renode: from ADC readings to the pins. Run them with `make renode`."""

import os
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from arcforge_hil import Cause, DeviceReset
from firmware.detectors import (
    DEFAULTS,
    PLAIN_WIRING,
    RATE,
    THREE_CHANNELS,
    THREE_WIRED,
    WINDOW,
    any_counts,
    arc_library,
    assert_same_verdicts,
    classifier_library,
    generate,
    light_library,
    load_current,
    load_then_arc,
    three_channels,
)
from firmware.renode.machine import POWER_ON, SOFTWARE, WATCHDOG, renode

LOAD = load_current(0.2)
NO_OSCILLATOR = 'sysbus SetHookAfterPeripheralRead rcc "if offset == 0: value &= ~0x20000"'
BRANCH_TO_SELF, UNDEFINED_INSTRUCTION = 0xE7FE, 0xDE00
ENABLE_INTERRUPTS = 0xB662


@pytest.fixture(scope="session")
def nucleo(tmp_path_factory):
    wiring = {"trip_output": "pulse", "trip_pulse_ms": 30, "test_winding_pin": "PB6", "sense_pins": ["PC1"]}
    return generate(tmp_path_factory.mktemp("nucleo"), arc_library(), name="nucleo-f446re", **wiring).build()


@pytest.fixture
def boot(tmp_path):
    with ExitStack() as machines:

        def start(firmware, counts=LOAD, image="production"):
            machine = renode(tmp_path, firmware.device_json, firmware.settings.description(), image)
            return machines.enter_context(machine).feed(counts)

        yield start


def rises(machine):
    return [ms for ms, level in machine.changes("trip") if level]


def jump_to(machine, code):
    """The core may have interrupts masked, and Renode does not escalate a masked fault."""
    machine.next_reset_is(WATCHDOG)
    free = 0x20000000 + 1024 * machine.board.hardware.ram_kib - 16
    machine.do(f"sysbus WriteDoubleWord {free} {code << 16 | ENABLE_INTERRUPTS}", f"cpu PC {free}")


def assert_safe(machine, cause):
    assert machine.changes("trip")[-1][1] == 1
    status = machine.device().status()
    assert status.cause == cause
    return status


def test_an_arc_reaches_the_trip_pin_with_the_hosts_verdicts_and_is_recorded(boot, arc_firmware):
    counts = load_then_arc(load_s=0.4)
    expected = arc_firmware.host.run(counts)
    tripped_at = (np.argmax(expected.tripped) + 1) * WINDOW
    machine = boot(arc_firmware, counts).run(490)

    ((sampling_ms, _),) = machine.changes("sampling")
    (trip_ms,) = rises(machine)
    delay_ms = trip_ms - sampling_ms - 1000 * tripped_at / RATE
    print(f"first sample {sampling_ms} ms after reset; trip pin {delay_ms:.2f} ms after the window's end")
    assert sampling_ms < 10
    assert 0 < delay_ms < 5

    device = machine.device()
    np.testing.assert_array_equal([each.scores for each in device.verdicts(0)[:48]], expected.scores[:48])
    np.testing.assert_array_equal(device.trip_record()[:, 0], counts[:tripped_at])
    status = device.status()
    assert (status.causes_seen, status.self_tests_passed) == ({Cause.ARC}, 1)
    assert status.worst_delay_frames < 0.005 * RATE


@pytest.mark.parametrize("oscillator_starts", [True, False])
def test_the_clock_registers_ask_for_168_mhz(boot, arc_firmware, oscillator_starts):
    """Renode runs at one speed whatever they hold, so the frequencies are worked out here."""
    machine = boot(arc_firmware)
    if not oscillator_starts:
        machine.do(NO_OSCILLATOR)
    machine.run(40)
    pll, buses, divider = (machine.peek(address) for address in (0x40023804, 0x40023808, 0x40011008))

    source_hz = 8e6 if pll >> 22 & 1 else 16e6
    core_hz = source_hz / (pll & 63) * (pll >> 6 & 511) / (2 + 2 * (pll >> 16 & 3))
    apb1_hz, apb2_hz = (core_hz / 2 ** max((buses >> shift & 7) - 3, 0) for shift in (10, 13))
    assert (core_hz, apb1_hz, apb2_hz, source_hz == 8e6) == (168e6, 42e6, 84e6, oscillator_starts)
    assert machine.peek(0x40023C00) & 0x107 == 5  # and no prefetch
    assert apb2_hz / divider == pytest.approx(921_600, rel=0.01)


def test_the_nucleo_pulses_its_solenoid(boot, nucleo):
    machine = boot(nucleo, load_then_arc()).run(300)

    (rose, _), (fell, level) = machine.changes("trip")[-2:]
    assert (rises(machine), level) == ([rose], 0)
    assert fell - rose == pytest.approx(30, abs=0.5)
    assert machine.device().status().causes_seen == {Cause.ARC}


def test_a_test_winding_that_the_sensor_does_not_see_trips(boot, nucleo):
    machine = boot(nucleo, np.zeros(100)).do("adc WindingCounts 0").run(300)

    assert [level for _, level in machine.changes("winding")][-4:] == [1, 0, 1, 0]
    assert machine.device().status().cause == Cause.SENSOR_OPEN


def test_by_default_it_closes_after_the_self_test_and_keeps_a_trip_until_rearmed(boot, tmp_path):
    firmware = generate(tmp_path / "default", arc_library(), **DEFAULTS).build()
    machine = boot(firmware, np.zeros(100)).run(500)
    (closed_ms,) = rises(machine)
    print(f"closed after {closed_ms} ms")
    assert closed_ms > 300

    status = machine.press(True).run(250).press(False).device().status()
    assert (status.cause, status.self_tests_passed) == (Cause.TEST_BUTTON, 1)

    machine.next_reset_is(POWER_ON)
    machine.do(f"sysbus LoadBinary @{tmp_path}/noise 0x20000000", "machine Reset").press(False).run(500)
    assert (machine.device().status().cause, rises(machine)) == (Cause.TEST_BUTTON, [closed_ms])

    machine.next_reset_is(SOFTWARE).press(True).run(3020).press(False).run(500)
    assert (machine.device().status().cause, len(rises(machine))) == (Cause.NONE, 2)
    assert machine.peek(machine.flash_word) == 0xFFFFFFFF


def test_a_sagging_supply_stops_the_board_and_is_no_fault(boot, arc_firmware):
    machine = boot(arc_firmware).run(15)

    machine.next_reset_is(SOFTWARE).do("pwr WriteDoubleWord 4 4").run(1)
    assert 15 <= machine.changes("reset")[-1][0] < 15.3
    assert machine.run(1).peek(0x40023808) == 0  # It waits on the internal oscillator.

    assert machine.do("pwr WriteDoubleWord 4 0").run(100).device().status().cause == Cause.NONE


def test_a_hang_ends_in_a_watchdog_reset_and_a_trip(boot, arc_firmware):
    machine = boot(arc_firmware).run(100)
    device = machine.device()

    jump_to(machine, BRANCH_TO_SELF)
    machine.run(100)

    (reset_ms,) = [ms for ms, _ in machine.changes("reset") if ms]
    print(f"hang at 110 ms, reset at {reset_ms} ms, trip at {rises(machine)} ms")
    assert 150 < reset_ms < rises(machine)[0] < 161
    with pytest.raises(DeviceReset):
        device.status()
    assert_safe(machine, Cause.WATCHDOG)


def test_the_latch_and_the_record_outlast_a_watchdog_reset(boot, arc_firmware):
    counts = np.concatenate([load_then_arc(0.03, 0.07), load_current(1)])
    machine = boot(arc_firmware, counts).run(120)

    jump_to(machine, BRANCH_TO_SELF)

    assert assert_safe(machine.run(100), Cause.ARC).causes_seen == {Cause.ARC, Cause.WATCHDOG}
    record = machine.device().trip_record()[:, 0]
    np.testing.assert_array_equal(record, counts[: 8 * WINDOW])


def test_a_hard_fault_trips_at_once(boot, arc_firmware):
    machine = boot(arc_firmware).run(50)

    jump_to(machine, UNDEFINED_INSTRUCTION)

    assert rises(machine.run(100))[0] < 51
    assert_safe(machine, Cause.CPU_FAULT)


def test_a_flipped_weight_trips(boot, arc_firmware):
    machine = boot(arc_firmware)
    weights = next(each for each in machine.symbols() if "weights" in each.name and each["st_size"] > 100)
    address = weights["st_value"] + 40
    machine.do(f'python "b = monitor.Machine.SystemBus; b.WriteByte({address}, b.ReadByte({address}) ^ 1)"')

    assert Cause.IMAGE_CRC in machine.run(500).device().status().causes_seen
    assert machine.changes("trip")[-1][1] == 1


@pytest.mark.parametrize(
    ("fault", "cause", "within_ms"),
    [
        ("adc Overrun", Cause.OVERRUN, 10),
        ("cpu PerformanceInMips 15", Cause.OVERRUN, 500),
        ("tim2 WriteDoubleWord 0 0", Cause.SAMPLING_STOPPED, 20),
        ("sysbus WriteDoubleWord 0x20000080 0", Cause.STACK, 15),
        ("sysbus Unregister lastSram", Cause.RAM, 600),
        ("nvic WriteDoubleWord 0xD04 0x80000000", Cause.CLOCK, 1),
    ],
    ids=["ADC overrun", "slow core", "timer stops", "stack", "RAM", "clock security interrupt"],
)
def test_each_fault_trips_and_names_itself(boot, arc_firmware, fault, cause, within_ms):
    machine = boot(arc_firmware).run(50)
    assert rises(machine) == []

    machine.next_reset_is(WATCHDOG).do(fault).run(within_ms)

    assert rises(machine)
    assert_safe(machine.run(100), cause)


@pytest.mark.parametrize(("level", "cause"), [(300, Cause.INPUT_STUCK), (2047, Cause.INPUT_RAILED)])
def test_a_dead_input_trips(boot, arc_firmware, level, cause):
    assert_safe(boot(arc_firmware).run(60).feed(np.full(10, level)).run(110), cause)


def test_an_oscillator_that_does_not_start_trips(boot, arc_firmware):
    machine = boot(arc_firmware)
    machine.do(NO_OSCILLATOR)

    assert_safe(machine.run(100), Cause.CLOCK)


def test_three_channels_are_scanned_in_order(boot, classifier_firmware):
    readings = any_counts(1700 * 2, 3) // 16
    verdicts = boot(classifier_firmware, readings).run(350).device().verdicts(0)

    expected = classifier_firmware.host.run(readings * 16).scores
    np.testing.assert_array_equal([each.scores for each in verdicts], expected)


@pytest.mark.parametrize("asked", [False, True])
def test_the_hil_image_counts_cycles_and_drives_the_pin_only_if_asked(boot, arc_firmware, asked):
    counts = load_then_arc(0.01, 0.06)
    machine = boot(arc_firmware, image="hil").run(200)
    device = machine.device(drive_trip_pin=asked)

    windows = device.run(counts)

    assert_same_verdicts(windows, arc_firmware.host.run(counts))
    assert device.tick_unit == "cycles"
    assert windows.extract_ticks.min() > 100_000
    assert len(rises(machine)) == asked
    assert len(machine.changes("led")) >= 4


@pytest.fixture(scope="session", params=["nucleo-g431rb", "nucleo-g071rb"])
def small(request, tmp_path_factory):
    library = arc_library() if "g431" in request.param else light_library()
    return generate(tmp_path_factory.mktemp("small"), library, name=request.param, **DEFAULTS).build()


def test_a_small_chip_closes_trips_on_an_arc_and_keeps_that_until_rearmed(boot, small, tmp_path):
    counts = np.concatenate(
        [np.zeros(RATE // 2, np.int16), load_then_arc(0.05), np.zeros(5 * RATE, np.int16)]
    )
    expected = small.host.run(counts)
    tripped_at = (np.argmax(expected.tripped) + 1) * WINDOW
    machine = boot(small, counts).run(700)

    ((sampling_ms, _),), ((closed_ms, _), (opened_ms, _)) = (
        machine.changes("sampling"),
        machine.changes("trip")[-2:],
    )
    delay_ms = opened_ms - sampling_ms - 1000 * tripped_at / RATE
    print(f"first sample {sampling_ms} ms, closed {closed_ms} ms after reset; opened {delay_ms:.2f} ms late")
    assert sampling_ms < 10 and 100 < closed_ms < 500 and 0 < delay_ms < 5
    device = machine.device()
    np.testing.assert_array_equal([each.scores for each in device.verdicts(55)[:10]], expected.scores[55:65])
    status, record = device.status(), device.trip_record()[:, 0]
    print(status, f"stack {device.stack_used_bytes()} B")
    assert (status.causes_seen, status.self_tests_passed) == ({Cause.ARC}, 1)
    np.testing.assert_array_equal(record, counts[tripped_at - len(record) : tripped_at])

    machine.next_reset_is(POWER_ON).do(f"sysbus LoadBinary @{tmp_path}/noise 0x20000000", "machine Reset")
    assert (machine.press(False).run(400).device().status().cause, len(rises(machine))) == (Cause.ARC, 1)
    machine.next_reset_is(SOFTWARE).press(True).run(3020).press(False).run(500)
    assert (machine.device().status().cause, len(rises(machine))) == (Cause.NONE, 2)

    g0 = small.settings.description().hardware.family == "stm32g0"
    pll, buses, flash, divider = map(machine.peek, (0x4002100C, 0x40021008, 0x40022000, 0x4000440C))
    output_divider, enabled = (
        ((pll >> 29) + 1, pll >> 28 & 1) if g0 else (2 * (pll >> 25 & 3) + 2, pll >> 24 & 1)
    )
    core_hz = (
        {2: 16e6, 3: 24e6}[pll & 3] / ((pll >> 4 & 15) + 1) * (pll >> 8 & 127) / output_divider * enabled
    )
    assert (core_hz, buses, flash) == ((64e6, 0x12, 0x40702) if g0 else (170e6, 0xF, 0x40604))
    assert core_hz / divider == pytest.approx(921_600, rel=0.01)


def test_a_small_chip_has_every_fail_safe(boot, small, tmp_path):
    machine = boot(small, np.zeros(100))
    supply_is_low, (weight, *_) = (
        "pwr WriteDoubleWord 0x14 {}",
        (each["st_value"] for each in machine.symbols() if each.name == "known_samples"),
    )
    faults = [
        (lambda: machine.do("adc Overrun").run(5), Cause.OVERRUN),
        (lambda: machine.do("tim2 WriteDoubleWord 0 0").run(20), Cause.SAMPLING_STOPPED),
        (lambda: machine.do("sysbus WriteDoubleWord 0x20000080 0").run(15), Cause.STACK),
        (lambda: machine.do("nvic WriteDoubleWord 0xD04 0x80000000").run(70), Cause.CLOCK),
        (lambda: (jump_to(machine, UNDEFINED_INSTRUCTION), machine.run(70)), Cause.CPU_FAULT),
        (lambda: (jump_to(machine, BRANCH_TO_SELF), machine.run(70)), Cause.WATCHDOG),
        (
            lambda: (
                machine.next_reset_is(SOFTWARE)
                .do(supply_is_low.format(0x800))
                .run(2)
                .do(supply_is_low.format(0))
                .run(20)
            ),
            Cause.NONE,
        ),
        (lambda: machine.do("adc WindingCounts 0").run(300).do("adc WindingCounts 41"), Cause.SENSOR_OPEN),
        (lambda: machine.do(f"sysbus WriteWord {weight} 2000").run(400), None),
        (lambda: machine.do("adc CalibrationHangs true", "machine Reset").run(300), None),
    ]
    seen = []
    for inject, _ in faults:
        machine.next_reset_is(POWER_ON).do(
            f"sysbus LoadBinary @{tmp_path}/erased {machine.flash_word}", "machine Reset"
        )
        machine.press(False).run(10).next_reset_is(WATCHDOG)
        inject()
        seen.append(machine.device().status())

    assert [status.cause for status in seen[:-2]] == [cause for _, cause in faults[:-2]]
    assert Cause.IMAGE_CRC in seen[-2].causes_seen and seen[-1].windows == 0
    assert rises(machine) == []


def test_a_small_chips_hil_image_counts_cycles(boot, small):
    counts = load_then_arc(0.01, 0.02)
    device = boot(small, image="hil").run(20).device()

    windows = device.run(counts)

    assert_same_verdicts(windows, small.host.run(counts))
    print(windows.push_ticks, windows.extract_ticks)
    assert device.tick_unit == "cycles" and 5 * WINDOW < windows.push_ticks.min() < 100 * WINDOW


@pytest.mark.parametrize("name", ["nucleo-g431rb", "nucleo-g071rb"])
def test_a_small_chip_scans_three_channels_in_order(boot, tmp_path, name):
    firmware = generate(tmp_path / name, classifier_library(), name=name).build()
    readings = any_counts(1700, 3) // 16

    (verdict,) = boot(firmware, readings).run(200).device().verdicts(0)

    np.testing.assert_array_equal(verdict.scores, firmware.host.run(readings * 16).scores[0])


@pytest.mark.parametrize("name", ["olimex-h405", "nucleo-g431rb", "nucleo-g071rb"])
def test_each_family_reads_a_voltage_and_an_envelope_and_notices_the_voltage_die(boot, tmp_path, name):
    wiring = THREE_WIRED | PLAIN_WIRING
    firmware = generate(tmp_path / name, light_library(THREE_CHANNELS), name=name, **wiring).build()
    counts = three_channels(0.4)
    counts[RATE // 10 :, 1] = 0
    counts[:, 2] = np.arange(len(counts)) % 1990

    device = boot(firmware, counts).run(300).device()

    assert device.status().causes_seen == {Cause.SENSOR_OPEN}
    record = device.trip_record()
    np.testing.assert_array_equal(record, counts[: RATE // 4][-len(record) :])


@pytest.mark.skipif(not os.environ.get("RENODE_PROJECT"), reason="RENODE_PROJECT names no project")
def test_a_projects_own_image_keeps_its_time_budget(tmp_path):
    from arcforge.project import Project

    project = Project.open(Path(os.environ["RENODE_PROJECT"]))
    with renode(tmp_path, project.device_json, project.settings.board.description()) as machine:
        waves = {"current": LOAD, "voltage": three_channels(0.2)[:, 1], "auxiliary": 0 * LOAD}
        counts = np.column_stack([waves[each.kind] for each in machine.build.inputs])
        device = machine.feed(counts).run(1500).device()
        status, stack_bytes = device.status(), device.stack_used_bytes()

    delay_ms = 1000 * status.worst_delay_frames / machine.build.rate_hz
    print(
        f"first sample {machine.changes('sampling')}, worst delay {delay_ms} ms, stack {stack_bytes} B",
        status,
    )
    assert (status.cause, status.self_tests_passed) == (Cause.NONE, 1)
    assert machine.changes("sampling")[0][0] <= project.settings.trip.boot_ms
    assert delay_ms <= project.settings.trip.processing_ms
