"""A feeder monitor's front end: a trigger over all channels, and each record as a grid of features."""

import math
from dataclasses import dataclass
from functools import cached_property

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.front_ends.vmd import Vmd
from arcforge_codegen.rendering import Sources, render_folder

CYCLE_POINTS = 64
"""Whatever its rate, a stream is resampled to this many points a nominal cycle."""
LEAD_CYCLES = 3
CYCLES_AFTER_TRIGGER = 13
WINDOW_CYCLES = 4
FEWEST_CYCLE_FRAMES = 32
POINT_RAIL = 2**14

ROWS = 2 * (1 + CYCLES_AFTER_TRIGGER)
"""Half-cycles, from a cycle before the trigger."""
REPORT = ("age", "phase", "continues", "undoes", "strength", "confidence", "unfamiliar")
"""These end the `summary` column. They tell of the event, and the network does not see them."""

_MOST_CYCLE_FRAMES = 4096
_VMD_POINTS = 8 * CYCLE_POINTS
_MEASURES = ("level", "change", "spike")


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}{number}" for number in range(count)]


@dataclass(frozen=True)
class EventFrontEnd:
    """The window in which an event's record ends has its features. In any other, all are zero."""

    rate_hz: int
    mains_hz: float
    adc_bits: int
    full_scale: tuple[float, ...]
    currents: tuple[int, ...] = ()
    """Channel numbers of up to three phases, in their order, as are the next."""
    voltages: tuple[int, ...] = ()
    residual_current: tuple[int, ...] = ()
    """One channel or none, as is the next. With none, three phases are summed for it."""
    residual_voltage: tuple[int, ...] = ()
    modes: int = 7
    alpha: int = 2000
    iterations: int = 3

    def __post_init__(self) -> None:
        members = sorted(channel for group in self._groups for channel in group)
        too_many = any(len(group) > most for group, most in zip(self._groups, (3, 1, 3, 1), strict=True))
        if not members or members != list(range(self.channels)) or too_many:
            raise CodegenError(
                "a monitor reads currents and voltages, each of up to three phases and a residual"
            )
        if not FEWEST_CYCLE_FRAMES <= self.cycle_frames <= _MOST_CYCLE_FRAMES:
            raise CodegenError(
                f"a monitor takes {FEWEST_CYCLE_FRAMES} to {_MOST_CYCLE_FRAMES:,} samples a mains cycle, "
                f"not {self.cycle_frames:.0f}"
            )

    @property
    def _groups(self) -> tuple[tuple[int, ...], ...]:
        return self.currents, self.residual_current, self.voltages, self.residual_voltage

    @property
    def channels(self) -> int:
        return len(self.full_scale)

    @property
    def cycle_frames(self) -> float:
        return self.rate_hz / self.mains_hz

    @property
    def window_frames(self) -> int:
        return round(WINDOW_CYCLES * self.cycle_frames)

    @property
    def point_rate_hz(self) -> float:
        return CYCLE_POINTS * self.mains_hz

    @property
    def sums_currents(self) -> bool:
        return len(self.currents) == 3 and not self.residual_current

    @property
    def trace_channels(self) -> list[int | None]:
        """The channel behind each trace of a record. None is the sum of the phase currents."""
        summed = [None] * self.sums_currents
        return [*self.currents, *self.residual_current, *summed, *self.voltages, *self.residual_voltage]

    @property
    def trace_full_scale(self) -> list[float]:
        """What `POINT_RAIL` stands for. The phases of a set share the largest of their ranges."""
        shared = {c: max(self.full_scale[n] for n in group) for group in self._groups for c in group}
        return [4 * shared[self.currents[0]] if c is None else shared[c] for c in self.trace_channels]

    @cached_property
    def column_groups(self) -> dict[str, list[str]]:
        """A row's columns. Those that the channels cannot give are left out."""

        def measures(name: str, count: int) -> list[str]:
            return [f"{trace}_{measure}" for trace in _numbered(name, count) for measure in _MEASURES]

        has_phases = len(self.voltages) == 3
        return {
            "added": _numbered("added", 16),
            "wave": _numbered("wave", 2),
            "roughness": ["roughness"],
            "currents": measures("current", len(self.currents)),
            "residual_current": measures("residual_current", len(self.residual_current) + self.sums_currents),
            "voltages": measures("voltage", len(self.voltages)),
            "residual_voltage": measures("residual_voltage", 0 if has_phases else len(self.residual_voltage)),
            "angles": _numbered("angle", 3 * has_phases),
            "neutral": [*_numbered("neutral", 4), "neutral_level"]
            if has_phases or self.residual_voltage
            else [],
            "summary": ["summary"],
            "modes": _numbered("modes", math.ceil(len(self.vmd.feature_names) / ROWS)),
        }

    @property
    def columns(self) -> list[str]:
        return [name for names in self.column_groups.values() for name in names]

    @property
    def fits_int8(self) -> bool:
        return True

    @property
    def input_channels(self) -> int:
        return len(self.columns)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        columns = self.columns
        return tuple(f"half{row}_{column}" for row in range(ROWS) for column in columns)

    @cached_property
    def report(self) -> dict[str, int]:
        """The index among the features of each name in `REPORT`."""
        rows = enumerate(REPORT, ROWS - len(REPORT))
        return {name: row * self.input_channels + self.columns.index("summary") for row, name in rows}

    @property
    def vmd(self) -> Vmd:
        return Vmd(_VMD_POINTS, self.modes, self.alpha, self.iterations)

    def sources(self) -> Sources:
        averaged = max(int(self.cycle_frames / CYCLE_POINTS), 1)
        spans = zip(self.trace_channels, self.trace_full_scale, strict=True)
        phase_a = self.currents[:1]
        shares = [self.full_scale[phase_a[0] if c is None else c] / span for c, span in spans]
        count_q8 = [256 * POINT_RAIL / 2 ** (self.adc_bits - 1) * share for share in shares]
        starts, first = {}, 0
        for group, names in self.column_groups.items():
            starts[group], first = first, first + len(names)
        residual_span = (
            self.trace_full_scale[len(self.currents)] if self.column_groups["residual_current"] else 1
        )
        return self.vmd.sources() | render_folder(
            "event",
            front=self,
            starts=starts,
            averaged=averaged,
            step_q16=round(2**16 * self.cycle_frames / averaged / CYCLE_POINTS),
            count_q8=[max(round(count), 256) for count in count_q8],
            gains_q16=[round(256 * count / averaged) for count in count_q8],
            residual_unit_q8=round(256 * math.log2(residual_span / self.trace_full_scale[0]))
            if phase_a
            else 0,
            cycle_points=CYCLE_POINTS,
            lead_cycles=LEAD_CYCLES,
            cycles_after=CYCLES_AFTER_TRIGGER,
            window_cycles=WINDOW_CYCLES,
            rows=ROWS,
        )
