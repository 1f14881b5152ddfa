"""One phase of the feeder, and its solver.

    source ── sensor ── line ──┬──────────┬───────┬── switch ── event: a fault, a bank or a transformer
                               cable's C  load    the load's harmonics

Each step replaces every inductor and capacitor by its BDF2 companion. That is implicit, so the arc cannot
make it unstable, and of second order, so it does not damp a bank's ringing.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from arcforge.simulation.feeder import RATE_HZ

OPEN, RESISTOR, ARC, BANK, CORE = range(5)

SUBSTEPS = 4
_STEP_S = 1 / (RATE_HZ * SUBSTEPS)
_STRUCK_SIEMENS = 0.01


class Feeder(NamedTuple):
    hz: float
    phase: float
    """Of the source's sine at time zero, in radians."""
    source_v: NDArray[np.complex128]
    harmonic_a: NDArray[np.complex128]
    """Both are peak phasors of the odd harmonics, from the fundamental up."""
    line_ohms: float
    line_henries: float
    cable_farads: float
    cable_ohms: float
    """In series with the capacitance, for the losses that damp its ringing."""
    load_ohms: float
    load_henries: float
    load_gains: NDArray[np.float64]
    """The load's admittance at each frame, relative to the above. Its length is the simulation's."""


class Event(NamedTuple):
    kind: int
    closes_s: float
    ohms: float = 0.0
    clears_s: float = math.inf
    """A fault ends at its first current zero after this time."""
    arc_volts: NDArray[np.float64] = np.zeros(1)
    """The burning voltage of each strike in turn."""
    arc_ohms: float = 0.0
    arc_tau_s: float = 1.0
    restrike_ratio: float = 1.0
    """The gap breaks down again at this many times its burning voltage."""
    farads: float = 1.0
    remanent_wb: float = 0.0
    knee_wb: float = 0.0
    magnetising_henries: float = 1.0
    saturated_henries: float = 1.0


@njit(inline="always")
def _history(state: tuple[float, float]) -> float:
    """BDF2 takes a derivative as (1.5 * new - this) / step. A state is its last two values, newest first."""
    return 2 * state[0] - 0.5 * state[1]


@njit(inline="always")
def _core_amps(event: Event, open_v: float, ohms: float, flux_history: float) -> float:
    """Solves flux' = open_v - ohms * amps exactly, on whichever straight part of the curve it lands."""
    unloaded_wb, drop = (flux_history + _STEP_S * open_v) / 1.5, _STEP_S * ohms / 1.5
    amps = unloaded_wb / (event.magnetising_henries + drop)
    knee_a = event.knee_wb / event.magnetising_henries
    if abs(amps) <= knee_a:
        return amps
    excess_wb = abs(unloaded_wb) - event.knee_wb - drop * knee_a
    return math.copysign(knee_a + excess_wb / (event.saturated_henries + drop), amps)


@njit(cache=True, nogil=True)
def solve(feeder: Feeder, event: Event) -> NDArray[np.float64]:
    """From rest, rows of each frame's mean: the sensor's amperes, and the event's amperes and volts."""
    result = np.zeros((3, len(feeder.load_gains)))
    line_siemens = 1 / (feeder.line_ohms + 1.5 * feeder.line_henries / _STEP_S)
    unit_load_siemens = 1 / (feeder.load_ohms + 1.5 * feeder.load_henries / _STEP_S)
    cable_step_ohms, bank_step_ohms = _STEP_S / (1.5 * feeder.cable_farads), _STEP_S / (1.5 * event.farads)
    cable_siemens = 1 / (feeder.cable_ohms + cable_step_ohms)
    arc_memory = math.exp(-_STEP_S / event.arc_tau_s)
    rotor, turn = np.exp(1j * feeder.phase), np.exp(2j * math.pi * feeder.hz * _STEP_S)

    line_a = unit_load_a = cable_v = bank_v = (0.0, 0.0)
    flux_wb = (event.remanent_wb, event.remanent_wb)
    amps, arc_siemens, strikes, cleared = 0.0, 0.0, 0, False
    for step in range(SUBSTEPS * len(feeder.load_gains)):
        frame, time_s = step // SUBSTEPS, (step + 1) * _STEP_S
        rotor *= turn
        source_v, drawn_a, harmonic, double = 0.0, 0.0, rotor, rotor * rotor
        for order in range(len(feeder.source_v)):
            source_v += (feeder.source_v[order] * harmonic).imag
            drawn_a += (feeder.harmonic_a[order] * harmonic).imag
            harmonic *= double

        # What the event sees of the rest of the circuit: a voltage behind a resistance.
        gain = feeder.load_gains[frame]
        behind_line_v = source_v + feeder.line_henries * _history(line_a) / _STEP_S
        behind_load_v = -feeder.load_henries * _history(unit_load_a) / _STEP_S
        behind_cable_v = _history(cable_v) / 1.5
        node_ohms = 1 / (line_siemens + gain * unit_load_siemens + cable_siemens)
        open_v = node_ohms * (
            line_siemens * behind_line_v
            + gain * (unit_load_siemens * behind_load_v - drawn_a)
            + cable_siemens * behind_cable_v
        )

        ohms, at_zero = node_ohms + event.ohms, amps * open_v < 0
        cleared = cleared or (time_s > event.clears_s and (at_zero or amps == 0))
        if time_s <= event.closes_s or cleared:
            amps = 0.0
        elif event.kind == RESISTOR:
            amps = open_v / ohms
        elif event.kind == ARC:
            burning_v = event.arc_volts[strikes % len(event.arc_volts)]
            if at_zero:
                arc_siemens, strikes = 0.0, strikes + 1
            elif arc_siemens > 0:
                # Kizilcay: the conductance relaxes towards that of a steady arc at this current.
                steady_siemens = abs(amps) / (burning_v + event.arc_ohms * abs(amps))
                arc_siemens = steady_siemens + arc_memory * (arc_siemens - steady_siemens)
            elif strikes == 0 or abs(open_v) > event.restrike_ratio * burning_v:
                arc_siemens = _STRUCK_SIEMENS
            amps = open_v * arc_siemens / (1 + ohms * arc_siemens)
        elif event.kind == BANK:
            amps = (open_v - _history(bank_v) / 1.5) / (ohms + bank_step_ohms)
            bank_v = (_history(bank_v) / 1.5 + bank_step_ohms * amps, bank_v[0])
        elif event.kind == CORE:
            amps = _core_amps(event, open_v, ohms, _history(flux_wb))
            flux_wb = ((_history(flux_wb) + _STEP_S * (open_v - ohms * amps)) / 1.5, flux_wb[0])

        volts = open_v - node_ohms * amps
        line_a = (line_siemens * (behind_line_v - volts), line_a[0])
        unit_load_a = (unit_load_siemens * (volts - behind_load_v), unit_load_a[0])
        cable_v = (behind_cable_v + cable_step_ohms * cable_siemens * (volts - behind_cable_v), cable_v[0])
        result[0, frame] += line_a[0] / SUBSTEPS
        result[1, frame] += amps / SUBSTEPS
        result[2, frame] += volts / SUBSTEPS
    return result
