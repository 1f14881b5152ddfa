"""Backward-Euler integration of a branch circuit.

At each step an element's companion model is `current = conductance * voltage + source`, and once the
network is solved it advances its state from the voltage that it got. All compiled code is in this one
file, because numba's cache does not notice a change to another.
"""

from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from arcforge.simulation.circuit import LEAD_S
from arcforge.simulation.elements import CAPACITOR, CORE, RECTIFIER, WINDING, Element
from arcforge.simulation.gap import BRIDGED, CASSIE, MAYR, OPEN, Gap

BLEED_SIEMENS, _CONTACT_SIEMENS, _EXTINCTION_SIEMENS = 1e-6, 1e3, 5e-4
_SPARK_DECAY_S, _SUPPLY_SETTLING_S = 1e-4, 2e-3
_KNEE_WIDTH_PU = 0.3
_BROWN_OUT_V = 60.0
_LONGEST_BOUNCE_S = 0.02
# A distorted supply may cross zero early, so from this angle on a gate heeds the next half-cycle.
_LATE_ANGLE = 0.95
# Noise sources read one random sequence this many steps apart: longer than any of them remembers,
# and no multiple of a half-cycle.
NOISE_LAG = 2719


def _record(floats: str, integers: str = "") -> np.dtype[np.void]:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()])


ELEMENT_CONSTANTS, GAP_CONSTANTS = (
    [item.name for item in fields(described) if item.type is float] for described in (Element, Gap)
)
# The kind is a float because an integer compiles to a jump table, which is slower.
PART = _record(
    " ".join(ELEMENT_CONSTANTS) + " kind drive reactance volts_per_a series_siemens cooling"
    " current earlier_current polarity stored cold closed_for_s ripple_phase beat_phase spark"
    " conductance source dc_load",
    "behind_gap breaks_at_zero closed may_start next_toggle noise_lag",
)
GAP = _record(
    " ".join(GAP_CONSTANTS) + " conductance polarity weakness stretch peak_a noise", "model lit bridged"
)
NOISE_BAND = _record("keep gain value")
CONTROL = _record("drive firing cutoff")
HALF_CYCLE = _record("gain hz signal restrike_v burning_v arc_a2s", "ignition_step")


class Network(NamedTuple):
    dt: float
    start_phase: float
    peak_v: float
    noise_v: float
    signal_hz: float
    line_ohms: float
    line_henries: float
    cable_ohms: float
    cable_henries: float
    has_gap: bool
    gap_next_door: bool


class Packed(NamedTuple):
    """A circuit as arrays of the records above."""

    network: Network
    shape: NDArray[np.float64]
    halves: NDArray[np.void]
    parts: NDArray[np.void]
    toggles_s: NDArray[np.float64]
    """(parts, toggles)"""
    controls: NDArray[np.void]
    """(halves, parts)"""
    gap: NDArray[np.void]
    noise_bands: NDArray[np.void]


# Free reordering would move divisions into the chain from one step to the next.
_FAST_MATH = {"contract", "nnan", "ninf", "nsz", "afn"}
_inline = njit(inline="always", fastmath=_FAST_MATH, error_model="numpy")


@_inline
def _unit_noise(chance: float) -> float:
    """Zero mean and unit variance, from a uniform number between 0 and 1."""
    return 3.464 * (chance - 0.5)


@_inline
def _wave(phase: float) -> float:
    """Close to minus a sine of one cycle per unit phase, and several times cheaper."""
    x = phase - np.floor(phase) - 0.5
    return x * (8.0 - 16.0 * abs(x))


@_inline
def _sine(phase: float, third_harmonic: float) -> float:
    """Within 0.1%, but for the harmonic."""
    wave, bend = _wave(phase), 0.225 - 6.0 * third_harmonic
    return -wave * (1.0 - bend + bend * abs(wave))


@_inline
def _modulation(e: np.record, dt: float, chance: float) -> float:
    factor = 1.0
    if e.ripple:
        e.ripple_phase += e.ripple_hz * dt * (1.0 - 0.9 * e.cold)
        factor += e.ripple * _wave(e.ripple_phase)
    if e.beat:
        e.beat_phase += e.beat_hz * dt
        factor += e.beat * _wave(e.beat_phase)
    if e.roughness:
        if chance < e.sparks_per_s * dt:
            e.spark = -6.0 * np.log(chance / (e.sparks_per_s * dt) + 1e-4)
        e.spark = e.spark * (1.0 - dt / _SPARK_DECAY_S) + 1e-9
        factor += e.roughness * (1.0 + e.spark) * _unit_noise(chance)
    return max(factor, 0.05)


