"""Three-phase waves by formula, which owe nothing to the simulator that the monitor learns from."""

import numpy as np

CHANNELS = ("Ia", "Ib", "Ic", "In", "Va", "Vb", "Vc")
LOAD_A, PHASE_V = 200, 11_000


class Feeder:
    """Times are in cycles. Each method adds to `samples`."""

    def __init__(self, cycles, rate_hz=10_000, mains_hz=60, seed=0):
        self.time = np.arange(round(cycles * rate_hz / mains_hz)) * mains_hz / rate_hz
        self.angles = 2 * np.pi * (self.time[:, None] - np.arange(3) / 3)
        self.amps, self.volts = LOAD_A * np.sin(self.angles - 0.5), PHASE_V * np.sin(self.angles)
        self.noise = np.random.default_rng(seed).normal(0, 0.005, (len(self.time), 6))

    @property
    def samples(self):
        amps, volts = self.amps + LOAD_A * self.noise[:, :3], self.volts + PHASE_V * self.noise[:, 3:]
        return np.column_stack([amps, amps.sum(axis=1), volts])

    def fault(self, cycle, phase, cycles):
        """To a solidly earthed neutral, from that cycle's voltage peak on. Returns its start."""
        start = cycle + 0.25 + phase / 3
        burning = (self.time >= start) & (self.time < start + cycles)
        self.amps[:, phase] += 5 * LOAD_A * np.sin(self.angles[:, phase]) * burning
        self.volts[burning, phase] *= 0.7
        return start

    def earth_fault(self, start, phase):
        """For good, with an isolated neutral: the load is as before, and the whole star is displaced."""
        earthed = self.time >= start
        self.volts -= 0.95 * self.volts[:, [phase]] * earthed[:, None]
        self.amps[:, phase] += 0.1 * LOAD_A * np.cos(self.angles[:, phase]) * earthed
        return self

    def load_step(self, start, factor):
        self.amps[self.time >= start] *= factor
        return self
