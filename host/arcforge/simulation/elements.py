"""The four circuit elements that every load is built from, as backward-Euler companions.

At each step an element offers `current = conductance * voltage + source`, and once the network is
solved it advances its state from the voltage that it got.
"""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

WINDING, CAPACITOR, CORE, RECTIFIER = range(4)
ALWAYS, NEVER = -1.0, 2.0

Schedule = float | NDArray[np.float64]
"""One value, or one for each half-cycle of the supply."""


@dataclass
class Element:
    """A resistance and an inductance in series with what its kind adds.

    A winding adds nothing; a capacitor adds `farads`; a core is a saturating inductor; a rectifier is
    a diode bridge that feeds `farads` and a load of `dc_siemens` and `dc_watts`.
    """

    kind: int
    ohms: float
    henries: float = 0.0
    farads: float = 0.0
    dc_siemens: float = 0.0
    dc_watts: float = 0.0
    drop_v: float = 0.0
    """A counter-voltage while a winding conducts: a discharge lamp, or a converter's dead band."""
    saturation_per_a: float = 0.0
    """How a series motor's back-EMF falls behind its current."""
    knee_pu: float = 0.0
    magnetising_a: float = 0.0
    saturated_a_per_pu: float = 0.0
    remanence_pu: float = 0.0
    start_ratio: float = 1.0
    """A winding's resistance at switch-on over its running value, held for `start_hold_s`."""
    start_hold_s: float = 0.0
    start_decay_s: float = 0.1
    ripple: float = 0.0
    """The depth of a fast modulation of the load: a commutator or a converter."""
    ripple_hz: float = 0.0
    beat: float = 0.0
    """The depth of a slow modulation that is not locked to the mains."""
    beat_hz: float = 0.0
    roughness: float = 0.0
    """The RMS of a random modulation: brushes or a control loop."""
    sparks_per_s: float = 0.0
    drive: Schedule = field(default=1.0, metadata={"scheduled": True})
    """A factor on the power drawn."""
    firing: Schedule = field(default=ALWAYS, metadata={"scheduled": True})
    """The fraction of a half-cycle after which the element may begin to conduct."""
    cutoff: Schedule = field(default=NEVER, metadata={"scheduled": True})
    """The fraction of a half-cycle at which a transistor ends conduction."""


SCHEDULES = [item.name for item in fields(Element) if item.metadata]
_STATE = [
    *("behind_gap", "breaks_at_zero", "closed", "next_toggle", "current", "stored", "polarity"),
    *("cold", "closed_for_s", "ripple_phase", "beat_phase", "spark", "conductance", "source", "dc_load"),
    *("may_start", "earlier_current"),
]
FIELDS = [item.name for item in fields(Element) if not item.metadata] + _STATE
ELEMENT = np.dtype([(name, np.float64) for name in FIELDS])

inline = njit(inline="always", fastmath=True, error_model="numpy")

_SPARK_DECAY_S = 1e-4
_KNEE_WIDTH_PU = 0.3
_BROWN_OUT_V = 60.0


@inline
def unit_noise(chance: float) -> float:
    """Zero mean and unit variance, from a uniform number between 0 and 1."""
    return 3.464 * (chance - 0.5)


@inline
def _wave(phase: float) -> float:
    """Close to a sine of one cycle per unit phase, and several times cheaper."""
    x = phase - np.floor(phase) - 0.5
    return 8.0 * x * (1.0 - 2.0 * abs(x))


@inline
def _modulation(e: Any, dt: float, chance: float) -> float:
    e.ripple_phase += e.ripple_hz * dt * (1.0 - 0.9 * e.cold)
    e.beat_phase += e.beat_hz * dt
    factor = 1.0 + e.ripple * _wave(e.ripple_phase) + e.beat * _wave(e.beat_phase)
    if e.roughness > 0.0:
        if chance < e.sparks_per_s * dt:
            e.spark = -6.0 * np.log(chance / (e.sparks_per_s * dt) + 1e-4)
        e.spark = e.spark * (1.0 - dt / _SPARK_DECAY_S) + 1e-9
        factor += e.roughness * (1.0 + e.spark) * unit_noise(chance)
    return max(factor, 0.05)


@inline
def _series(e: Any, ohms: float, counter_v: float, dt: float) -> None:
    reactance = e.henries / dt
    e.conductance = 1.0 / (ohms + reactance)
    e.source = (reactance * e.current - counter_v) * e.conductance


@inline
def offer(e: Any, last_v: float, drive: float, dt: float, omega_per_v: float, chance: float) -> None:
    """Set the element's conductance and source for the coming step."""
    e.conductance = e.source = 0.0
    if not e.closed and (e.kind != RECTIFIER or e.stored < 1.0):
        return
    if e.kind == RECTIFIER:
        # A converter stops drawing constant power when its bus collapses.
        demand = e.dc_siemens + (e.dc_watts / e.stored**2 if e.stored > _BROWN_OUT_V else 0.0)
        e.dc_load = demand * drive * _modulation(e, dt, chance)
    if not e.closed:
        return
    if e.kind == CAPACITOR:
        _series(e, e.ohms + dt / e.farads, e.stored, dt)
    elif e.kind == CORE:
        excess = max(abs(e.stored) - e.knee_pu + 0.5 * _KNEE_WIDTH_PU, 0.0)
        bend = min(excess / _KNEE_WIDTH_PU, 1.0)
        saturated = e.saturated_a_per_pu * bend * (excess - 0.5 * bend * _KNEE_WIDTH_PU)
        slope = (e.magnetising_a + e.saturated_a_per_pu * bend) * omega_per_v * dt
        damping = 1.0 / (1.0 + e.ohms * slope)
        e.conductance = slope * damping
        e.source = (e.magnetising_a * e.stored + np.copysign(saturated, e.stored)) * damping
    else:
        threshold_v = e.stored if e.kind == RECTIFIER else e.drop_v
        if e.current != 0.0:
            e.polarity = np.copysign(1.0, e.current)
        elif e.may_start and abs(last_v) >= threshold_v:
            e.polarity = np.copysign(1.0, last_v)
        else:
            return
        if e.kind == RECTIFIER:
            ohms = e.ohms + dt / e.farads
        else:
            running = (
                e.ohms * _modulation(e, dt, chance) / (drive * (1.0 + e.saturation_per_a * abs(e.current)))
            )
            ohms = running * (1.0 - e.cold) + e.ohms * e.start_ratio * e.cold
        _series(e, ohms, e.polarity * threshold_v, dt)


@inline
def advance(e: Any, volts: float, dt: float, omega_per_v: float) -> None:
    current = e.conductance * volts + e.source
    if e.kind == CAPACITOR:
        e.stored += current * dt / e.farads
    elif e.kind == CORE:
        e.stored += (volts - e.ohms * current) * omega_per_v * dt * e.closed
    else:
        if current * e.polarity < 0.0 and (e.kind == RECTIFIER or e.drop_v > 0.0 or not e.may_start):
            current = 0.0
        if e.kind == RECTIFIER:
            e.stored = (e.stored * e.farads + abs(current) * dt) / (e.farads + e.dc_load * dt) + 1e-9
        elif e.closed:
            e.closed_for_s += dt
            if e.closed_for_s > e.start_hold_s:
                e.cold = max(e.cold * (1.0 - dt / e.start_decay_s) - 1e-9, 0.0)
        else:
            e.cold = min(e.cold + dt / (5.0 * e.start_decay_s), 1.0)
            e.closed_for_s = 0.0
    e.current = current
