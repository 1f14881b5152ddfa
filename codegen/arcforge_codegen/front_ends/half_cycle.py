"""The arc detector's front end: each half-cycle's shape, and VMD of what earlier cycles do not explain."""

import math
from dataclasses import dataclass
from typing import ClassVar

from arcforge_codegen.front_ends.vmd import Vmd
from arcforge_codegen.rendering import Sources, render_folder

PHASE_BINS = 24
MAINS_TOLERANCE = 0.03
_LONGEST_BLOCK = 256

_EVENT_FEATURES = (
    "phase",
    "height",
    "contrast",
    "unrest_before",
    "unrest_after",
    "echo_in_place",
    "echo_nearby",
    "echo_distance",
    *(f"slope{n}" for n in range(7)),
)

# In the order of the C's feature indices.
FEATURE_GROUPS = {
    "level": ("level", "age"),
    "outline": ("swing", "fundamental", "dead_time", "fine_step", "coarse_step"),
    "repetition": ("novelty_half", "novelty_one", "novelty_two", "fitted_gain", "fitted_shift"),
    "slopes": tuple(f"slope{index}" for index in range(PHASE_BINS)),
    "novelty": tuple(f"novelty{index}" for index in range(PHASE_BINS // 2)),
    "roughness": tuple(f"roughness{index}" for index in range(PHASE_BINS // 4)),
    "events": tuple(
        f"{event}_{name}" for event in ("largest", "starkest", "newest") for name in _EVENT_FEATURES
    ),
}


@dataclass(frozen=True)
class HalfCycleFrontEnd:
    """Frames are averaged into points, at most 256 to a half-cycle, and a window is one half-cycle."""

    rate_hz: int
    mains_hz: int
    adc_bits: int
    modes: int = 7
    alpha: int = 2000
    iterations: int = 3
    channels: ClassVar[int] = 1

    @property
    def frames_per_point(self) -> int:
        return math.ceil(self.rate_hz / (2 * self.mains_hz * _LONGEST_BLOCK))

    @property
    def half_period_points(self) -> float:
        return self.rate_hz / (2 * self.mains_hz * self.frames_per_point)

    @property
    def window_points(self) -> int:
        return round(self.half_period_points)

    @property
    def window_frames(self) -> int:
        return self.window_points * self.frames_per_point

    @property
    def vmd(self) -> Vmd:
        return Vmd(1 << (self.window_points - 1).bit_length(), self.modes, self.alpha, self.iterations)

    @property
    def slope_reach(self) -> int:
        """Points to each side over which a slope is taken: about two degrees of the mains."""
        return max(1, self.window_points // 80)

    @property
    def event_step(self) -> int:
        """Points between the slopes that describe an event: about three degrees of the mains."""
        return max(1, round(self.window_points / 64))

    @property
    def kept_points(self) -> int:
        longest_lag = math.ceil(4 * self.half_period_points * (1 + MAINS_TOLERANCE))
        return self.vmd.length + longest_lag + self.slope_reach + 2

    @property
    def point_gain_q12(self) -> int:
        """Scales a sum of frames so that the ADC's range becomes plus and minus 2**14."""
        return 2 ** (27 - self.adc_bits) // self.frames_per_point

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*(name for group in FEATURE_GROUPS.values() for name in group), *self.vmd.feature_names)

    def half_period_q16(self, error: float = 0.0) -> int:
        return round(self.half_period_points * (1 + error) * 2**16)

    def bin_edges(self) -> list[int]:
        return [index * self.window_points // PHASE_BINS for index in range(PHASE_BINS + 1)]

    def cycle_cosine(self) -> list[int]:
        return [round(127 * math.cos(math.pi * index / PHASE_BINS)) for index in range(2 * PHASE_BINS)]

    def sources(self) -> Sources:
        own = render_folder("half_cycle", front=self, bins=PHASE_BINS, tolerance=MAINS_TOLERANCE)
        return self.vmd.sources() | own
