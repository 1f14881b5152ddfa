"""From the true current or voltage to what reaches the ADC."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.signal import butter, firwin, resample_poly

from arcforge.simulation.circuit import LEAD_S
from arcforge.simulation.dice import Dice


@dataclass(frozen=True)
class Sensor:
    """A voltage's sensor has volts where this says amperes."""

    bandwidth_hz: float
    noise_a: float
    order: int = 2
    droop_hz: float = 0.0
    """A transformer's lower corner."""
    gain: float = 1.0
    offset_a: float = 0.0
    step_a: float = 0.0
    """The step of a coarser converter ahead of the project's own, as in an oscilloscope's file."""
    clip_a: float = np.inf
    glitches_per_s: float = 0.0
    pickup_a: float = 0.0
    pickup_hz: float = 0.0
    """One-sided pulses of interference, which are not locked to the mains."""
    recorded_hz: int | None = None
    """The signal passes through a recording at this lower rate."""


def mounted(dice: Dice, sensor: Sensor) -> Sensor:
    """The same sensor as one unit of a batch: any polarity, and some error in gain and offset."""
    gain = dice.uniform(0.95, 1.05) * (-1 if dice.chance(0.5) else 1)
    return replace(sensor, gain=gain, offset_a=dice.uniform(-0.5, 0.5))


def random_sensor(dice: Dice, own: Sensor, rate_hz: int, peak_a: float) -> Sensor:
    """Any plausible probe or recorder, with its range chosen for a current of `peak_a`."""
    range_a = max(peak_a, 0.5) * (dice.uniform(0.6, 1) if dice.chance(0.04) else dice.log_uniform(1.1, 12))
    slower = [rate for rate in (4000, 5000, 6400, 8000, 10_000, 12_500, 20_000, 25_000) if rate < rate_hz]
    return replace(
        mounted(dice, replace(own, bandwidth_hz=dice.log_uniform(2000, 25_000))),
        noise_a=dice.log_uniform(0.004, 0.12) if dice.chance(0.7) else peak_a * dice.log_uniform(0.001, 0.03),
        order=int(dice.rng.integers(1, 5)),
        droop_hz=dice.log_uniform(0.2, 6) if dice.chance(0.3) else 0.0,
        step_a=range_a / 2.0 ** dice.rng.integers(7, 12) if dice.chance(0.5) else 0.0,
        clip_a=range_a if dice.chance(0.5) else np.inf,
        glitches_per_s=dice.log_uniform(1, 300) if dice.chance(0.15) else 0.0,
        recorded_hz=int(dice.rng.choice(slower)) if slower and dice.chance(0.3) else None,
    )


def mounted_divider(dice: Dice, own: Sensor, current: Sensor) -> Sensor:
    """One unit of the voltage's sensor, wired with the polarity of the `current`'s.

    Its filter makes it lag, and a coupling capacitor or a transformer makes it lead by up to a degree.
    """
    return replace(
        own,
        bandwidth_hz=own.bandwidth_hz * dice.uniform(0.85, 1.15),
        droop_hz=dice.log_uniform(0.1, 1) if dice.chance(0.5) else 0.0,
        gain=math.copysign(dice.uniform(0.95, 1.05), current.gain),
        offset_a=dice.uniform(-3, 3),
    )


def random_divider(dice: Dice, own: Sensor, current: Sensor) -> Sensor:
    """Any plausible voltage probe or transformer, on the same recorder as the `current`'s sensor."""
    range_v = math.sqrt(2) * dice.volts * dice.log_uniform(1.2, 3)
    return replace(
        mounted_divider(dice, replace(own, bandwidth_hz=dice.log_uniform(1000, 25_000)), current),
        noise_a=dice.log_uniform(0.05, 3),
        order=int(dice.rng.integers(1, 3)),
        droop_hz=dice.log_uniform(0.2, 4) if dice.chance(0.4) else 0.0,
        step_a=range_v / 2.0 ** dice.rng.integers(7, 12) if current.step_a else 0.0,
        glitches_per_s=current.glitches_per_s,
        recorded_hz=current.recorded_hz,
    )


