"""`device.json`: what the generator tells the bench about a build."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arcforge_hil.errors import DeviceError

_VERSION = 1


@dataclass(frozen=True)
class Input:
    """One of the ADC's channels."""

    name: str
    full_scale: float
    unit: str = ""
    kind: str = "auxiliary"
    """Or current, or voltage."""
    bipolar: bool = True


def _inputs(adc: dict[str, Any]) -> tuple[Input, ...]:
    # The first release stored full scales alone.
    unnamed = [{"name": f"CH{n}", "full_scale": each} for n, each in enumerate(adc.get("full_scale", ()), 1)]
    known = Input.__dataclass_fields__.keys()
    return tuple(Input(**{key: each[key] for key in known & each}) for each in unnamed or adc["channels"])


@dataclass(frozen=True)
class Build:
    model_hash: str
    board: str
    clock_hz: int
    baud: int
    rate_hz: int
    channels: int
    window_frames: int
    adc_bits: int
    inputs: tuple[Input, ...]
    features: tuple[str, ...]
    classes: tuple[str, ...]
    trips: bool
    images: dict[str, Path]
    image_checksums: dict[str, int]
    library: dict[str, int]
    """`flash_bytes`, `ram_bytes` and `stack_bytes` of the library alone."""
    # The first release had one family, and stored none of these.
    qemu_machine: Sequence[str] = ("-M", "netduinoplus2", "-icount", "shift=0")
    qemu_has_usart: bool = True
    openocd_target: str = "stm32f4x"
    reports_events: bool = False

    @classmethod
    def read(cls, device_json: Path) -> "Build":
        try:
            fields = json.loads(device_json.read_text(encoding="utf-8"))
            if fields["version"] != _VERSION:
                raise ValueError(f"version {fields['version']}, not {_VERSION}")
            if fields.pop("checksum") != zlib.crc32(json.dumps(fields).encode()):
                raise ValueError("it has changed since the build")
            del fields["version"]
            adc = fields.pop("adc")
            fields |= {
                "features": tuple(fields["features"]),
                "classes": tuple(fields["classes"]),
                "images": {name: device_json.parent / path for name, path in fields["images"].items()},
            }
            return cls(adc_bits=adc["bits"], inputs=_inputs(adc), **fields)
        except FileNotFoundError:
            raise DeviceError(f"{device_json} is missing; run `arcforge build`") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DeviceError(f"{device_json} cannot be read ({error}); run `arcforge build`") from None

    @property
    def full_scale(self) -> tuple[float, ...]:
        return tuple(each.full_scale for each in self.inputs)

    @property
    def units_per_count(self) -> NDArray[np.float64]:
        """Amperes or volts, by channel."""
        return np.array(self.full_scale) / 2 ** (self.adc_bits - 1)

    def counts(
        self, amperes: ArrayLike | None, volts: ArrayLike | None = None, auxiliary: ArrayLike | None = None
    ) -> NDArray[np.int16]:
        """What the ADC makes of these, saturating. Each is `(frames,)`, or has a column for each channel."""
        parts = [np.asarray(part, float) for part in (amperes, volts, auxiliary) if part is not None]
        names = ", ".join(each.name for each in self.inputs)
        if not parts or any(part.ndim not in (1, 2) or len(part) != len(parts[0]) for part in parts):
            raise ValueError(f"expected equally long arrays for {names}, not {[p.shape for p in parts]}")
        values = np.column_stack(parts)
        has_voltage = any(each.kind == "voltage" for each in self.inputs)
        if values.shape[1] != self.channels or (self.trips and has_voltage != (volts is not None)):
            raise ValueError(f"the detector reads {names}; give those and no others")
        if not np.isfinite(values).all():
            raise ValueError("a value is NaN or infinite")
        rail = 2 ** (self.adc_bits - 1)
        lowest = [-rail * each.bipolar for each in self.inputs]
        return np.asarray(np.rint(values / self.units_per_count).clip(lowest, rail - 1), np.int16)

    def image(self, name: str) -> Path:
        if name not in self.images:
            raise DeviceError(
                f"{self.board} is only a core, so it has no {name} image; put the library into your own "
                "firmware, or set board.name to a board"
            )
        path = self.images[name]
        if not path.is_file():
            raise DeviceError(f"{path} is missing; run `arcforge build`")
        if zlib.crc32(path.read_bytes()) != self.image_checksums[name]:
            raise DeviceError(f"{path} has changed since the build; run `arcforge build`")
        return path.resolve()
