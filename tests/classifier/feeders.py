"""Toy feeder records whose classes differ by construction, and manifests of them."""

import numpy as np

RATE_HZ = 3000
MAINS_HZ = 60
FRAMES = 600
CHANNELS = ("I_L1", "I_L2", "I_L3", "In")
CYCLES_BY_CLASS = {"brief": 0.4, "lasting": 100, 'three "cycles" */ ü': 3}


def record(rng, cycles, phase=None, onset=None, frames=FRAMES, rate_hz=RATE_HZ):
    """Three phase currents and their sum, with a fault that lasts `cycles` on one phase."""
    cycle = np.arange(frames) * MAINS_HZ / rate_hz
    angles = 2 * np.pi * (cycle[:, None] + rng.random() - np.arange(3) / 3)
    phases = np.sin(angles) + 0.01 * rng.standard_normal(angles.shape)
    onset = rng.uniform(2, 4) if onset is None else onset
    faulted = (cycle >= onset) & (cycle < onset + cycles)
    fault = rng.uniform(2, 4) * np.sin(2 * np.pi * (cycle - onset) + 1) * faulted
    phases[:, rng.integers(3) if phase is None else phase] += fault
    return rng.uniform(20, 60) * np.column_stack([phases, phases.sum(axis=1)])


def write_capture(path, samples, channels=CHANNELS, rate_hz=RATE_HZ):
    table = np.column_stack([np.arange(len(samples)) / rate_hz, samples])
    np.savetxt(path, table, fmt="%.8g", delimiter=",", header=",".join(["time", *channels]), comments="")
    return path


def write_manifest(folder, records, channels=CHANNELS, rate_hz=RATE_HZ):
    """`records` are pairs of a label and its samples. Each is its own group."""
    folder.mkdir(exist_ok=True)
    rows = ["file,label,group"]
    for number, (label, samples) in enumerate(records):
        write_capture(folder / f"{number}.csv", samples, channels, rate_hz)
        quoted = label.replace('"', '""')
        rows.append(f'{number}.csv,"{quoted}",event {number}')
    (folder / "manifest.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder / "manifest.csv"


def faults(each, seed=0):
    rng = np.random.default_rng(seed)
    return [(label, record(rng, cycles)) for label, cycles in CYCLES_BY_CLASS.items() for _ in range(each)]
