"""The branch circuit and its solver.

    supply ── line ──┬── sensor ── cable ──┬──────────── gap ──┐
                     └ (gap, if next door) appliances beside   appliances behind

A series arc has appliances behind the gap. A parallel arc has a fault resistance there.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from arcforge.simulation import elements, gap
from arcforge.simulation.elements import CORE, RECTIFIER, Element, advance, offer, unit_noise
from arcforge.simulation.gap import BRIDGED, Gap, advance_gap

LEAD_S = 0.06
"""Simulated before time zero and dropped, so that running loads have settled."""

_BLEED_SIEMENS = 1e-6
# Noise sources read one random sequence this many steps apart: longer than any of them remembers,
# and no multiple of a half-cycle.
_NOISE_LAG = 2719


@dataclass
class Supply:
    nominal_v: float
    shape: NDArray[np.float64]
    """One cycle from the rising zero of its fundamental, in units of the nominal peak."""
    gain: NDArray[np.float64]
    hz: NDArray[np.float64]
    """`gain` and `hz` have a value for each half-cycle."""
    start_phase: float
    """In half-cycles, from 0 to 2, at `-LEAD_S`."""
    noise_v: float
    line_ohms: float
    line_henries: float
    cable_ohms: float
    cable_henries: float

    def half_cycle_starts_s(self) -> NDArray[np.float64]:
        lengths = 0.5 / self.hz
        starts = np.cumsum(lengths) - lengths
        return starts - np.interp(self.start_phase, np.arange(len(starts)), starts) - LEAD_S


@dataclass
class Appliance:
    family: str
    elements: list[Element]
    behind_gap: bool = False
    running: bool = True
    """Whether it is on, and warm, before the first toggle."""
    starting: float = 0.0
    """How much of its start-up a running appliance still has ahead, from 0 to 1."""
    toggles_s: list[float] = field(default_factory=list)
    breaks_at_zero: bool = False
    """Whether the switch's own arc carries the current on to its next zero."""


@dataclass
class Circuit:
    supply: Supply
    appliances: list[Appliance]
    duration_s: float
    gap: Gap | None = None
    gap_next_door: bool = False


