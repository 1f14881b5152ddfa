"""The files of the PlatformIO project."""

import math
import zlib

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.compilers import WARNINGS
from arcforge_codegen.description import Adc, FrontEnd
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.firmware.board import Board
from arcforge_codegen.firmware.chips import firmware_folder
from arcforge_codegen.firmware.hardware import Hardware
from arcforge_codegen.host import Verdicts
from arcforge_codegen.library import Library
from arcforge_codegen.rendering import Sources, render, render_folder

_SHORTEST_WATCHDOG_MS = 50
_LONGEST_WATCHDOG_MS = 4095
# Peak to peak. A dip to 40% of a 100 V mains has more.
_LEAST_MAINS_V = 100


def _pin_number(pin: str) -> int:
    return 16 * "ABC".index(pin[1]) + int(pin[2:])


def _sample_divider(front_end: FrontEnd, hardware: Hardware) -> int:
    rate, channels, adc = front_end.rate_hz, front_end.channels, hardware.chip.adc
    fastest = hardware.clock_hz // (adc.cycles_a_reading * (channels + 1))
    if channels > adc.longest_scan:
        raise CodegenError(
            f"the {hardware.mcu}'s ADC scans up to {adc.longest_scan} channels, not {channels}"
        )
    if not adc.slowest_hz <= rate <= fastest:
        raise CodegenError(
            f"the {hardware.mcu}'s ADC reads {channels} channels at {adc.slowest_hz} up to {fastest} Hz, "
            f"not {rate} Hz"
        )
    return round(hardware.clock_hz / hardware.chip.clock.timer_divider / rate)


def _linker_scripts(board: Board, stack_bytes: int) -> Sources:
    emulator = board.processor.core.emulator
    memories = {"emulator.ld": ("QEMU", emulator.flash, 1024, emulator.ram, 128)}
    if hardware := board.hardware:
        flash, ram = hardware.chip.flash, hardware.chip.ram
        usable_kib = hardware.flash_kib - flash.last_page_kib
        memories["firmware.ld"] = (
            f"the {hardware.mcu}",
            flash.origin,
            usable_kib,
            ram.origin,
            hardware.ram_kib,
        )
    keys = ("title", "flash", "flash_kib", "ram", "ram_kib")
    return {
        name: render("linker.ld.j2", stack_bytes=stack_bytes, **dict(zip(keys, memory, strict=True)))
        for name, memory in memories.items()
    }


def _watchdog_ms(front_end: FrontEnd) -> int:
    """Four windows: a verdict and a step of the self-test, even when the watchdog's clock runs 50% fast."""
    windows_ms = math.ceil(4000 * front_end.window_frames / front_end.rate_hz)
    return min(max(windows_ms, _SHORTEST_WATCHDOG_MS), _LONGEST_WATCHDOG_MS)


def _least_mains_swing(adc: Adc) -> int:
    """In the 12-bit ADC's counts, or 0 if the second channel is not the line voltage."""
    second = adc.channels[1:2]
    return sum(round(2048 * _LEAST_MAINS_V / each.full_scale) for each in second if each.kind == "voltage")


def _verdicts_crc(verdicts: Verdicts) -> int:
    """Over the bytes that firmware/common/verdict.h writes."""
    columns = (verdicts.features.astype("<i2"), verdicts.scores, verdicts.labels, verdicts.tripped)
    rows = [np.ascontiguousarray(column).reshape(len(column), -1).view(np.uint8) for column in columns]
    return zlib.crc32(np.hstack(rows).tobytes())


def generate_project(
    library: Library, board: Board, known_input: NDArray[np.int16], known_verdicts: Verdicts
) -> Sources:
    """A self-contained PlatformIO project.

    The self-test runs `known_input` and expects `known_verdicts`, the host's result on it.
    """
    front_end, hardware = library.detector.front_end, board.hardware
    board.check_wiring(front_end.channels)
    windows = len(known_verdicts.labels)
    if not windows or windows != len(known_input) // front_end.window_frames:
        raise CodegenError("the self-test needs a known input of one window or more, and a verdict for each")
    if library.detector.grades and not known_verdicts.tripped[-1]:
        raise CodegenError("the self-test's known arc does not trip the detector")

    # With no chip, the emulator's image still takes its start-up code from there.
    drivers = hardware.chip.folders if hardware else ("stm32",)
    generated = _linker_scripts(board, board.stack_bytes(len(front_end.feature_names))) | render_folder(
        "platformio",
        title=hardware.mcu if hardware else board.processor.core.title,
        board=board,
        core=board.processor.core,
        hardware=hardware,
        chip=hardware and hardware.chip,
        driver_folders=drivers,
        warnings=WARNINGS,
        pin_number=_pin_number,
        sense_pins=board.sense_pins[: front_end.channels],
        zero_counts=board.zero_counts(library.detector.adc.channels),
        floor_counts=board.floor_counts(front_end.channels),
        # A feeder that loses a voltage has an event to report, and no circuit to open.
        least_mains_swing=_least_mains_swing(library.detector.adc) if library.detector.grades else 0,
        sample_divider=hardware and _sample_divider(front_end, hardware),
        watchdog_ms=_watchdog_ms(front_end),
        known_windows=windows,
        known_samples=known_input[: windows * front_end.window_frames].ravel(),
        known_verdicts_crc=_verdicts_crc(known_verdicts),
    )
    folder = firmware_folder()
    written = {
        f"src/{path.relative_to(folder).as_posix()}": path.read_text(encoding="utf-8")
        for part in ("common", "production", "hil", "virtual", *drivers)
        for path in sorted((folder / part).glob("*.[ch]"))
    }
    return generated | written | {f"lib/arcforge/{path}": text for path, text in library.sources.items()}