@_inline
def _conducts(e: np.record, volts: float, threshold_v: float) -> bool:
    """Through a diode or triac: once begun, until the current ends."""
    if e.current != 0.0:
        return True
    e.polarity = np.copysign(1.0, volts)
    return bool(e.may_start) and abs(volts) >= threshold_v


@_inline
def _companion(
    e: np.record, volts: float, dt: float, flux_per_v: float, phase: float, supply_pu: float, chance: float
) -> tuple[float, float]:
    """The conductance and source for the coming step, from the last step's voltage."""
    if e.kind == CAPACITOR:
        return e.series_siemens, (e.reactance * e.current - e.stored) * e.series_siemens
    if e.kind == WINDING:
        if not _conducts(e, volts, e.drop_v):
            return 0.0, 0.0
        drive = e.drive * (1.0 + e.saturation_per_a * abs(e.current))
        running = e.ohms * (1.0 - e.cold) * _modulation(e, dt, chance)
        siemens = drive / (running + drive * (e.ohms * e.start_ratio * e.cold + e.reactance))
        return siemens, (e.reactance * e.current - e.polarity * e.drop_v) * siemens
    if e.kind == RECTIFIER:
        if not e.closed and e.stored < 1.0:
            return 0.0, 0.0
        # A converter stops drawing constant power when its bus collapses.
        demand = e.dc_siemens + (e.dc_watts / e.stored**2 if e.stored > _BROWN_OUT_V else 0.0)
        e.dc_load = demand * e.drive * _modulation(e, dt, chance)
        if not (e.closed and _conducts(e, volts, e.stored)):
            return 0.0, 0.0
        return e.series_siemens, (e.reactance * e.current - e.polarity * e.stored) * e.series_siemens
    if e.kind == CORE:
        excess = abs(e.stored) - e.knee_pu + 0.5 * _KNEE_WIDTH_PU
        slope, amps = e.magnetising_a, e.magnetising_a * e.stored
        if excess > 0.0:
            bend = min(excess / _KNEE_WIDTH_PU, 1.0)
            slope += e.saturated_a_per_pu * bend
            amps += np.copysign(e.saturated_a_per_pu * bend * (excess - 0.5 * bend * _KNEE_WIDTH_PU), amps)
        damping = 1.0 / (1.0 + e.ohms * slope * flux_per_v)
        return slope * flux_per_v * damping, amps * damping
    shape = _sine(0.5 * phase - e.lag_cycles, e.third_harmonic)
    shape += e.follows_supply * (supply_pu - shape)
    shape = np.copysign(max(abs(shape) - e.dead_band, 0.0), shape)
    return 0.0, e.may_start * e.peak_a * e.drive * (1.0 - e.cold) * shape * _modulation(e, dt, chance)


@_inline
def _advance(e: np.record, volts: float, dt: float, flux_per_v: float) -> None:
    current = e.conductance * volts + e.source
    if e.kind == CAPACITOR:
        e.stored += current * e.volts_per_a
    elif e.kind == CORE:
        e.stored += (volts - e.ohms * current) * flux_per_v
    elif e.kind == RECTIFIER:
        if current * e.polarity < 0.0:
            current = 0.0
        e.stored = (e.stored * e.farads + abs(current) * dt) / (e.farads + e.dc_load * dt) + 1e-9
    else:
        if current * e.polarity < 0.0:
            e.polarity = -e.polarity
            if e.drop_v > 0.0 or not e.may_start:
                current = 0.0
        if e.cold:
            e.closed_for_s += dt
            if e.closed_for_s > e.start_hold_s:
                e.cold = max(e.cold * e.cooling - 1e-9, 0.0)
    e.earlier_current, e.current = e.current, current


