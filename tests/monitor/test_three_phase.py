"""The three-phase simulator against what the textbooks say of each neutral."""

import numpy as np
import pytest

from arcforge.simulation.feeder import network
from arcforge.simulation.feeder.network import BRANCH, CYCLE_STEPS, PLAIN, SOURCE, STRIKE
from arcforge.simulation.feeder.three_phase import EVENTS, NEUTRALS, Feeder

HZ, VOLTS, FARADS, HENRIES = 50, 8000.0, 4e-6, 5e-3
OMEGA, NEUTRAL, EARTH = 2 * np.pi * HZ, 3, 4
PHASORS = VOLTS * np.exp(-2j * np.pi * np.arange(3) / 3)


def branch(start, end, kind=PLAIN, **values):
    row = np.zeros(1, BRANCH)
    for name, value in ({"start": start, "end": end, "kind": kind, "opens": np.inf} | values).items():
        row[name] = value
    return row


def solved(earthing, fault, strikes=(), cycles=40):
    """The fault's current, and the phases' voltages."""
    branches = np.concatenate(
        [
            *(branch(phase, EARTH, ohms=5, elastance=1 / FARADS) for phase in range(3)),
            fault,
            *(branch(NEUTRAL, phase, SOURCE, ohms=0.3, henries=HENRIES, phase=phase) for phase in range(3)),
            *(branch(NEUTRAL, EARTH, **values) for values in earthing),
        ]
    )
    emf = (PHASORS * np.exp(2j * np.pi * np.arange(CYCLE_STEPS) / CYCLE_STEPS)[:, None]).imag
    loads, strikes = np.zeros((CYCLE_STEPS, EARTH)), np.array(list(strikes), STRIKE)
    steps, burnt = network.solve(
        branches, strikes, emf, loads, np.ones(cycles + 1), float(HZ), 1.0, np.arange(4)
    )
    return steps[:, 3], steps[:, 4:7], burnt


def amplitude(wave, cycle=-2):
    return 2 * np.abs(np.fft.rfft(wave[cycle * CYCLE_STEPS :][:CYCLE_STEPS], axis=0)[1]) / CYCLE_STEPS


COIL = {"ohms": 2, "henries": 1 / (3 * OMEGA**2 * FARADS)}


@pytest.mark.parametrize("earthing", [[], [COIL, {"ohms": 5000}], [{"ohms": 40}], [{"ohms": 0.1}]])
def test_an_earth_fault_draws_the_current_of_the_sequence_networks(earthing):
    line, cable = 0.3 + 1j * OMEGA * HENRIES, 5 + 1 / (1j * OMEGA * FARADS)
    neutral = sum(1 / (each["ohms"] + 1j * OMEGA * each.get("henries", 0)) for each in earthing)
    positive, zero = 1 / (1 / line + 1 / cable), 1 / (neutral / (3 + neutral * line) + 1 / cable)
    amps, _, _ = solved(earthing, branch(0, EARTH, ohms=10, closes=4.25), cycles=120)
    expected = 3 * VOLTS * positive / line / (2 * positive + zero + 30)
    assert amplitude(amps) == pytest.approx(abs(expected), rel=0.02)


def test_a_coil_lets_the_voltage_creep_back_at_the_rate_of_its_losses():
    arc = branch(0, EARTH, network.ARC, ohms=5, volts=100)
    _, volts, burnt = solved([COIL | {"ohms": 0}, {"ohms": 8000}], arc, [(4, 0, 0.9 * VOLTS, 0.01, np.inf)])
    assert burnt[0, 0] == pytest.approx(4 + np.arcsin(0.9) / (2 * np.pi), abs=0.01)
    assert burnt[0, 1] < 4.8
    siemens = 1 / 8000 + (5 + 0.3) * 3 * (OMEGA * FARADS) ** 2
    left = amplitude(volts.mean(axis=1), 16) / amplitude(volts.mean(axis=1), 6)
    assert left == pytest.approx(np.exp(-10 / HZ * siemens / (6 * FARADS)), rel=0.05)


@pytest.mark.parametrize("event", EVENTS)
def test_every_event_starts_when_it_is_due_on_a_feeder_that_was_steady(event):
    for seed, neutral in enumerate(NEUTRALS):
        feeder = Feeder.drawn(np.random.default_rng(seed), 50, 20, neutral)
        feeder.add(event, 6)
        waves = feeder.solved()
        before = waves.volts[3 * CYCLE_STEPS : 6 * CYCLE_STEPS].reshape(3, -1)
        assert np.abs(np.diff(before, axis=0)).max() < 0.1 * waves.phase_volts
        assert np.abs(waves.volts).max() < 10 * waves.phase_volts
        assert 6 <= waves.spans[0][0] < 6.5
