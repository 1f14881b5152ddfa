"""Random three-phase feeders, and what happens on them.

    neutral ── source ── bus ── upstream sensor ── line ── event ── downstream sensor ── line ── far end
       │                  │                                  │                                    │
    earthing        other feeders                       cable's C                  loads, motors, transformers

Times are in cycles from the start of the simulation.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.simulation import feeder
from arcforge.simulation.dice import Dice
from arcforge.simulation.feeder import network
from arcforge.simulation.feeder.network import ARC, BRANCH, CORE, CYCLE_STEPS, MOTOR, PLAIN, SOURCE, STRIKE

SETTLED_CYCLES = network.RAMP_CYCLES + 1
NEUTRALS = {"isolated": 0.3, "resonant": 0.35, "resistance": 0.15, "solid": 0.2}
EVENTS = {
    # The class, and the share in training.
    "load change": (feeder.NORMAL, 0.14),
    "sub-cycle arc": (feeder.SUB_CYCLE, 0.19),
    "multi-cycle arc": (feeder.MULTI_CYCLE, 0.12),
    "repeated strikes": (feeder.MULTI_CYCLE, 0.06),
    "solid fault": (feeder.CONSTANT_IMPEDANCE, 0.1),
    "high-impedance fault": (feeder.CONSTANT_IMPEDANCE, 0.05),
    "restriking fault": (feeder.CONSTANT_IMPEDANCE, 0.15),
    "fault and trip": (feeder.CONSTANT_IMPEDANCE, 0.06),
    "transformer inrush": (feeder.INRUSH, 0.04),
    "energising": (feeder.INRUSH, 0.04),
    "capacitor switching": (feeder.CAPACITOR, 0.05),
}

_BUS, _EVENT, _FAR, _NEUTRAL, _EARTH = 0, 3, 6, 9, 10
_ANGLES = 2 * np.pi * (np.arange(CYCLE_STEPS)[:, None] / CYCLE_STEPS - np.arange(3) / 3)
_ORDERS = np.array([1, 5, 7, 11, 13])
_HARMONICS = np.exp(1j * _ANGLES[..., None] * _ORDERS)
_LONGEST_INCIPIENT_CYCLES = 4
_BRANCH_DEFAULTS = {"ohms": 0.0, "henries": 0.0, "elastance": 0.0, "closes": 0.0, "opens": math.inf}
_BRANCH_DEFAULTS |= {"phase": 0, "volts": 0.0, "remanence": 0.0}


@dataclass(frozen=True)
class Waveforms:
    """`(steps, sensors, phases)`, with the upstream sensor first."""

    amps: NDArray[np.float32]
    volts: NDArray[np.float32]
    hz: float
    load_amps: float
    """RMS, as is the next."""
    phase_volts: float
    spans: list[tuple[float, float]]
    """When each event begins and ends."""


@dataclass
class Feeder:
    """A healthy one, to which its methods add events."""

    dice: Dice
    neutral: str
    cycles: int
    rows: list[dict[str, Any]] = field(default_factory=list)
    strikes: list[tuple[float, ...]] = field(default_factory=list)
    spans: list[tuple[float, float]] = field(default_factory=list)

    @classmethod
    def drawn(cls, rng: np.random.Generator, mains_hz: float, cycles: int, neutral: str) -> "Feeder":
        hz = mains_hz + float(np.clip(rng.normal(0, 0.06), -0.2, 0.2))
        return cls(Dice(rng, rng.uniform(10e3, 25e3) / math.sqrt(3), hz, cycles / hz), neutral, cycles)

    def __post_init__(self) -> None:
        dice = self.dice
        self.peak_v, self.load_amps = math.sqrt(2) * dice.volts, dice.log_uniform(15, 400)
        self.phase = int(dice.rng.integers(3))
        self.source_ohms = dice.volts / dice.log_uniform(2500, 15_000)
        self.charging_amps = dice.log_uniform(*((4, 60) if self.neutral == "isolated" else (15, 200)))
        self._add_supply()
        self._add_earthing()
        self._add_loads()

    def _add(self, start: int, end: int, kind: int = PLAIN, reactance: float = 0.0, **values: float) -> None:
        """`reactance` is at the mains frequency: an inductor's, or if negative a capacitor's."""
        omega = self.dice.omega
        stores = {"henries": reactance / omega} if reactance >= 0 else {"elastance": -reactance * omega}
        self.rows.append({"kind": kind, "start": start, "end": end} | _BRANCH_DEFAULTS | stores | values)

    def _add_delta(self, node: int, kind: int = PLAIN, phases: range = range(3), **values: float) -> None:
        for phase in phases:
            self._add(node + phase % 3, node + (phase + 1) % 3, kind, phase=phase % 3, **values)

    def _add_supply(self) -> None:
        dice, reactance = self.dice, self.source_ohms
        ohms = reactance / dice.uniform(4, 15)
        for phase in range(3):
            self._add(_NEUTRAL, _BUS + phase, SOURCE, reactance, ohms=ohms, phase=phase)
        for start, end in ((_BUS, _EVENT), (_EVENT, _FAR)):
            km = dice.log_uniform(0.3, 8)
            line = {"reactance": km * dice.uniform(0.1, 0.4), "ohms": km * dice.uniform(0.1, 0.4)}
            for phase in range(3):
                self._add(start + phase, end + phase, PLAIN, **line)
        self.loop_ohms = reactance + dice.omega * self.rows[3]["henries"]
        shares = np.array([1, dice.log_uniform(0.02, 0.5), dice.log_uniform(0.02, 0.7)])
        unequal = 1 + dice.log_uniform(0.0005, 0.005) * dice.rng.standard_normal(3)
        self.damping = dice.log_uniform(0.008, 0.12)
        for node, share in zip((_BUS, _EVENT, _FAR), shares / shares.sum(), strict=True):
            capacitive = 3 * dice.volts / (self.charging_amps * share)
            ohms = dice.log_uniform(0.01, 0.2) * math.sqrt(capacitive * self.loop_ohms)
            for phase in range(3):
                self._add(node + phase, _EARTH, PLAIN, -capacitive * unequal[phase], ohms=ohms)

    def _add_earthing(self) -> None:
        dice = self.dice
        capacitive = dice.volts / self.charging_amps
        if self.neutral == "resonant":
            self._add(_NEUTRAL, _EARTH, PLAIN, capacitive / (1 + dice.rng.normal(0.03, 0.07)))
        ohms = {
            # Trapped charge leaks away through the voltage transformers within a cycle or a few.
            "isolated": capacitive * 2 * math.pi * dice.log_uniform(0.25, 4),
            "resonant": capacitive / self.damping,
            "resistance": dice.volts / dice.log_uniform(max(50, self.charging_amps), 1000),
            "solid": self.source_ohms * dice.uniform(0.02, 0.5),
        }
        self._add(_NEUTRAL, _EARTH, ohms=ohms[self.neutral])

    def _add_load(
        self, node: int, amps: float, factor: float, phases: range = range(3), **times: float
    ) -> None:
        ohms = 3 * self.dice.volts / amps
        self._add_delta(
            node, PLAIN, phases, ohms=ohms * factor, reactance=ohms * math.sqrt(1 - factor**2), **times
        )

    def _add_loads(self) -> None:
        dice, ohms = self.dice, 3 * self.dice.volts / self.load_amps
        factor = dice.uniform(0.8, 0.99)
        for phase in range(3):
            self._add_load(_FAR, self.load_amps * dice.uniform(0.9, 1.1), factor, range(phase, phase + 1))
        self._add_load(_BUS, dice.log_uniform(30, 500), 0.995)
        if dice.chance(0.7):
            reactance = ohms * dice.log_uniform(0.25, 3)
            lossy = reactance * dice.uniform(0.15, 0.6)
            self._add_delta(_FAR, MOTOR, reactance=reactance, ohms=lossy, volts=dice.uniform(0.88, 0.98))
        if dice.chance(0.5):
            capacitive = ohms / dice.uniform(0.05, 0.5)
            self._add_delta(_FAR, reactance=-capacitive, ohms=capacitive * dice.log_uniform(0.003, 0.03))
        if dice.chance(0.6):
            self._add_cores(_FAR, self.load_amps * dice.uniform(1, 4), 0.0)

    def _add_cores(self, node: int, rated_amps: float, closes: float, remanence: float = 0.0) -> None:
        dice = self.dice
        reactance = 3 * dice.volts / rated_amps * dice.uniform(0.15, 0.5)
        flux, ohms = math.sqrt(3) * self.peak_v / dice.omega, reactance * dice.log_uniform(0.01, 0.4)
        knee, angle = flux * dice.uniform(1.12, 1.3), dice.uniform(0, 2 * math.pi)
        for phase in range(3):
            left = flux * remanence * math.cos(angle + 2 * math.pi * phase / 3)
            values = {
                "reactance": reactance,
                "ohms": ohms,
                "volts": knee,
                "remanence": left,
                "closes": closes,
            }
            self._add_delta(node, CORE, range(phase, phase + 1), **values)

    def _fault_ends(self, between_phases: float) -> tuple[int, int]:
        """`between_phases` is the chance of such a fault."""
        other = _EVENT + (self.phase + 1) % 3
        return _EVENT + self.phase, other if self.dice.chance(between_phases) else _EARTH

    def _add_arc(self, between_phases: float, ohms: float | None = None) -> float:
        """Returns the peak of the voltage across it."""
        dice, (start, end) = self.dice, self._fault_ends(between_phases)
        ohms = ohms or dice.log_uniform(0.3, 80 if end == _EARTH else 40)
        self._add(start, end, ARC, ohms=ohms, volts=self.peak_v * dice.log_uniform(0.01, 0.2))
        return self.peak_v * (1 if end == _EARTH else math.sqrt(3))

    def _burn(self) -> float:
        """An arc goes out at a zero of the discharge's ringing, or lives on to one of the mains' current."""
        return self.dice.log_uniform(0.005, 0.2)

    def _strike(
        self, after: float, rest: float, volts: float, burns: float, quenched: float = math.inf
    ) -> None:
        self.strikes.append((after, rest, volts, burns, quenched))

    def _first_strike(self, at: float, peak_v: float, burns: float) -> None:
        self._strike(at, 0, peak_v * self.dice.uniform(0.65, 0.9), burns)

    def _burst(self, at: float, peak_v: float) -> float:
        """One to four cycles of arcing, unbroken or as a strike in each half-cycle. Returns their number."""
        dice, cycles = self.dice, self.dice.uniform(1, _LONGEST_INCIPIENT_CYCLES - 0.5)
        if self.neutral == "resonant" or dice.chance(0.35):
            self._first_strike(at, peak_v, cycles)
            return cycles
        burns, restrike, rest = self._burn(), dice.uniform(0.1, 1), dice.uniform(0.02, 0.45)
        self._first_strike(at, peak_v, burns)
        for half in range(1, round(2 * cycles) + 1):
            self._strike(
                at + half / 2, rest * dice.uniform(0.5, 1), peak_v * restrike * dice.uniform(0.6, 0.9), burns
            )
        return cycles

    @property
    def is_tripped(self) -> bool:
        return bool(self.rows[0]["opens"] < math.inf)

    def load_change(self, at: float) -> None:
        dice, first = self.dice, int(self.dice.rng.integers(3))
        phases, most = (range(3), 1.5) if dice.chance(0.75) else (range(first, first + 1), 0.4)
        times = {"closes": at} if dice.chance(0.5) else {"opens": at}
        if "closes" in times and dice.chance(0.2):
            times["opens"] = at + dice.uniform(8, 30)
        self._add_load(
            _FAR, self.load_amps * dice.log_uniform(0.04, most), dice.uniform(0.6, 0.98), phases, **times
        )

    def sub_cycle_arc(self, at: float) -> None:
        self._first_strike(at, self._add_arc(0.5), self._burn() if self.dice.chance(0.8) else 0.45)

    def multi_cycle_arc(self, at: float) -> None:
        peak_v = self._add_arc(0.25)
        cycles = self._burst(at, peak_v)
        if self.neutral != "resonant" and self.dice.chance(0.45):
            self._burst(at + self.dice.uniform(cycles + 2.5, 9), peak_v)

    def repeated_strikes(self, at: float) -> None:
        """A few, with the voltage back between them, which after an earth fault on a coil it would not be."""
        dice, peak_v, burns = self.dice, self._add_arc(1 if self.neutral == "resonant" else 0.1), self._burn()
        self._first_strike(at, peak_v, burns)
        # The later ones may be faint, and go out before the phase is discharged.
        quenched = dice.log_uniform(0.003, 0.02) if dice.chance(0.6) else math.inf
        for later in np.sort(dice.rng.uniform(1.2, 10, dice.rng.integers(1, 6))):
            self._strike(at + later, 0.4, peak_v * dice.uniform(0.2, 0.9), burns, quenched)

    def solid_fault(self, at: float, opens: float | None = None) -> None:
        """Unless it `opens`, a fifth are cleared by another feeder's protection."""
        dice, (start, end) = self.dice, self._fault_ends(0.2 if opens is None else 0.7)
        opens = opens or (at + dice.uniform(6, 25) if dice.chance(0.2) else math.inf)
        values = {"ohms": dice.log_uniform(0.5, 150 if end == _EARTH else 15), "opens": opens}
        self._add(start, end, PLAIN, closes=at, **values)
        if end != _EARTH and dice.chance(0.4):
            third = dice.pick({_EARTH: 1, _EVENT + (self.phase + 2) % 3: 1})
            self._add(start, third, PLAIN, closes=at + dice.uniform(0, 1.5), **values)
        self.spans.append((at, opens))

    def high_impedance_fault(self, at: float) -> None:
        dice = self.dice
        most_ohms = 400 if self.neutral in ("solid", "resistance") else 3 * dice.volts / self.charging_amps
        peak_v, restrike = self._add_arc(0, dice.log_uniform(0.2, 1) * most_ohms), dice.uniform(0.05, 0.4)
        self._first_strike(at, peak_v, 0.2)
        for _ in range(2 * self.cycles):
            self._strike(at, 0, peak_v * restrike * dice.uniform(0.7, 1.3), 0.2)
        self.spans.append((at, math.inf))

    def restriking_fault(self, at: float) -> None:
        """It strikes again before the voltage is back. On a coil, that may be many cycles later."""
        dice, peak_v, burns = self.dice, self._add_arc(0), self._burn()
        restrike, scatter = dice.uniform(0.15, 0.8), dice.uniform(0.05, 0.4)
        rest = (
            dice.uniform(0.1, 4)
            if self.neutral == "resonant" and dice.chance(0.6)
            else dice.log_uniform(0.1, 0.9)
        )
        self._first_strike(at, peak_v, burns)
        pauses = self.neutral == "resonant" and dice.chance(0.3)
        for share, wait in dice.rng.uniform(
            -1, 1, (dice.rng.integers(1, 4) if pauses else 4 * self.cycles, 2)
        ):
            self._strike(
                at, rest * (1 + 0.6 * wait), peak_v * min(restrike * (1 + scatter * share), 0.85), burns
            )
        self.spans.append((at, at + 9 if pauses else math.inf))

    def fault_and_trip(self, at: float) -> None:
        """In a third, the fault is out of sight, and only the loss of the supply shows."""
        trips = at
        if self.dice.chance(0.67):
            trips += self.dice.log_uniform(0.7, 8)
            self.solid_fault(at, trips + 1)
        for source in self.rows[:3]:
            source["opens"] = trips
        self.spans = [(at, math.inf)]

    def transformer_inrush(self, at: float) -> None:
        rated_amps = self.load_amps * self.dice.log_uniform(0.3, 4)
        self._add_cores(self.dice.pick({_EVENT: 1, _FAR: 3}), rated_amps, at, self.dice.uniform(0, 0.8))
        self.spans.append((at, math.inf))

    def energising(self, at: float) -> None:
        self.rows = [row for row in self.rows if row["kind"] not in (MOTOR, CORE)]
        for source in self.rows[:3]:
            source["closes"] = at + self.dice.uniform(0, 0.1)
        self._add_cores(_FAR, self.load_amps * self.dice.log_uniform(1, 8), at, self.dice.uniform(0, 0.8))
        self.spans.append((at, math.inf))

    def capacitor_switching(self, at: float) -> None:
        dice = self.dice
        order = dice.uniform(5, 18)
        ohms = 3 * self.loop_ohms * order * dice.log_uniform(0.01, 0.15)
        node = dice.pick({_BUS: 1, _EVENT: 1, _FAR: 10})
        for phase in range(3):
            values = {"reactance": -3 * self.loop_ohms * order**2, "closes": at + dice.uniform(0, 0.08)}
            self._add_delta(node, PLAIN, range(phase, phase + 1), ohms=ohms, **values)
        self.spans.append((at, at + 3))

    def add(self, event: str, at: float) -> None:
        """One of `EVENTS`. An arc waits for the voltage to rise, up to half a cycle."""
        getattr(self, event.replace("-", "_").replace(" ", "_"))(at)
        if event == "load change":
            self.spans.append((at, at + 1))

    def solved(self) -> Waveforms:
        dice, rng = self.dice, self.dice.rng

        def wave(fundamental: float, harmonics: float) -> NDArray[np.float64]:
            phasors = harmonics * rng.random(5) * 5 / _ORDERS * np.exp(2j * np.pi * rng.random(5))
            return (_HARMONICS @ np.array([fundamental, *phasors[1:]])).imag

        drawn = np.zeros((CYCLE_STEPS, _EARTH))
        drawn[:, _FAR:_NEUTRAL] = math.sqrt(2) * self.load_amps * wave(0.2, dice.log_uniform(0.005, 0.1))
        gains = 1 + dice.log_uniform(0.003, 0.1) * dice.drift()[: self.cycles + 1]
        emf = self.peak_v * wave(1, dice.log_uniform(0.001, 0.015))
        branches = np.array([tuple(row[name] for name in BRANCH.names or ()) for row in self.rows], BRANCH)
        strikes, coasting, probes = np.array(self.strikes, STRIKE), dice.log_uniform(1, 9), np.arange(3, 9)
        steps, burnt = network.solve(branches, strikes, emf, drawn, gains, dice.hz, coasting, probes)
        struck, spans = burnt[np.isfinite(burnt[:, 0])], self.spans
        if self.strikes:
            # An arc of several strikes that struck only once, or never, is not the event that was drawn.
            has_happened = len(struck) >= min(len(strikes), 2)
            spans = [(struck[0, 0], spans[0][1] if spans else struck[-1, 1])] if has_happened else []
        amps, volts = steps.reshape(-1, 2, 2, 3).swapaxes(0, 1)
        return Waveforms(amps, volts, dice.hz, self.load_amps, dice.volts, spans)
