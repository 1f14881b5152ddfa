"""The `[board]` table of arcforge.toml."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

if TYPE_CHECKING:
    from arcforge_codegen.firmware import Board

DEFAULT_BOARD = "olimex-h405"

_Reading = Annotated[int, Field(ge=0, le=3072)]


class BoardSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(
        default=DEFAULT_BOARD,
        description="A board such as nucleo-g431rb, your own FILE.toml, or a core as in cortex-m33@110MHz.",
    )
    sense_pins: tuple[str, ...] = Field(
        default=("PA1", "PA4", "PB0", "PC1", "PC0", "PC2", "PC3", "PB1"),
        description="ADC inputs, in channel order. Those beyond the detector's channels stay free.",
    )
    zero_count: int = Field(
        default=2048, ge=1024, le=3072, description="What the 12-bit ADC reads when no current flows."
    )
    further_zero_counts: tuple[_Reading, ...] = Field(
        default=(),
        description="The same for the channels after the first. By default zero_count, or 0 if unipolar.",
    )
    further_floor_counts: tuple[_Reading, ...] = Field(
        default=(), description="For the channels after the first: a sensor that stays below this is dead."
    )
    trip_pin: str = Field(default="PB5", description="High turns the driver on. Fit a pull-down resistor.")
    trip_output: Literal["hold", "pulse", "release"] = Field(
        default="release",
        description="On a trip: release (high until then), hold (high from then on), pulse (a solenoid).",
    )
    trip_pulse_ms: int = Field(default=50, ge=5, le=1000, description="The length of a pulse.")
    led_pin: str = Field(default="", description="An LED that lights when high. Empty for the board's own.")
    button_pin: str = Field(default="", description="A test button to ground. Empty for the board's own.")
    test_winding_pin: str = Field(
        default="PB6", description="Drives the test winding that proves the sensor. Empty if there is none."
    )
    self_test_period_s: int = Field(
        default=60, ge=1, le=86_400, description="From the end of one self-test to the start of the next."
    )
    buffer_samples: int = Field(
        default=8192, ge=1024, le=32_768, description="The ADC's DMA buffer: a power of two."
    )
    baud: int = Field(default=921_600, ge=115_200, description="The serial port's speed.")

    _description: "Board" = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _on_its_board(
        cls, values: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """A board's file has defaults of its own. The context is the project's folder."""
        from arcforge_codegen.firmware import Board
        from arcforge_codegen.firmware.hardware import find_hardware

        if not isinstance(values, dict):
            return validate(values)
        base = find_hardware(str(values.get("name", DEFAULT_BOARD)), info.context or Path())
        settings = validate(getattr(base, "defaults", {}) | values)
        settings._description = Board(base=base, **settings.model_dump())
        return settings

    def description(self) -> "Board":
        return self._description
