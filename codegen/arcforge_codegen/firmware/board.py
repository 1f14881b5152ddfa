"""A board and its wiring, as the firmware needs to know them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from arcforge_codegen.description import Channel
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.firmware.chips import Processor
from arcforge_codegen.firmware.hardware import PIN, Hardware

TripOutput = Literal["hold", "pulse", "release"]

_DEBUG_PINS = {"PA13": "the debug port", "PA14": "the debug port"}
_SCARCE_RAM_KIB = 64
_LEAST_BIPOLAR_ZERO = 1024


@dataclass(frozen=True)
class Board:
    """Hardware and how it is wired. docs/settings.md describes each field."""

    name: str
    base: Hardware | Processor
    """A bare core has no images but the emulator's and the host's, and its pins mean nothing."""
    sense_pins: tuple[str, ...]
    zero_count: int
    further_zero_counts: tuple[int, ...]
    further_floor_counts: tuple[int, ...]
    trip_pin: str
    trip_output: TripOutput
    trip_pulse_ms: int
    led_pin: str
    button_pin: str
    test_winding_pin: str
    self_test_period_s: int
    buffer_samples: int
    baud: int
    alarm_pin: str = ""
    alarm_events: int = 3
    alarm_hours: int = 24

    def __post_init__(self) -> None:
        if self.buffer_samples.bit_count() != 1:
            raise CodegenError(f"buffer_samples: {self.buffer_samples} is not a power of two")
        if hardware := self.hardware:
            self._check_names(hardware, channels=1)
            inputs = hardware.chip.adc.channels
            for pin in self.sense_pins:
                if pin not in inputs:
                    raise CodegenError(
                        f"sense_pins: {pin!r} is no ADC input; choose from {', '.join(inputs)}"
                    )
            actual_baud = hardware.clock_hz / hardware.serial.clock_divider / self.baud_divider(hardware)
            if abs(actual_baud / self.baud - 1) > 0.02:
                raise CodegenError(f"baud: the nearest that {self.name} can make is {actual_baud:.0f}")

    @property
    def hardware(self) -> Hardware | None:
        return self.base if isinstance(self.base, Hardware) else None

    @property
    def processor(self) -> Processor:
        return self.base.processor if isinstance(self.base, Hardware) else self.base

    @property
    def images(self) -> tuple[str, ...]:
        return ("production", "hil", "qemu", "host") if self.hardware else ("qemu", "host")

    @property
    def has_scarce_ram(self) -> bool:
        """Then the stack and the firmware's own buffers are smaller."""
        return bool(self.hardware and self.hardware.ram_kib < _SCARCE_RAM_KIB)

    def stack_bytes(self, features: int) -> int:
        """A verdict passes through the stack, with two bytes for each feature."""
        return 2304 + 8 * math.ceil(features / 4) if self.has_scarce_ram else 8192

    def zero_counts(self, channels: Sequence[Channel]) -> list[int]:
        """What the 12-bit ADC reads at each channel's zero."""
        given = (self.zero_count, *self.further_zero_counts)[: len(channels)]
        for channel, zero in zip(channels, given, strict=False):
            if channel.bipolar and zero < _LEAST_BIPOLAR_ZERO:
                raise CodegenError(
                    f"board.further_zero_counts: {zero} leaves the bipolar channel {channel.name!r} no room "
                    f"below its zero; that must be {_LEAST_BIPOLAR_ZERO} or more"
                )
        return [*given, *(self.zero_count * channel.bipolar for channel in channels[len(given) :])]

    def floor_counts(self, channels: int) -> list[int]:
        return [0, *self.further_floor_counts, *[0] * channels][:channels]

    def baud_divider(self, hardware: Hardware) -> int:
        return min(max(round(hardware.clock_hz / hardware.serial.clock_divider / self.baud), 16), 0xFFFF)

    def _jobs(self, hardware: Hardware, channels: int) -> list[tuple[str, str]]:
        return [
            ("led_pin", self.led_pin or hardware.led_pin),
            ("button_pin", self.button_pin or hardware.button_pin),
            *(("sense_pins", pin) for pin in self.sense_pins[:channels]),
            ("trip_pin", self.trip_pin),
            *([("test_winding_pin", self.test_winding_pin)] if self.test_winding_pin else []),
            *([("alarm_pin", self.alarm_pin)] if self.alarm_pin else []),
        ]

    def _check_names(self, hardware: Hardware, channels: int) -> None:
        """Refuse too few sense pins, a name that is no pin, and one pin with two jobs."""
        if len(self.sense_pins) < channels:
            raise CodegenError(f"sense_pins: the detector needs {channels}, not {len(self.sense_pins)}")
        jobs = _DEBUG_PINS | dict.fromkeys((hardware.tx_pin, hardware.rx_pin), "the serial port")
        for setting, pin in self._jobs(hardware, channels):
            if not re.fullmatch(PIN, pin):
                raise CodegenError(f"{setting}: {pin!r} is not a pin from PA0 to PC15")
            if pin in jobs:
                raise CodegenError(f"{setting}: {pin} is already taken by {jobs[pin]}")
            jobs[pin] = setting

    def check_wiring(self, channels: int) -> None:
        """Also refuse pins that would build and then not work. Such a project still opens."""
        if not (hardware := self.hardware):
            return
        self._check_names(hardware, channels)
        pins, own = hardware.chip.pins, {"led_pin": hardware.led_pin, "button_pin": hardware.button_pin}
        used = pins.used | hardware.used_pins
        used |= {hardware.led_pin: "its own LED", hardware.button_pin: "its own button"}
        for setting, pin in self._jobs(hardware, channels):
            drives = setting in ("trip_pin", "test_winding_pin", "alarm_pin")
            if pin in hardware.missing_pins:
                problem = f"does not exist on the {hardware.mcu}"
            elif drives and pin in pins.pulled_up_in_reset:
                problem = "is pulled up in reset, which would turn its driver on"
            elif pin in used and pin != own.get(setting):
                problem = f"is taken on the {self.name} by {used[pin]}"
            elif drives and pin in pins.weak:
                problem = "is fed through the backup domain's switch, and must not source current"
            else:
                continue
            raise CodegenError(f"board.{setting}: {pin} {problem}; choose another pin")