@_inline
def _switch(e: np.record, toggles_s: NDArray[np.float64], time_s: float) -> float:
    """Operate the element's switch if that is due, and return when to look again."""
    if time_s >= toggles_s[e.next_toggle]:
        # A contact that opens for good may wait for the current to pass through zero.
        is_bounce = toggles_s[e.next_toggle + 1] - time_s < _LONGEST_BOUNCE_S
        if not (e.closed and e.breaks_at_zero and not is_bounce and e.current * e.earlier_current > 0.0):
            e.closed = 1 - e.closed
            e.next_toggle += 1
    if not e.closed:
        e.current = e.closed_for_s = 0.0
    return float(toggles_s[e.next_toggle])


@_inline
def _gate(e: np.record, control: np.record, following: np.record, angle: float) -> float:
    """Apply this half-cycle's control, and return the angle at which to look again."""
    e.drive = control.drive
    if angle >= control.cutoff:
        e.current = 0.0
    e.may_start = control.firing <= angle < control.cutoff and (angle < _LATE_ANGLE or following.firing < 0.0)
    due = 1.0
    for edge in (control.firing, control.cutoff, _LATE_ANGLE):
        due = edge if angle < edge < due else due
    return due


@_inline
def _advance_gap(
    gap: np.record,
    current: float,
    volts: float,
    restrike_v: float,
    burning_v: float,
    dt: float,
    chance: float,
) -> bool:
    """Set the gap's conductance for the next step, and tell whether it just ignited."""
    if restrike_v == BRIDGED:
        gap.bridged, gap.lit, gap.conductance = 1, 0, _CONTACT_SIEMENS
        return False
    amps, parting = abs(current), gap.bridged > 0
    if parting:
        gap.bridged, gap.lit, gap.polarity = 0, 1, np.copysign(1.0, current)
        gap.conductance = amps / burning_v
    if gap.lit:
        gap.peak_a = max(gap.peak_a, amps)
        is_cut = amps < gap.chopping_a < 0.5 * gap.peak_a or chance < gap.dropouts_per_s * dt
        if is_cut or current * gap.polarity < 0.0 or gap.conductance < _EXTINCTION_SIEMENS:
            gap.lit, gap.weakness, gap.peak_a, volts = 0, 1.0, 0.0, 0.0

    if not gap.lit:
        gap.weakness = gap.weakness * (gap.recovery_s / (gap.recovery_s + dt)) + 1e-15
        if restrike_v == OPEN or abs(volts) <= restrike_v + (burning_v - restrike_v) * gap.weakness:
            gap.conductance = gap.leak_siemens
            return False
        gap.lit, gap.polarity, gap.conductance = 1, np.copysign(1.0, volts), gap.spark_siemens
        return True

    if 1.0 - chance < gap.jumps_per_s * dt:
        gap.stretch = gap.jump_depth * (2.0 * (1.0 - chance) / (gap.jumps_per_s * dt) - 1.0)
    arc_v = burning_v * (1.0 + gap.stretch) + gap.column_ohms * amps
    step = dt / (gap.time_constant_s + dt)
    if gap.model == CASSIE:
        gap.conductance = np.sqrt(gap.conductance**2 * (1.0 - step) + (amps / arc_v) ** 2 * step)
    else:
        cooling_w = gap.cooling_w if gap.model == MAYR else 1e-9
        gap.conductance += (amps**2 / (cooling_w + arc_v * amps) - gap.conductance) * step
    return parting


@njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
def integrate(
    circuit: Packed, noise: NDArray[np.float32], amperes: NDArray[np.float32], terminal_v: NDArray[np.float32]
) -> None:
    """Fills `amperes`, and `terminal_v` unless that is empty."""
    net, shape, halves, parts, toggles_s, controls, gaps, noise_bands = circuit
    dt, phase, gap = net.dt, net.start_phase, gaps[0]
    line_x, cable_x = net.line_henries / dt, net.cable_henries / dt
    line_z, cable_z = net.line_ohms + line_x, net.cable_ohms + cable_x
    flux_per_v = 2.0 * np.pi * halves[0].hz / net.peak_v * dt
    gain, signal = halves[0].gain, halves[0].signal
    line_a = cable_a = beside_v = behind_v = 0.0
    live = np.empty(len(parts), np.uint64)
    start = 0
    while start < len(amperes):
        # Switches, gates and the half-cycle change seldom, so the steps run in stretches between them.
        index, time_s = int(phase), start * dt - LEAD_S
        half, angle, turn = halves[index], phase - index, 2.0 * halves[index].hz * dt
        has_begun = time_s >= gap.onset_s
        restrike_v = half.restrike_v if has_begun else halves[0].restrike_v
        due_s, due_angle = time_s + 1.0 if has_begun else gap.onset_s, 1.0
        for n in range(len(parts)):
            due_s = min(due_s, _switch(parts[n], toggles_s[n], time_s))
            due_angle = min(due_angle, _gate(parts[n], controls[index, n], controls[index + 1, n], angle))
        steps = min(max(int(min((due_s - time_s) / dt, (due_angle - angle) / turn)), 1), len(amperes) - start)
        count = 0
        for n, e in enumerate(parts):
            if e.closed or (e.kind == RECTIFIER and e.stored >= 1.0):
                live[count] = n
                count += 1
            elif e.kind != RECTIFIER:
                e.cold = min(e.cold + steps * dt / (5.0 * e.start_decay_s), 1.0)

        for step in range(np.uint64(start), np.uint64(start + steps)):
            place = (phase - (index & ~1)) * 0.5 * (len(shape) - 2)
            point = np.uint32(place)
            gain += (half.gain - gain) * (dt / _SUPPLY_SETTLING_S)
            supply_pu = gain * (shape[point] + (shape[point + np.uint32(1)] - shape[point]) * (place - point))
            if net.signal_hz:
                signal += (half.signal - signal) * (dt / _SUPPLY_SETTLING_S) + 1e-15
                supply_pu += signal * _sine(net.signal_hz * dt * step, 0.0)

            beside_g, beside_j, behind_g, behind_j = 0.0, 0.0, BLEED_SIEMENS, 0.0
            for n in range(np.uint64(count)):
                e = parts[live[n]]
                chance = noise[step + np.uint64(e.noise_lag)]
                volts = behind_v if e.behind_gap else beside_v
                siemens, source = _companion(e, volts, dt, flux_per_v, phase, supply_pu, chance)
                e.conductance, e.source = siemens, source
                if e.behind_gap:
                    behind_g, behind_j = behind_g + siemens, behind_j + source
                else:
                    beside_g, beside_j = beside_g + siemens, beside_j + source

            # Reduce the supply to a source and an impedance, and all that it feeds to one element.
            source_v = net.peak_v * supply_pu + net.noise_v * _unit_noise(noise[step]) + line_x * line_a
            source_z, gap_g, gap_j, through = line_z, behind_g, behind_j, 1.0
            if net.has_gap:
                through = 1.0 / (gap.conductance + behind_g)
                gap_g = through * gap.conductance * behind_g
                gap_j = through * gap.conductance * (behind_j - behind_g * gap.noise)
            if net.gap_next_door:
                divider = 1.0 / (1.0 + line_z * gap_g)
                source_v, source_z = (source_v - line_z * gap_j) * divider, line_z * divider
            else:
                beside_g, beside_j = beside_g + gap_g, beside_j + gap_j
            loop_z = source_z + cable_z
            beside_v = (source_v + cable_x * cable_a - loop_z * beside_j) * (1.0 / (1.0 + loop_z * beside_g))
            amperes[step] = line_a = cable_a = beside_g * beside_v + beside_j
            if len(terminal_v):
                terminal_v[step] = source_v - source_z * cable_a

            behind_v = beside_v
            if net.has_gap:
                feed_v = source_v - source_z * cable_a if net.gap_next_door else beside_v
                gap_a = gap_g * feed_v + gap_j
                line_a += gap_a if net.gap_next_door else 0.0
                behind_v = (gap.conductance * (feed_v - gap.noise) - behind_j) * through
                half.arc_a2s += gap.lit * gap_a**2 * dt
                was_lit, chance = gap.lit or gap.bridged, noise[step + np.uint64(NOISE_LAG // 2)]
                if _advance_gap(gap, gap_a, feed_v - behind_v, restrike_v, half.burning_v, dt, chance):
                    half.ignition_step = half.ignition_step or np.int64(step)
                gap.noise = 0.0
                if was_lit and gap.lit:
                    for n in range(3):
                        band, chance = noise_bands[n], noise[step + np.uint64((n + 1) * NOISE_LAG)]
                        band.value = band.value * band.keep + band.gain * _unit_noise(chance)
                        gap.noise += band.value

            for n in range(np.uint64(count)):
                e = parts[live[n]]
                _advance(e, behind_v if e.behind_gap else beside_v, dt, flux_per_v)
            phase += turn
        start += steps
