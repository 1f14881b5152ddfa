"""The device's algorithms in floating point, as the yardstick for its fixed-point error."""

import numpy as np
from scipy.fft import dct, idct


def shares(frequencies, centres, alpha):
    weights = 1 / (alpha * (frequencies - centres[:, None]) ** 2 + 1 / 256)
    return weights / (1 + weights.sum(axis=0))


def vmd_modes(block, vmd):
    spectrum = dct(block)
    frequencies = np.arange(vmd.length) / (2 * vmd.length)
    power = (spectrum**2).reshape(vmd.bands, -1) + 1e-30
    band_power = power.sum(axis=1)
    band_frequency = (power * frequencies.reshape(power.shape)).sum(axis=1) / band_power
    centres = 0.5 * np.arange(vmd.modes) / vmd.modes
    for _ in range(vmd.iterations):
        mode_power = shares(band_frequency, centres, vmd.alpha) ** 2 * band_power
        centres = mode_power @ band_frequency / mode_power.sum(axis=1)
    return idct(shares(frequencies, centres, vmd.alpha) * spectrum), centres


def mode_features(modes, centres):
    """In the device's units, a row for each mode."""
    energy = (modes**2).sum(axis=1)
    segments = (modes**2).reshape(len(modes), 16, -1).mean(axis=2)
    sliding = np.sqrt((segments[:, 1:] + segments[:, :-1]).max(axis=1) / 2)

    def octaves(values, floor):
        return 256 * np.log2(np.maximum(values, 2.0**floor))

    return np.column_stack(
        [
            octaves(np.ptp(modes, axis=1), -6),
            octaves(np.sqrt(energy / modes.shape[1]), -6),
            np.diff(modes < 0, axis=1).sum(axis=1),
            octaves(energy / energy.sum(), -24),
            octaves(sliding, -6),
            65536 * centres,
        ]
    )
