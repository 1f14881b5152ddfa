"""What line sensors and their recorder make of a three-phase feeder, and signals that no feeder gives."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from arcforge.simulation.dice import Dice
from arcforge.simulation.feeder.network import CYCLE_STEPS
from arcforge.simulation.feeder.three_phase import Waveforms

Samples = NDArray[np.float64]

UPSTREAM, DOWNSTREAM = range(2)
CURRENTS, RESIDUAL_CURRENT, VOLTAGES, RESIDUAL_VOLTAGE = slice(0, 3), 3, slice(4, 7), 7
"""The columns of a recording."""

Oddity = Literal["tone", "noise", "square", "sweep", "offset", "frozen", "pulses"]
ODDITIES: tuple[Oddity, ...] = ("tone", "noise", "square", "sweep", "offset", "frozen", "pulses")


def _leaky_sum(values: Samples, frames: float) -> Samples:
    return lfilter([1.0], [1.0, -math.exp(-1 / frames)], values, axis=0)


def _sampled(dice: Dice, steps: NDArray[np.float32], steps_a_frame: float) -> Samples:
    """Half of all recorders have no filter against aliasing, so a spike's height is a matter of luck."""
    places = np.arange(dice.uniform(0, 1), len(steps) - steps_a_frame - 2, steps_a_frame)
    whole, part = places.astype(int), (places % 1)[:, None]
    if (width := round(steps_a_frame)) > 1 and dice.chance(0.5):
        steps = np.mean([steps[n : len(steps) - width + 1 + n] for n in range(width)], axis=0)
    return steps[whole] * (1 - part) + steps[whole + 1] * part


def _currents(dice: Dice, amps: Samples, load_amps: float, cycle_frames: float) -> Samples:
    rng = dice.rng
    sensed = amps * (1 + dice.log_uniform(0.002, 0.05) * rng.standard_normal(3))
    if dice.chance(0.4):
        # A Rogowski coil's integrator misjudges a spike, and is left with an offset that decays.
        bends = np.diff(amps, 2, axis=0, prepend=amps[:1], append=amps[-1:])
        errors = np.where(np.abs(bends) > 0.5 * load_amps, bends, 0) * rng.standard_normal(amps.shape)
        sensed += dice.log_uniform(0.003, 0.06) * _leaky_sum(errors, dice.uniform(1, 8) * cycle_frames)
    noise = load_amps * dice.log_uniform(0.001, 0.05)
    sensed += noise * rng.standard_normal(amps.shape) + 0.02 * load_amps * rng.standard_normal(3)
    if dice.chance(0.1):
        glitches = rng.integers(len(amps), size=1 + int(len(amps) / cycle_frames * dice.log_uniform(0.1, 2)))
        sensed[glitches, rng.integers(3)] += load_amps * 0.1 * rng.standard_normal(len(glitches))
    rail = load_amps * dice.log_uniform(3, 100) if dice.chance(0.5) else math.inf
    phases = sensed.clip(-rail, rail)
    residual = phases.sum(axis=1)
    if dice.chance(0.35):  # A core-balance transformer.
        residual = amps.sum(axis=1) + noise * dice.log_uniform(0.05, 1) * rng.standard_normal(len(amps))
    return np.column_stack([phases, residual])


def _voltages(dice: Dice, volts: Samples, phase_volts: float, cycle_frames: float) -> Samples:
    rng, mixing = dice.rng, np.diag(1 + 0.01 * dice.rng.standard_normal(3))
    if dice.chance(0.65):
        # A sensor of the electric field has its own gain, and picks up the other phases.
        coupling = dice.log_uniform(0.02, 0.25) * rng.uniform(-0.5, 1, (3, 3)) * (1 - np.eye(3))
        mixing = (np.eye(3) + coupling) * np.exp(dice.uniform(0.05, 0.5) * rng.standard_normal(3))
    sensed = np.column_stack([volts @ mixing, volts.mean(axis=1)])
    if dice.chance(0.6):
        frames = dice.log_uniform(0.4, 8) * cycle_frames
        sensed -= _leaky_sum(sensed, frames) * (1 - math.exp(-1 / frames))
    return sensed + phase_volts * dice.log_uniform(0.0005, 0.02) * rng.standard_normal(sensed.shape)


def recorded(dice: Dice, waves: Waveforms, sensor: int, rate_hz: float) -> Samples:
    """`(frames, 8)` in amperes and volts, from the simulation's start."""
    cycle_frames = rate_hz / waves.hz
    both = _sampled(
        dice, np.hstack([waves.amps[:, sensor], waves.volts[:, sensor]]), CYCLE_STEPS / cycle_frames
    )
    amps = _currents(dice, both[:, :3], waves.load_amps, cycle_frames)
    return np.hstack([amps, _voltages(dice, both[:, 3:], waves.phase_volts, cycle_frames)])


def with_oddity(dice: Dice, samples: Samples, kind: Oddity, onset: int, cycle_frames: float) -> Samples:
    """Interference or a failing sensor, on some channels from the frame `onset` on."""
    rng, result = dice.rng, samples.copy()
    part = result[onset : onset + round(dice.log_uniform(1.5, 20) * cycle_frames)]
    chosen = np.less(rng.random(samples.shape[1]), dice.uniform(0, 1.2))
    chosen[rng.integers(samples.shape[1])] = True
    cycles, order = np.arange(len(part)) / cycle_frames, dice.log_uniform(2.2, 28)
    if kind == "frozen":
        part[:, chosen] = part[0, chosen]
        return result
    shapes = {
        "tone": lambda: np.sin(2 * np.pi * cycles * (order if dice.chance(0.7) else dice.uniform(0.1, 0.6))),
        "noise": lambda: rng.standard_normal(len(part)),
        "square": lambda: np.sign(np.sin(2 * np.pi * cycles * dice.pick({order / 2 + 1: 2, 1 / order: 1}))),
        "sweep": lambda: np.sin(np.pi * order * cycles**2 / cycles[-1]),
        "offset": lambda: np.minimum(cycles / dice.log_uniform(0.01, 8), 1),
        "pulses": lambda: 2.0 * (cycles * (order / 3 + 2.3) % 1 < dice.uniform(0.1, 0.3)),
    }
    sizes = samples.std(axis=0) * dice.log_uniform(0.5, 8) * rng.choice((-1, 1), samples.shape[1])
    part += shapes[kind]()[:, None] * sizes * chosen
    return result
