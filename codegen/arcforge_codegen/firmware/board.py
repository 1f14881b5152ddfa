"""A board and its wiring, as the firmware needs to know them."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from arcforge_codegen.errors import CodegenError

TripOutput = Literal["hold", "pulse", "release"]

ADC_PINS = (*(f"PA{n}" for n in range(8)), "PB0", "PB1", *(f"PC{n}" for n in range(6)))
"""The pins of ADC1, by channel number."""

_DEBUG_PINS = {"PA13": "the debug port", "PA14": "the debug port"}


def firmware_folder() -> Path:
    """The hand-written firmware: inside the package in a wheel, at the root of a checkout."""
    package = Path(__file__).parents[1]
    packaged = package / "firmware_sources"
    return packaged if packaged.is_dir() else package.parents[1] / "firmware"


@dataclass(frozen=True)
class Hardware:
    """What is soldered on: the content of `firmware/boards/<name>.toml`."""

    name: str
    mcu: str
    platformio_board: str
    flash_kib: int
    ram_kib: int
    clock_hz: int
    oscillator_hz: int
    oscillator_is_crystal: bool
    usart: int
    tx_pin: str
    rx_pin: str
    led_pin: str
    led_active_high: bool
    button_pin: str
    button_active_high: bool

    @classmethod
    def named(cls, name: str) -> "Hardware":
        files = {path.stem: path for path in sorted((firmware_folder() / "boards").glob("*.toml"))}
        if name not in files:
            raise CodegenError(f"unknown board {name!r}; choose from {', '.join(files)}")
        return cls(name=name, **tomllib.loads(files[name].read_text(encoding="utf-8")))

    @property
    def usart_clock_hz(self) -> int:
        return self.clock_hz // (2 if self.usart == 1 else 4)


@dataclass(frozen=True)
class Board:
    """Hardware and how it is wired. docs/boards.md describes each field."""

    hardware: Hardware
    sense_pins: tuple[str, ...]
    zero_count: int
    trip_pin: str
    trip_output: TripOutput
    trip_pulse_ms: int
    test_winding_pin: str | None
    self_test_period_s: int
    buffer_samples: int
    baud: int

    def __post_init__(self) -> None:
        self.check_pins(channels=1)
        for pin in self.sense_pins:
            if pin not in ADC_PINS:
                raise CodegenError(f"sense_pins: {pin!r} is no ADC input; choose from {', '.join(ADC_PINS)}")
        if self.buffer_samples.bit_count() != 1:
            raise CodegenError(f"buffer_samples: {self.buffer_samples} is not a power of two")
        actual_baud = self.hardware.usart_clock_hz / self.baud_divider
        if abs(actual_baud / self.baud - 1) > 0.02:
            raise CodegenError(f"baud: the nearest that {self.hardware.name} can make is {actual_baud:.0f}")

    @property
    def baud_divider(self) -> int:
        return min(max(round(self.hardware.usart_clock_hz / self.baud), 16), 0xFFFF)

    def check_pins(self, channels: int) -> None:
        """Refuse too few sense pins, a pin that the chip lacks, and one pin with two jobs."""
        if len(self.sense_pins) < channels:
            raise CodegenError(f"sense_pins: the detector needs {channels}, not {len(self.sense_pins)}")
        hardware = self.hardware
        jobs = _DEBUG_PINS | dict.fromkeys((hardware.tx_pin, hardware.rx_pin), "the serial port")
        wanted = [
            ("led_pin", hardware.led_pin),
            ("button_pin", hardware.button_pin),
            *(("sense_pins", pin) for pin in self.sense_pins[:channels]),
            ("trip_pin", self.trip_pin),
            *([("test_winding_pin", self.test_winding_pin)] if self.test_winding_pin else []),
        ]
        for setting, pin in wanted:
            if not re.fullmatch(r"P[ABC]([0-9]|1[0-5])", pin):
                raise CodegenError(f"{setting}: {pin!r} is not a pin from PA0 to PC15")
            if pin in jobs:
                raise CodegenError(f"{setting}: {pin} is already taken by {jobs[pin]}")
            jobs[pin] = setting
