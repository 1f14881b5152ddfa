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


def _octaves(value):
    return 256 * np.log2(np.maximum(value, 1))


def _rms(values):
    return np.sqrt(np.mean(values**2) + 1)


def _compress(value, knee):
    ratio = np.log2(np.maximum(np.abs(value), 1e-9) / knee)
    return 256 * np.sign(value) * np.where(ratio > 2, ratio, np.clip(ratio + 2, 0, 4) ** 2 / 8)


def _fit(block, reference, slope):
    block, reference, slope = (x - x.mean() for x in (block, reference, slope))
    gain = shift = 0.0
    for _ in range(6):
        gain = np.clip((block - shift * slope) @ reference / (reference @ reference + 1e-9), 0, 2)
        shift = np.clip((block - gain * reference) @ slope / (slope @ slope + 1e-9), -4, 4)
    return block - gain * reference - shift * slope, gain, shift


def _novelty(points, half_period, front):
    length, reach, fits = front.vmd.length, front.slope_reach, []
    for half_cycles in (1, 2, 4):
        places = np.arange(len(points) - length - reach, len(points) + reach) - half_cycles * half_period
        past = (-1) ** half_cycles * np.interp(places, np.arange(len(points)), points)
        fits.append(_fit(points[-length:], past[reach:-reach], (past[2 * reach :] - past[: -2 * reach]) / 2))
    return fits


def _profiles(points, roughness, novelty, rms, front):
    window, edges = front.window_points, np.array(front.bin_edges())
    widths = np.diff(edges)
    means = np.add.reduceat(points[-2 * window :], np.r_[edges[:-1], window + edges[:-1]]) / np.tile(
        widths, 2
    )
    phasor = means @ np.exp(-2j * np.pi * np.arange(48) / 48) / 24
    trough = (phasor * np.exp(2j * np.pi * np.arange(48) / 48)).real.argmin()
    phases = (trough + np.arange(24)) % 48
    bins = phases % 24
    slopes = np.diff(means)[23:] * 2 * window / (24 * (widths + np.roll(widths, 1)))

    def pooled(values, size):
        sums = np.add.reduceat(values, edges[:-1])[bins]
        return sums.reshape(-1, size).sum(axis=1) / widths[bins].reshape(-1, size).sum(axis=1)

    features = np.r_[
        _compress(np.where(phases < 24, -1, 1) * slopes[bins], rms / 32),
        256 * np.log2(np.sqrt(pooled(novelty[-window:] ** 2, 2) + 1 / 16) / rms),
        256 * np.log2((pooled(roughness, 4) + 1) / rms),
    ]
    return features, _octaves(np.hypot(abs(phasor), 1)), trough // 24 * window + edges[trough % 24]


def _events(points, mean, rms, trough, period, front):
    window, step, fine = front.window_points, front.event_step, (front.event_step + 1) // 2
    sums = np.r_[0, np.cumsum(points)]

    def box(at, size=step):
        return sums[at] - sums[at - size]

    def bend(at, size=step):
        return (box(at + size, size) - 2 * box(at, size) + box(at - size, size)) / (8 if size > 2 else 4)

    def ratio(above, below):
        return np.clip(256 * np.log2((max(above, 0) + 1) / (below + 1)), -1024, 1536)

    def unrest(at, count):
        return 256 * np.log2((np.abs(np.diff(points[at - 2 : at + count], 2)).mean() + 1) / rms)

    places = len(points) - window - 3 * step + np.arange(window)
    stretch, reach = np.arange(-7 * step, -2 * step), np.arange(-(window // 4), window // 4 + 1)
    calm = np.abs(bend(places[:, None] + stretch, fine)).mean(axis=1) + 2 + rms // 512
    echoes = np.abs(bend(places[:, None] - period + np.array([-step, 0, step]))).max(axis=1)
    sizes, features = np.abs(bend(places)), []
    for at in places[
        [sizes.argmax(), (np.abs(bend(places, fine)) / calm).argmax(), (2 * sizes - 3 * echoes).argmax()]
    ]:
        phase = (at - len(points) + 4 * window - trough) % (2 * window)
        sign = 1 if phase < window else -1
        peak = np.abs(bend(at + np.arange(-fine, fine + 1))).argmax() - fine
        size, like = abs(bend(at + peak)), np.sign(bend(at + peak)) * bend(at - period + reach)
        features += [
            phase % window,
            _compress(sign * (box(at - 2 * step) / step - mean), rms / 8),
            ratio(size * len(stretch), np.abs(bend(at + stretch)).sum() + len(stretch)),
            unrest(at - 7 * step, 5 * step),
            unrest(at + step, 2 * step),
            ratio(like[window // 4 + peak], size),
            ratio(like.max(), size),
            ratio(abs(reach[like.argmax()] - peak), 0),
            *_compress(sign * np.diff(box(at + step * np.arange(-4, 4))) / step, rms / 32),
        ]
    return features


def half_cycle_features(counts, front):
    """A row for each window, in the device's units."""
    window, per_point, unit = front.window_points, front.frames_per_point, 2.0 ** (15 - front.adc_bits)
    frames = unit * counts[: len(counts) // front.window_frames * front.window_frames]
    stream = frames.reshape(-1, per_point).mean(axis=1)
    stream = np.r_[np.full(front.kept_points, stream[0]), stream]
    roughness = (
        np.abs(np.diff(np.r_[frames[0], frames[0], frames], 2)).reshape(-1, window, per_point).mean(axis=2)
    )
    half_period, rows = front.half_period_points, []
    for age in range(len(roughness)):
        points = stream[(age + 1) * window :][: front.kept_points]
        mean, rms = points[-2 * window :].mean(), np.hypot(points[-2 * window :].std(), 1)
        level, now = _octaves(rms), points[-window:]
        fits = _novelty(points, half_period, front)
        leftovers = [_octaves(_rms(fit[0])) - level for fit in fits]
        novelty, gain, shift = min(fits, key=lambda fit: fit[0] @ fit[0])
        whole = 2 if 2 * fits[2][0].var() < fits[1][0].var() else 1
        if leftovers[whole] <= -512 and min(age, 5) > 2**whole:
            half_period -= (
                fits[whole][2] * front.slope_reach / 2**whole / (3 if leftovers[whole] < -896 else 8)
            )
            half_period = np.clip(half_period, *(front.half_period_points * np.array([0.97, 1.03])))
        profiles, fundamental, trough = _profiles(points, roughness[age], novelty, rms, front)
        modes = mode_features(*vmd_modes(4 * novelty, front.vmd))
        modes[:, [0, 1, 4]] -= level + 512
        steps = [np.abs(now - points[-window - lag : -lag]).max() for lag in (1, 2 * front.slope_reach)]
        rows.append(
            np.r_[
                (level - _octaves(unit), min(age, 5), _octaves(np.ptp(now)) - level, fundamental - level),
                np.sum(np.abs(now - mean) <= rms / 8),
                _octaves(np.array(steps)) - level,
                (*leftovers, 4096 * gain, 4096 * abs(shift)),
                profiles,
                _events(points, mean, rms, trough, round(2 * half_period), front),
                modes.ravel(),
            ]
        )
    return np.array(rows)