@cache
def _filter(order: int, quarter_octaves: int, kind: str) -> NDArray[np.float64]:
    return butter(order, 2 ** (quarter_octaves / 4), kind, output="sos")


def _corner(hz: float, rate_hz: int) -> int:
    """Corners lie on a grid, because designing a filter takes longer than running it."""
    return min(round(4 * np.log2(2 * hz / rate_hz)), -1)


@cache
def _interpolator(ratio: int) -> NDArray[np.float32]:
    """What `resample_poly` would design anew for each signal."""
    return np.asarray(firwin(20 * ratio + 1, 1 / ratio, window=("kaiser", 5.0)), np.float32)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _sampled(
    amperes: NDArray[np.float32], sections: NDArray[np.float64], stride: float
) -> NDArray[np.float32]:
    """Filtered by second-order sections, and read at every `stride` steps."""
    signal = amperes.copy()
    for n in range(len(sections)):
        b0, b1, b2, _, a1, a2 = sections[n]
        x1 = x2 = y1 = y2 = 0.0
        for step in range(len(signal)):
            # The small offset keeps the state from decaying into slow denormal numbers.
            x = signal[step] + 1e-9
            y = b0 * x + b1 * x1 + b2 * x2 - a2 * y2 - a1 * y1
            signal[step], x1, x2, y1, y2 = y, x, x1, y, y1
    count = math.ceil(len(signal) / stride)
    for sample in range(count):
        step = min(int(sample * stride), len(signal) - 2)
        signal[sample] = signal[step] + (signal[step + 1] - signal[step]) * (sample * stride - step)
    return signal[:count]


def sense(
    amperes: NDArray[np.float32], solver_hz: int, rate_hz: int, sensor: Sensor, rng: np.random.Generator
) -> NDArray[np.float32]:
    """The solver's current as sampled at `rate_hz`, from time zero on."""
    bandwidth_hz = min(sensor.bandwidth_hz, 0.45 * (sensor.recorded_hz or np.inf))
    sections = _filter(sensor.order, _corner(bandwidth_hz, solver_hz), "lowpass")
    if sensor.droop_hz:
        sections = np.vstack([sections, _filter(1, _corner(sensor.droop_hz, solver_hz), "highpass")])
    signal = _sampled(amperes, sections, solver_hz / (sensor.recorded_hz or rate_hz))

    noise = rng.standard_normal(len(signal), np.float32)
    noise[rng.integers(len(signal), size=rng.poisson(sensor.glitches_per_s * len(amperes) / solver_hz))] *= 10
    noise *= sensor.noise_a
    signal *= sensor.gain
    signal += sensor.offset_a
    signal += noise
    if sensor.pickup_a:
        turns = rng.random() + np.arange(len(signal)) * sensor.pickup_hz / (sensor.recorded_hz or rate_hz)
        signal += sensor.pickup_a * np.maximum(1 - np.abs(turns % 1 - 0.5) / rng.uniform(0.01, 0.08), 0)
    signal.clip(-sensor.clip_a, sensor.clip_a, out=signal)
    if sensor.step_a:
        signal = np.rint(signal / np.float32(sensor.step_a)) * np.float32(sensor.step_a)
    if sensor.recorded_hz and sensor.recorded_hz != rate_hz:
        taps = _interpolator(max(rate_hz, sensor.recorded_hz) // math.gcd(rate_hz, sensor.recorded_hz))
        signal = resample_poly(signal, rate_hz, sensor.recorded_hz, window=taps, padtype="edge")
    lead, ratio = round(LEAD_S * solver_hz), solver_hz // rate_hz
    return signal[lead // ratio :][: (len(amperes) - lead) // ratio]
