"""Solving a branch circuit: packs it into the integrator's records, and reads the result."""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from arcforge.simulation import integrator
from arcforge.simulation.circuit import LEAD_S, Circuit
from arcforge.simulation.elements import CORE, RECTIFIER
from arcforge.simulation.integrator import ELEMENT_CONSTANTS, GAP_CONSTANTS, NOISE_LAG, Network, Packed

# Three one-pole sources, a decade apart, add up to roughly 1/f.
_NOISE_CORNERS_HZ = np.array([80.0, 800.0, 8000.0])


@dataclass(frozen=True)
class Solution:
    amperes: NDArray[np.float32]
    """Through the sensor, from `-LEAD_S` on."""
    ignition_s: NDArray[np.float64]
    """The first ignition in each half-cycle, or NaN."""
    arc_rms_a: NDArray[np.float64]
    """Of the current through the lit gap, over each half-cycle."""
    volts: NDArray[np.float32]
    """At the device's terminals, between the line and the cable. Empty unless it was asked for."""


def _pack_parts(
    circuit: Circuit, dt: float
) -> tuple[NDArray[np.void], NDArray[np.float64], NDArray[np.void]]:
    supply = circuit.supply
    pairs = [(appliance, element) for appliance in circuit.appliances for element in appliance.elements]
    parts = np.zeros(len(pairs), integrator.PART)
    toggles_s = np.full((len(pairs), max((len(a.toggles_s) for a, _ in pairs), default=0) + 2), 1e9)
    controls = np.empty((len(supply.hz), len(pairs)), integrator.CONTROL)
    parts[ELEMENT_CONSTANTS] = [attrgetter(*ELEMENT_CONSTANTS)(element) for _, element in pairs]
    running_state = {
        CORE: -math.cos(math.pi * supply.start_phase) * supply.gain[0],
        RECTIFIER: 1.3 * supply.nominal_v * supply.gain[0],
    }
    for n, (appliance, element) in enumerate(pairs):
        part, control = parts[n], controls[:, n]
        part["kind"], part["noise_lag"] = element.kind, (4 + n) * NOISE_LAG
        part["behind_gap"], part["breaks_at_zero"] = appliance.behind_gap, appliance.breaks_at_zero
        part["closed"] = appliance.running
        part["cold"] = (element.start_ratio != 1) * (appliance.starting if appliance.running else 1)
        part["stored"] = running_state.get(element.kind, 0) if appliance.running else element.remanence_pu
        part["reactance"], part["cooling"] = element.henries / dt, 1 - dt / element.start_decay_s
        if element.farads:
            part["volts_per_a"] = dt / element.farads
            part["series_siemens"] = 1 / (element.ohms + dt / element.farads + element.henries / dt)
        control["drive"], control["firing"], control["cutoff"] = element.drive, element.firing, element.cutoff
        toggles_s[n, : len(appliance.toggles_s)] = appliance.toggles_s
    return parts, toggles_s, controls


def _pack(circuit: Circuit, dt: float) -> Packed:
    supply = circuit.supply
    halves = np.zeros(len(supply.hz), integrator.HALF_CYCLE)
    gap, bands = np.zeros(1, integrator.GAP), np.zeros(3, integrator.NOISE_BAND)
    halves["gain"], halves["hz"], halves["signal"] = supply.gain, supply.hz, supply.signal
    if circuit.gap:
        halves["restrike_v"], halves["burning_v"] = circuit.gap.restrike_v, circuit.gap.burning_v
        gap[GAP_CONSTANTS] = attrgetter(*GAP_CONSTANTS)(circuit.gap)
        gap["model"], gap["conductance"] = circuit.gap.model, integrator.BLEED_SIEMENS
        bands["keep"] = 1 / (1 + 2 * np.pi * _NOISE_CORNERS_HZ * dt)
        powers = circuit.gap.noise_tilt ** (2.0 * np.arange(3))
        powers /= powers.mean()
        bands["gain"] = circuit.gap.noise_v * 0.577 * np.sqrt((1 - bands["keep"] ** 2) * powers)
    network = Network(
        dt=dt,
        peak_v=2**0.5 * supply.nominal_v,
        has_gap=circuit.gap is not None,
        gap_next_door=circuit.gap is not None and circuit.gap_next_door,
        **{name: float(getattr(supply, name)) for name in Network._fields if hasattr(supply, name)},
    )
    # The shape wraps, with a point to spare for rounding.
    shape = np.append(supply.shape, supply.shape[:2])
    return Packed(network, shape, halves, *_pack_parts(circuit, dt), gap, bands)


def solve(circuit: Circuit, rate_hz: int, rng: np.random.Generator, voltage: bool = False) -> Solution:
    """Integrate the circuit implicitly at `rate_hz`."""
    if circuit.supply.half_cycle_starts_s()[-2] < circuit.duration_s:
        raise ValueError("the supply has fewer half-cycles than the circuit lasts")
    packed = _pack(circuit, 1 / rate_hz)
    amperes = np.empty(round(LEAD_S * rate_hz) + round(circuit.duration_s * rate_hz), np.float32)
    noise = rng.random(len(amperes) + (4 + len(packed.parts)) * NOISE_LAG, np.float32)
    volts = np.empty(len(amperes) if voltage else 0, np.float32)
    integrator.integrate(packed, noise, amperes, volts)
    steps, heat = packed.halves["ignition_step"], packed.halves["arc_a2s"]
    ignition_s = np.where(steps > 0, steps / rate_hz - LEAD_S, np.nan)
    return Solution(amperes, ignition_s, np.sqrt(2 * circuit.supply.hz * heat), volts)
