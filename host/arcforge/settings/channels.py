"""The tables of arcforge.toml that give an arc detector more channels than the current."""

from pydantic import field_validator

from arcforge.settings import setting
from arcforge.tables import Table
from arcforge_codegen.description import Channel

_LONGEST_NAME = 40


class _ExtraChannel(Table):
    @field_validator("name", "unit", check_fields=False)
    @classmethod
    def _fits_a_heading(cls, text: str) -> str:
        if len(text) > _LONGEST_NAME or not text.isprintable() or "+" in text:
            raise ValueError(f"should be one line of at most {_LONGEST_NAME} characters, with no +")
        return text.strip()


class Voltage(_ExtraChannel):
    enabled: bool = setting(False, "Measure the line voltage too, on the sense pin after the current's.")
    name: str = setting("voltage", "Its column in recordings. Failing that, it is their only one in volts.")
    full_scale_v: float = setting(500, "The converter spans plus and minus this voltage.", 150, 2000)
    bandwidth_hz: float = setting(10_000, "The corner of the divider's filter.", 1000, 1e6)
    noise_v: float = setting(0.3, "RMS noise at the converter, in volts of the line.", 0, 10)

    @property
    def channel(self) -> Channel:
        return Channel.voltage(self.full_scale_v, self.name)


class Auxiliary(_ExtraChannel):
    enabled: bool = setting(False, "Read a further sensor, on the next sense pin. Only recordings teach it.")
    name: str = setting("", "Its column in recordings.")
    unit: str = setting("V", "The unit of full_scale, and of recordings that state none.")
    full_scale: float = setting(3.3, "The converter spans up to this.", 1e-9, 1e9)
    bipolar: bool = setting(False, "It swings about its zero. Otherwise it only rises, as an envelope does.")

    @property
    def channel(self) -> Channel:
        return Channel(self.name, float(self.full_scale), self.unit, "auxiliary", self.bipolar)
