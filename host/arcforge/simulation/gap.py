"""The arc gap: three dynamic arc models, with explicit extinction and restrike."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.simulation.elements import inline, unit_noise

KIZILCAY, CASSIE, MAYR = range(3)
BRIDGED, OPEN = -1.0, 1e9
"""Restrike voltages that stand for metal contact, and for a gap that does not ignite."""

_CONTACT_SIEMENS = 1e3
_EXTINCTION_SIEMENS = 5e-4
# Three equal one-pole sources, a decade apart, add up to roughly 1/f.
_NOISE_CORNERS_HZ = (80.0, 800.0, 8000.0)


@dataclass
class Gap:
    model: int
    time_constant_s: float
    spark_siemens: float
    """The conductance that breakdown leaves, from which the model takes over."""
    cooling_w: float
    """The constant part of the Mayr model's heat loss, which raises the voltage near current zero."""
    recovery_s: float
    """How fast the gap regains its strength after extinction."""
    leak_siemens: float
    noise_v: float
    onset_s: float
    """Until then the gap keeps the state of the first half-cycle."""
    restrike_v: NDArray[np.float64]
    burning_v: NDArray[np.float64]

    @property
    def igniting_v(self) -> NDArray[np.float64]:
        """The restrike voltages of the half-cycles that are neither missed nor bridged."""
        return self.restrike_v[(self.restrike_v != BRIDGED) & (self.restrike_v != OPEN)]

    def summary(self) -> str:
        restrike = f"{self.igniting_v.mean():.0f} ± {self.igniting_v.std():.0f} V"
        return f"restrike {restrike}, burning {self.burning_v.mean():.0f} V, noise {self.noise_v:.1f} V"


CONSTANTS = [item.name for item in fields(Gap) if item.type in (int, float)]
_STATE = ["lit", "bridged", "conductance", "polarity", "weakness", "noise", "slow", "middle", "fast"]
GAP = np.dtype([(name, np.float64) for name in CONSTANTS + _STATE])


@inline
def _filtered_noise(value: float, corner_hz: float, dt: float, chance: float) -> float:
    step = 2.0 * np.pi * corner_hz * dt
    step /= 1.0 + step
    return value * (1.0 - step) + np.sqrt(step * (2.0 - step)) * unit_noise(chance)


@inline
def advance_gap(
    gap: Any, current: float, volts: float, restrike_v: float, burning_v: float, dt: float, chances: Any
) -> bool:
    """Set the gap's conductance and noise voltage for the next step, and tell whether it just ignited."""
    gap.noise = 0.0
    if restrike_v == BRIDGED:
        gap.bridged, gap.lit, gap.conductance = 1.0, 0.0, _CONTACT_SIEMENS
        return False

    parting = gap.bridged > 0.0
    gap.bridged = 0.0
    if parting:
        gap.lit, gap.polarity = 1.0, np.copysign(1.0, current)
        gap.conductance = abs(current) / burning_v
    if gap.lit and (current * gap.polarity < 0.0 or gap.conductance < _EXTINCTION_SIEMENS):
        gap.lit, gap.weakness = 0.0, 1.0
        volts = 0.0

    if not gap.lit:
        gap.weakness = gap.weakness * gap.recovery_s / (gap.recovery_s + dt) + 1e-15
        strength_v = (
            restrike_v if restrike_v == OPEN else restrike_v + (burning_v - restrike_v) * gap.weakness
        )
        if abs(volts) <= strength_v:
            gap.conductance = gap.leak_siemens
            return False
        gap.lit, gap.polarity, gap.conductance = 1.0, np.copysign(1.0, volts), gap.spark_siemens
        return True

    step = dt / (gap.time_constant_s + dt)
    if gap.model == CASSIE:
        gap.conductance = np.sqrt(gap.conductance**2 * (1.0 - step) + (current / burning_v) ** 2 * step)
    else:
        cooling_w = gap.cooling_w if gap.model == MAYR else 1e-9
        gap.conductance += (current**2 / (cooling_w + burning_v * abs(current)) - gap.conductance) * step
    gap.slow = _filtered_noise(gap.slow, _NOISE_CORNERS_HZ[0], dt, chances[0])
    gap.middle = _filtered_noise(gap.middle, _NOISE_CORNERS_HZ[1], dt, chances[1])
    gap.fast = _filtered_noise(gap.fast, _NOISE_CORNERS_HZ[2], dt, chances[2])
    gap.noise = gap.noise_v * (gap.slow + gap.middle + gap.fast) * 0.577
    return parting
