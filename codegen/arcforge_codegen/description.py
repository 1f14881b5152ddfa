"""What the generator is told about a detector, apart from its network."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.rendering import Sources


@dataclass(frozen=True)
class Channel:
    """One input, from a recording's column to the ADC. The board gives it a pin and a zero, in this order."""

    name: str
    full_scale: float
    """The ADC spans plus and minus this, or from zero up to it."""
    unit: str = ""
    """Empty where it is whatever the recordings are in."""
    kind: Literal["current", "voltage", "auxiliary"] = "auxiliary"
    """Nothing is assumed of what an auxiliary channel measures."""
    bipolar: bool = True
    healthy_low: float = 0.0
    healthy_high: float = 0.0
    healthy_noise: float = 0.0
    """Of an arc detector's auxiliary channel, the levels and RMS noise of its healthy recordings."""

    @classmethod
    def current(cls, full_scale_a: float) -> "Channel":
        return cls("current", float(full_scale_a), "A", "current")

    @classmethod
    def voltage(cls, full_scale_v: float, name: str = "voltage") -> "Channel":
        return cls(name, float(full_scale_v), "V", "voltage")


@dataclass(frozen=True)
class Adc:
    """A converter whose counts are signed, and 0 at each channel's own zero.

    A unipolar channel has the positive counts alone, which are half of the converter's own.
    """

    bits: int
    channels: tuple[Channel, ...]

    @classmethod
    def of_current(cls, bits: int, full_scale_a: float) -> "Adc":
        return cls(bits, (Channel.current(full_scale_a),))

    @property
    def full_scale(self) -> tuple[float, ...]:
        return tuple(channel.full_scale for channel in self.channels)

    @property
    def unipolar_mask(self) -> int:
        return sum(1 << number for number, channel in enumerate(self.channels) if not channel.bipolar)

    @property
    def units_per_count(self) -> NDArray[np.float64]:
        return np.array(self.full_scale) / 2 ** (self.bits - 1)

    def counts(self, values: NDArray[np.floating]) -> NDArray[np.int16]:
        """Convert `(frames, channels)` values, or `(frames,)` of a lone channel, saturating at the rails."""
        rail = 2 ** (self.bits - 1)
        counts = values / self.units_per_count
        counts.clip(-rail, rail - 1, out=counts)
        for number, channel in enumerate(self.channels):
            if not channel.bipolar:
                column = counts if counts.ndim == 1 else counts[..., number]
                column.clip(0, None, out=column)
        return np.asarray(np.rint(counts, out=counts), np.int16)


class FrontEnd(Protocol):
    """Turns samples into one row of int16 features a window.

    `sources` holds `include/arcforge_front_end.h`, which declares `arcforge_front_end_t`,
    `arcforge_front_end_scratch_t` and the functions `arcforge_front_end_init`, `_push`, `_ready` and
    `_extract`, as `templates/detector/src/arcforge.c` calls them. One that feeds stages also has a
    `trace_shape`, `(places, values)`, and leaves that int8 `trace` in its scratch.
    """

    @property
    def rate_hz(self) -> int: ...

    @property
    def channels(self) -> int: ...

    @property
    def window_frames(self) -> int:
        """Frames from one verdict to the next."""

    @property
    def feature_names(self) -> tuple[str, ...]: ...

    @property
    def fits_int8(self) -> bool:
        """Whether the network takes the features as they are, and not standardised one by one."""

    @property
    def input_channels(self) -> int:
        """The network reads its rows as `(length, input_channels)`."""

    def sources(self) -> Sources: ...


@dataclass(frozen=True)
class InputScaling:
    """A feature becomes the int8 `(feature - offset) * gain / 2**16`, rounded and saturated."""

    offsets: tuple[int, ...]
    gains: tuple[int, ...]


@dataclass(frozen=True)
class Grade:
    """Arcs from some current up. It trips when `verdicts` of the last `span_windows` reach this grade.

    A window reaches the highest grade whose score exceeds the normal score by its `margin` or more, and
    all grades below that. With `verdicts` 0 the grade names windows and never trips.
    """

    verdicts: int
    span_windows: int
    margin: int = 0


@dataclass(frozen=True)
class Stage:
    """A stateless int8 `.tflite` ahead of the detector's last network, and what is passed on from it.

    With `spans`, that is each place's channels and then their leaky sums: sum k follows channel k modulo the
    channels, over `spans[k]` windows. Without, it is each channel's maximum and mean over the places, and
    then the scaled features. The first stage takes the front end's trace, as a ring.
    """

    name: str
    model: bytes = field(repr=False)
    spans: tuple[int, ...] = ()


Severity = Literal["normal", "harmless", "incipient", "permanent", "other"]


@dataclass(frozen=True)
class Detector:
    """An arc detector's classes are normal and then one for each grade. A classifier has no grades."""

    front_end: FrontEnd
    adc: Adc
    classes: tuple[str, ...]
    history: int
    """Rows of features that the network sees, oldest first."""
    scaling: InputScaling
    grades: tuple[Grade, ...] = ()
    stages: tuple[Stage, ...] = ()
    """If there are any, the last network takes what they pass on, in place of the rows of features."""
    severities: tuple[Severity, ...] = ()
    """Of each class of a feeder monitor, which reports events. One of them is normal."""