@dataclass(frozen=True)
class Solution:
    amperes: NDArray[np.float32]
    """Through the sensor, from `-LEAD_S` on."""
    ignition_s: NDArray[np.float64]
    """The first ignition in each half-cycle, or NaN."""
    arc_rms_a: NDArray[np.float64]
    """Of the current through the lit gap, over each half-cycle."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _integrate(
    parts: Any,
    toggles: Any,
    schedules: Any,
    gaps: Any,
    cycle: Any,
    shape: Any,
    net: Any,
    noise: Any,
    out: Any,
    arc: Any,
) -> None:
    dt, phase, peak_v, noise_v, line_ohms, line_henries, cable_ohms, cable_henries, next_door = net
    g = gaps[0]
    line_x, cable_x = line_henries / dt, cable_henries / dt
    line_z, cable_z = line_ohms + line_x, cable_ohms + cable_x
    omega_per_v = 2.0 * np.pi * cycle[0, 1] / peak_v
    line_a = cable_a = beside_v = behind_v = 0.0
    gain = cycle[0, 0]
    for step in range(len(out)):
        time_s = step * dt - LEAD_S
        half = int(phase)
        angle = phase - half
        place = (half % 2 + angle) * 0.5 * (len(shape) - 1)
        index = int(place)
        gain += (cycle[half, 0] - gain) * 500.0 * dt
        supply_v = peak_v * gain * (shape[index] + (shape[index + 1] - shape[index]) * (place - index))
        supply_v += noise_v * unit_noise(noise[step])
        phase += 2.0 * cycle[half, 1] * dt

        beside_g = beside_j = behind_j = 0.0
        behind_g = _BLEED_SIEMENS
        for n in range(len(parts)):
            e = parts[n]
            drive, firing, cutoff = schedules[half, n, 0], schedules[half, n, 1], schedules[half, n, 2]
            if time_s >= toggles[n, int(e.next_toggle)]:
                # A contact that opens for good may wait for the current to pass through zero.
                is_bounce = toggles[n, int(e.next_toggle) + 1] - time_s < 0.02
                waits = (
                    e.closed and e.breaks_at_zero and not is_bounce and e.current * e.earlier_current > 0.0
                )
                if not waits:
                    e.closed = 1.0 - e.closed
                    e.next_toggle += 1.0
            e.earlier_current = e.current
            if angle >= cutoff:
                e.current = 0.0
            # A distorted supply may cross zero early, so the gate already heeds the next half-cycle.
            is_gated = firing <= angle and (angle < 0.95 or schedules[half + 1, n, 1] < 0.0)
            e.may_start = 1.0 if is_gated and angle < cutoff else 0.0
            offer(
                e,
                behind_v if e.behind_gap else beside_v,
                drive,
                dt,
                omega_per_v,
                noise[step + (4 + n) * _NOISE_LAG],
            )
            if e.behind_gap:
                behind_g += e.conductance
                behind_j += e.source
            else:
                beside_g += e.conductance
                beside_j += e.source

        # Fold the ladder towards the supply, then unfold the voltages.
        through = g.conductance / (g.conductance + behind_g)
        gap_g, gap_j = through * behind_g, through * (behind_j - behind_g * g.noise)
        branch_g, branch_j = beside_g + gap_g * (1.0 - next_door), beside_j + gap_j * (1.0 - next_door)
        fold = 1.0 / (1.0 + branch_g * cable_z)
        cable_g, cable_j = branch_g * fold, (branch_g * cable_x * cable_a + branch_j) * fold
        panel_g, panel_j = cable_g + gap_g * next_door, cable_j + gap_j * next_door
        panel_v = (supply_v + line_x * line_a - line_z * panel_j) / (1.0 + line_z * panel_g)
        line_a = panel_g * panel_v + panel_j
        sensed_a = cable_g * panel_v + cable_j
        beside_v = panel_v + cable_x * cable_a - cable_z * sensed_a
        cable_a = sensed_a
        feed_v = panel_v if next_door else beside_v
        gap_a = gap_g * feed_v + gap_j
        gap_v = gap_a / g.conductance + g.noise
        behind_v = feed_v - gap_v
        out[step] = sensed_a

        for n in range(len(parts)):
            advance(parts[n], behind_v if parts[n].behind_gap else beside_v, dt, omega_per_v)
        arc[half, 1] += g.lit * gap_a**2 * dt
        restrike_v = cycle[half if time_s >= g.onset_s else 0, 2]
        chances = noise[step + _NOISE_LAG], noise[step + 2 * _NOISE_LAG], noise[step + 3 * _NOISE_LAG]
        if advance_gap(g, gap_a, gap_v, restrike_v, cycle[half, 3], dt, chances) and arc[half, 0] == 0.0:
            arc[half, 0] = step


def _pack_elements(circuit: Circuit) -> tuple[Any, Any, Any]:
    supply = circuit.supply
    pairs = [(appliance, element) for appliance in circuit.appliances for element in appliance.elements]
    parts = np.zeros(len(pairs), elements.ELEMENT)
    toggles = np.full((len(pairs), max((len(a.toggles_s) for a, _ in pairs), default=0) + 2), 1e9)
    schedules = np.empty((len(supply.hz), len(pairs), len(elements.SCHEDULES)))
    for n, (appliance, element) in enumerate(pairs):
        stored = element.remanence_pu
        if appliance.running and element.kind == CORE:
            stored = -np.cos(np.pi * supply.start_phase) * supply.gain[0]
        elif appliance.running and element.kind == RECTIFIER:
            stored = 1.3 * supply.nominal_v * supply.gain[0]
        state = {
            "behind_gap": appliance.behind_gap,
            "breaks_at_zero": appliance.breaks_at_zero,
            "closed": appliance.running,
            "cold": (element.start_ratio != 1) * (appliance.starting if appliance.running else 1),
            "stored": stored,
        }
        values = vars(element) | state
        parts[n] = tuple(values.get(name, 0.0) for name in elements.FIELDS)
        toggles[n, : len(appliance.toggles_s)] = appliance.toggles_s
        for column, name in enumerate(elements.SCHEDULES):
            schedules[:, n, column] = values[name]
    return parts, toggles, schedules


def solve(circuit: Circuit, rate_hz: int, rng: np.random.Generator) -> Solution:
    """Integrate the circuit implicitly at `rate_hz`."""
    supply = circuit.supply
    if supply.half_cycle_starts_s()[-2] < circuit.duration_s:
        raise ValueError("the supply has fewer half-cycles than the circuit lasts")
    cycle = np.column_stack([supply.gain, supply.hz, np.full((len(supply.hz), 2), BRIDGED)])
    gaps = np.zeros(1, gap.GAP)
    gaps["conductance"] = _BLEED_SIEMENS
    if circuit.gap:
        cycle[:, 2], cycle[:, 3] = circuit.gap.restrike_v, circuit.gap.burning_v
        for name in gap.CONSTANTS:
            gaps[name] = getattr(circuit.gap, name)
    impedances = supply.line_ohms, supply.line_henries, supply.cable_ohms, supply.cable_henries
    net = (1 / rate_hz, supply.start_phase, 2**0.5 * supply.nominal_v, supply.noise_v, *impedances)
    net_values = tuple(map(float, (*net, circuit.gap_next_door)))

    amperes = np.empty(round(LEAD_S * rate_hz) + round(circuit.duration_s * rate_hz), np.float32)
    arc = np.zeros((len(cycle), 2))
    shape = np.append(supply.shape, supply.shape[0])
    parts, toggles, schedules = _pack_elements(circuit)
    noise = rng.random(len(amperes) + (4 + len(parts)) * _NOISE_LAG, np.float32)
    _integrate(parts, toggles, schedules, gaps, cycle, shape, net_values, noise, amperes, arc)
    ignition_s = np.where(arc[:, 0] > 0, arc[:, 0] / rate_hz - LEAD_S, np.nan)
    return Solution(amperes, ignition_s, np.sqrt(2 * supply.hz * arc[:, 1]))
