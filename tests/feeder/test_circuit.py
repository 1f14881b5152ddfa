"""The feeder's solver against phasors and SciPy's integrator, and each event against its definition."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from arcforge.simulation import feeder as classes
from arcforge.simulation.feeder import RATE_HZ
from arcforge.simulation.feeder.circuit import BANK, CORE, SUBSTEPS, solve
from arcforge.simulation.feeder.events import draw

FRAMES, CLOSING, CYCLE = 1900, 600, RATE_HZ / 60
# A frame is the mean of its steps' ends.
TIMES_S = (np.arange(FRAMES) + (SUBSTEPS + 1) / (2 * SUBSTEPS)) / RATE_HZ


def drawn(label, seed):
    return draw(np.random.default_rng(seed), label, FRAMES, CLOSING)


def steady(label, seed):
    feeder, event = drawn(label, seed)
    return feeder._replace(load_gains=np.ones(FRAMES)), event


@pytest.mark.parametrize("seed", range(5))
def test_a_lasting_fault_settles_on_the_phasor_solution(seed):
    feeder, event = steady(classes.CONSTANT_IMPEDANCE, seed)
    orders = np.array([1, 3, 5, 7])
    s = 2j * np.pi * feeder.hz * orders
    line = 1 / (feeder.line_ohms + s * feeder.line_henries)
    shunt = 1 / (feeder.load_ohms + s * feeder.load_henries) + 1 / event.ohms
    shunt += 1 / (feeder.cable_ohms + 1 / (s * feeder.cable_farads))
    amps = line * (feeder.source_v - (line * feeder.source_v - feeder.harmonic_a) / (line + shunt))
    expected = (amps * np.exp(s * TIMES_S[:, None] + 1j * orders * feeder.phase)).sum(axis=1).imag
    sensed = solve(feeder, event._replace(clears_s=np.inf))[0]
    np.testing.assert_allclose(sensed[-300:], expected[-300:], atol=0.002 * expected.max())


@pytest.mark.parametrize("label", [classes.CAPACITOR, classes.INRUSH])
def test_a_bank_and_a_core_follow_their_differential_equations(label):
    feeder, event = steady(label, 2)
    # The solver resolves a switching to one step, so let it fall in the middle of one.
    event = event._replace(closes_s=event.closes_s + 0.5 / (SUBSTEPS * RATE_HZ))

    def slopes(time_s, state):
        line_a, load_a, cable_v, stored = state
        rotors = np.exp(1j * np.array([1, 3, 5, 7]) * (2 * np.pi * feeder.hz * time_s + feeder.phase))
        spare_a = line_a - load_a - (feeder.harmonic_a @ rotors).imag
        closed, amps = time_s > event.closes_s, 0
        if closed and event.kind == BANK:
            amps = (cable_v + feeder.cable_ohms * spare_a - stored) / (feeder.cable_ohms + event.ohms)
        elif closed:
            below = np.clip(stored, -event.knee_wb, event.knee_wb)
            amps = below / event.magnetising_henries + (stored - below) / event.saturated_henries
        volts = cable_v + feeder.cable_ohms * (spare_a - amps)
        return [
            ((feeder.source_v @ rotors).imag - feeder.line_ohms * line_a - volts) / feeder.line_henries,
            (volts - feeder.load_ohms * load_a) / feeder.load_henries,
            (spare_a - amps) / feeder.cable_farads,
            closed * (volts - event.ohms * amps) if event.kind == CORE else amps / event.farads,
        ]

    times_s = (SUBSTEPS * (CLOSING - 100) + 1 + np.arange(SUBSTEPS * 500)) / (SUBSTEPS * RATE_HZ)
    start = [0, 0, 0, event.remanent_wb]
    expected = solve_ivp(slopes, (0, times_s[-1]), start, "LSODA", times_s, rtol=1e-6, atol=1e-4).y[0]
    sensed, event_a, _ = solve(feeder, event)[:, CLOSING - 100 : CLOSING + 400]
    # BDF2 rings half a percent slow at 800 Hz, which adds up over a bank's dozen swings.
    np.testing.assert_allclose(
        sensed, expected.reshape(-1, SUBSTEPS).mean(axis=1), atol=0.06 * np.abs(event_a).max()
    )


@pytest.mark.parametrize(
    ("label", "shortest", "longest"), [(classes.SUB_CYCLE, 0.125, 0.55), (classes.MULTI_CYCLE, 1, 4.05)]
)
def test_incipient_faults_strike_near_the_voltage_peak_and_clear_themselves(label, shortest, longest):
    for seed in range(60):
        _, amps, volts = solve(*drawn(label, seed))
        assert abs(volts[CLOSING - 1]) > 0.8 * np.abs(volts[CLOSING - 167 : CLOSING]).max()
        assert shortest - 0.1 <= (np.flatnonzero(amps)[-1] - CLOSING) / CYCLE <= longest


@pytest.mark.parametrize("seed", range(5))
def test_an_arc_burns_at_its_voltage_whatever_the_current(seed):
    feeder, event = drawn(classes.MULTI_CYCLE, seed)
    _, amps, volts = solve(feeder, event._replace(arc_volts=np.array([2000.0])))
    crest = CLOSING + 60 + np.abs(amps[CLOSING + 60 :]).argmax()
    gap_v = abs(volts[crest] - event.ohms * amps[crest])
    assert gap_v == pytest.approx(2000 + event.arc_ohms * abs(amps[crest]), rel=0.06)


def test_inrush_is_one_sided_and_decays():
    for seed in range(30):
        amps = solve(*drawn(classes.INRUSH, seed))[1, CLOSING:]
        first, last = np.abs(amps[:167]).max(), np.abs(amps[-167:]).max()
        assert min(amps.max(), -amps.min()) < 0.1 * first
        assert last < first
