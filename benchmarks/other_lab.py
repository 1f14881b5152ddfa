"""Captures of an imagined lab, from a simulator that shares no code and no model with arcforge's own.

    python benchmarks/other_lab.py FOLDER [--seed N] [--arcs N] [--healthy N] [--loads NAME...]

The arc is a conductance that follows Mayr's equation near a current zero and Cassie's away from it. Each load
is one series loop. They are seen through a current transformer at 20 kS/s. Nothing here is measured.
"""

import argparse
import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.signal import butter, sosfilt

RATE_HZ = 20_000
_STEPS = 10  # of the solver, for each sample
_SETTLING_S = 0.3


class Loop(NamedTuple):
    ohms: float
    henries: float = 1e-4
    ripple: float = 0.0
    """A commutator's, as a share of the resistance."""
    farads: float = 0.0
    """Behind a bridge, with `drain_ohms` across it."""
    drain_ohms: float = 1.0
    firing: float = 0.0
    """A triac's delay, in half-cycles."""
    jitter: float = 0.0


def _uniform_log(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


LOADS = {
    "kettle": lambda rng, amps: Loop(230 / amps),
    "fan": lambda rng, amps: Loop(230 / amps * 0.85, 230 / amps * rng.uniform(0.3, 0.6) / 314),
    "mixer": lambda rng, amps: Loop(230 / amps, 230 / amps * 0.2 / 314, ripple=rng.uniform(0.05, 0.2)),
    "lamp": lambda rng, amps: Loop(190 / amps, 2e-3, firing=rng.uniform(0.25, 0.5), jitter=0.001),
    "charger": lambda rng, amps: Loop(2.0, 4e-3, farads=amps * 2e-4, drain_ohms=570 / amps),
    # A worn speed control, which fires just after each zero and never twice alike.
    "sander": lambda rng, amps: Loop(
        230 / amps, 230 / amps * 0.03 / 314, 0.05, firing=rng.uniform(0.08, 0.14), jitter=0.03
    ),
}
USUAL_LOADS = ("kettle", "fan", "mixer", "lamp", "charger")


@njit(cache=True)
def _loop_current(volts, turns, loop, firings, commutator, onset, column_v, cooling_w, tau_s, leak_s, step_s):
    amperes, current, conductance, stored_v = np.zeros(len(volts)), 0.0, 0.3, 300.0
    for n in range(len(volts)):
        half, gap_ohms, drive = int(turns[n]), 0.0, volts[n]
        if n >= onset:
            steady = current**2 / (cooling_w[half] + column_v[n] * abs(current))
            conductance += (steady - conductance) * step_s / (tau_s + step_s)
            gap_ohms = 1 / (conductance + leak_s)
        direction = np.sign(current) if current else np.sign(drive)
        if loop.farads:
            drive -= direction * stored_v
            stored_v += (abs(current) - stored_v / loop.drain_ohms) * step_s / loop.farads
        inertia = loop.henries / step_s
        ohms = loop.ohms * (1 + loop.ripple * commutator[n]) + gap_ohms
        following = (drive + inertia * current) / (inertia + ohms)
        is_blocked = loop.firing > 0 and turns[n] - half < firings[half]
        if (loop.farads and following * direction < 0) or (is_blocked and following * current <= 0):
            following = 0.0
        current = amperes[n] = following
    return amperes


def _wander(rng, count, hz, rate_hz):
    """Noise of unit size, up to about `hz`."""
    noise = sosfilt(butter(1, hz, fs=rate_hz, output="sos"), rng.standard_normal(count))
    return noise / noise.std()


def capture(rng, load, seconds, onset_s=np.inf, beside=None):
    """The amperes, and the RMS current of the arc's load without its arc."""
    rate_hz = RATE_HZ * _STEPS
    times_s = np.arange(round((seconds + _SETTLING_S) * rate_hz)) / rate_hz
    turns = 2 * rng.uniform(49.8, 50.2) * times_s + rng.uniform(0, 2)
    volts = rng.uniform(305, 340) * (
        np.sin(np.pi * turns) + rng.uniform(-0.03, 0.03) * np.sin(5 * np.pi * turns)
    )
    halves = int(turns[-1]) + 1

    def current(name, amps, onset_s):
        loop = Loop(*map(float, LOADS[name](rng, amps)))
        firings = loop.firing + loop.jitter * rng.standard_normal(halves)
        bars = (
            np.cumsum(rng.uniform(1500, 4000) * (1 + 0.02 * _wander(rng, len(turns), 5, rate_hz))) / rate_hz
        )
        commutator = 2 * (bars % 1) - 1 + 0.3 * _wander(rng, len(turns), 6000, rate_hz)
        column_v = rng.uniform(14, 32) * np.exp(
            rng.uniform(0.02, 0.35) * _wander(rng, len(turns), 1500, rate_hz)
        )
        cooling_w = _uniform_log(rng, 15, 150) * np.exp(rng.uniform(0.1, 0.9) * rng.standard_normal(halves))
        arc = (
            column_v,
            cooling_w,
            _uniform_log(rng, 4e-6, 1e-4),
            _uniform_log(rng, 1e-3, 4e-3),
        )
        onset = int(min((onset_s + _SETTLING_S) * rate_hz, len(turns)))
        amperes = _loop_current(volts, turns, loop, firings, commutator, onset, *arc, 1 / rate_hz)
        return amperes, float(amperes[round(0.2 * rate_hz) : round(_SETTLING_S * rate_hz)].std())

    amperes, amps = current(load, _uniform_log(rng, 3, 16 if load == "kettle" else 8), onset_s)
    if beside:
        amperes = amperes + current(beside, _uniform_log(rng, 1, 5), np.inf)[0]
    transformer = np.vstack(
        [butter(1, 3, "high", fs=rate_hz, output="sos"), butter(2, 6000, fs=rate_hz, output="sos")]
    )
    sensed = sosfilt(transformer, amperes)[round(_SETTLING_S * rate_hz) :: _STEPS]
    return (sensed + 0.02 * rng.standard_normal(len(sensed))).astype(np.float32), amps


def write_lab(folder, seed, arcs, healthy, loads=USUAL_LOADS, seconds=2.0, one_group=False):
    """Without `one_group`, each capture is its own. A third have a second load beside the first."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [["file", "label", "group", "rate", "start", "end", "arc_current"]]
    for is_arc, number in [(1, n) for n in range(arcs)] + [(0, n) for n in range(healthy)]:
        rng, load = np.random.default_rng([seed, is_arc, number]), loads[number % len(loads)]
        onset_s = round(rng.uniform(0.5, 0.8), 3) if is_arc else np.inf
        beside = rng.choice(USUAL_LOADS) if rng.random() < 1 / 3 else None
        amperes, amps = capture(rng, load, seconds, onset_s, beside)
        name = f"{load}-{'arc' if is_arc else 'healthy'}-{seed}-{number}"
        group = load if one_group else name
        np.save(folder / f"{name}.npy", amperes)
        rows.append([f"{name}.npy", "normal", group, RATE_HZ, "", onset_s if is_arc else "", ""])
        if is_arc:
            rows.append([f"{name}.npy", "arc", group, RATE_HZ, onset_s, "", f"{amps:.2f}"])
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--arcs", type=int, default=12)
    parser.add_argument("--healthy", type=int, default=8)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=USUAL_LOADS)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--one-group", action="store_true")
    print(write_lab(**vars(parser.parse_args())))
