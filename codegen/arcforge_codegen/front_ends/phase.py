"""The front end that follows the mains: a trace of each half-cycle along its phase, and a few features."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.description import InputScaling
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.front_ends.vmd import Vmd
from arcforge_codegen.rendering import Sources, render_folder

MAINS_TOLERANCE = 0.07
KNEE_FLOOR_A = 0.025
STEPS_PER_OCTAVE = 12

# In the order of the C's indices.
_CURRENT_VALUES = (
    *("current", "fundamental", "step", "distortion", "distortion_step", "mean_distortion_step"),
    *("half_cycle_change", "deviation", "innovation", "roughness"),
)
_VOLTAGE_VALUES = ("voltage", "voltage_cycle_change")
# Each feature's usual value, and how many of its units make one step of the network's input.
_FEATURES = {
    "level": (512, 12),
    "level_change_half": (0, 4),
    "level_change_cycle": (0, 4),
    "fundamental_share": (0, 10),
    "age": (31, 0.5),
    "readings": (32, 1),
    "slip": (0, 1),
    "noise": (-896, 12),
}
PLAIN_FEATURES = len(_FEATURES) + 1
"""Those and the mains frequency, which come before the modes'."""
_MODE_FEATURES = ((512, 24), (0, 24), (28, 0.5), (-896, 20), (256, 24))


@dataclass(frozen=True)
class PhaseFrontEnd:
    """A window is a nominal half-cycle. Its trace has `points` places, each at a fixed phase of the mains."""

    rate_hz: int
    mains_hz: int
    adc_bits: int
    full_scale_a: float
    modes: int = 7
    """0 leaves VMD out."""
    alpha: int = 2000
    iterations: int = 3
    points: int = 128
    voltage: bool = False
    auxiliaries: int = 0
    """A frame holds the current, then the voltage if there is one, and then these."""
    fits_int8: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.points not in (64, 128):
            raise CodegenError(f"a half-cycle has 64 or 128 points, not {self.points}")
        # Past these bounds the C's accumulators lose their headroom.
        if not self.points / 4 <= self.window_frames <= 64 * self.points:
            raise CodegenError(f"{self.rate_hz} samples a second do not suit {self.points} points")

    @property
    def window_frames(self) -> int:
        return round(self.rate_hz / (2 * self.mains_hz))

    @property
    def channels(self) -> int:
        return 1 + self.voltage + self.auxiliaries

    @property
    def trace_values(self) -> tuple[str, ...]:
        auxiliary = [f"auxiliary{n + 1}{part}" for n in range(self.auxiliaries) for part in ("", "_excess")]
        return (*_CURRENT_VALUES, *_VOLTAGE_VALUES * self.voltage, *auxiliary)

    @property
    def trace_shape(self) -> tuple[int, int]:
        return self.points, len(self.trace_values)

    @property
    def vmd(self) -> Vmd | None:
        return Vmd(self.points // 2, self.modes, self.alpha, self.iterations) if self.modes else None

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*_FEATURES, "mains_centihertz", *(self.vmd.feature_names if self.vmd else ()))

    @property
    def input_channels(self) -> int:
        return len(self.feature_names)

    @property
    def scaling(self) -> InputScaling:
        """Fixed, and in amperes, so that one set of weights serves every sensor."""
        pairs = [*_FEATURES.values(), (100 * self.mains_hz, self.mains_hz / 10)]
        for mode in range(self.modes):
            pairs += [*_MODE_FEATURES, (32768 * mode // self.modes, 100)]
        return InputScaling(tuple(usual for usual, _ in pairs), tuple(round(2**16 / u) for _, u in pairs))

    @property
    def units_per_ampere(self) -> float:
        return 2**14 / self.full_scale_a

    @property
    def knee_floor_q4(self) -> int:
        return max(16, round(16 * KNEE_FLOOR_A * self.units_per_ampere))

    @property
    def ampere_log2_q8(self) -> int:
        return round(256 * math.log2(self.units_per_ampere))

    def advance_q16(self, error: float = 0.0) -> int:
        """The points in a window, when the mains is off by the share `error`."""
        return round(2**17 * self.points * self.mains_hz * (1 + error) * self.window_frames / self.rate_hz)

    def sine_table(self) -> NDArray[np.float64]:
        return np.rint(2**14 * np.sin(np.pi * np.arange(5 * self.points // 2) / self.points))

    def companding_table(self, knees_a_step: float, steps: int) -> NDArray[np.float64]:
        return np.rint(STEPS_PER_OCTAVE * np.log2(1 + knees_a_step * np.arange(steps)))

    def sources(self) -> Sources:
        own = render_folder("phase", front=self, tolerance=MAINS_TOLERANCE)
        return (self.vmd.sources() if self.vmd else render_folder("fixed")) | own
