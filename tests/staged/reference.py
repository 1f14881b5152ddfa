"""The phase front end in floating point, as the yardstick for its fixed-point error."""

import numpy as np
from scipy.interpolate import make_interp_spline

from front_end.reference import mode_features, vmd_modes


def companded(values, knee):
    return np.sign(values) * 12 * np.log2(1 + np.minimum(np.abs(values) / knee, 1023))


def _point_edges(front, advances):
    """Times in samples. A point takes the width that held when it began."""
    edges = [0.0]
    for window, advance in enumerate(advances):
        while edges[-1] <= (window + 1) * front.window_frames + 1e-6:
            edges.append(edges[-1] + front.window_frames / advance)
    return np.array(edges)


def _running_mean(rows, span):
    means = [0 * rows[0]]
    for count, row in enumerate(rows):
        means.append(means[-1] + (row - means[-1]) / min(count + 1, span))
    return np.array(means)


def _innovation(values):
    """A four-stage lattice that moves each reflection by 12/4096 against the sign of its gradient."""
    reflections, delayed, errors = np.zeros(4), np.zeros(4), []
    for forward in values:
        backward = forward
        for stage, (k, old) in enumerate(zip(reflections, delayed, strict=True)):
            delayed[stage], forward, backward = backward, forward - k * old, old - k * forward
            reflections[stage] = np.clip(k + np.sign(forward * old) * 12 / 4096, -1, 1)
        errors.append(forward)
    return np.array(errors)


def phase_features(counts, front, hertz):
    """Levels, mode features and traces, given the frequency that the device had after each window."""
    size, frames = front.points, front.window_frames
    advances = [size, *(2 * size * hertz * frames / front.rate_hz)][: len(hertz)]
    edges = _point_edges(front, advances)
    amperes = np.r_[counts[0], counts] * front.full_scale_a / 2 ** (front.adc_bits - 1)
    times = np.arange(len(amperes))
    points = np.diff(make_interp_spline(times, amperes, 1).antiderivative()(edges)) / np.diff(edges)
    bends = np.r_[0, np.abs(np.diff(np.diff(amperes), prepend=0)).cumsum()]
    roughness = np.diff(np.interp(edges, times, bends)) / np.diff(edges)
    cycles = np.resize(points, (len(points) // (2 * size) + 1, 2 * size))
    deviation, change = ((cycles - x).ravel() for x in (_running_mean(cycles, 8)[:-1], np.roll(cycles, 1, 0)))
    deviation[: 2 * size] = change[: 2 * size] = 0
    innovation, floor = (
        _innovation(np.diff(deviation, prepend=0)),
        front.knee_floor_q4 / 16 / front.units_per_ampere,
    )

    levels, modes, traces, mean_step = [], [], [], np.zeros(size)
    for window in range(len(hertz)):
        end = np.searchsorted(edges, (window + 1) * frames + 1e-6) - 1
        numbers = np.arange(end - 2 * size, end)
        cycle = np.where(numbers < 0, -points[numbers % size], points[numbers])
        cycle = cycle - cycle.mean()
        turns = np.exp(1j * np.pi * numbers / size)
        wave = 2 * np.mean(cycle / turns) * turns
        knee = floor + cycle.std() / 512
        latest, sign = numbers[size:], np.where(wave.imag > 0, -1, 1)[size:]
        places, half, distortion = latest % size, 1 - 2 * (latest // size % 2), cycle - wave.real
        distortion_step = np.diff(distortion)[-size:]
        mean_step[places] += (half * distortion_step - mean_step[places]) / min(window + 1, 8)
        signed = [np.diff(cycle)[-size:], distortion[size:], distortion_step, half * mean_step[places]]
        signed += [cycle[size:] + cycle[:size], deviation[latest]]
        trace = np.empty(front.trace_shape)
        trace[places] = np.column_stack(
            [
                np.clip(40 * sign * cycle[size:] / (cycle.std() + knee), -127, 127),
                64 * sign * wave.real[size:] / abs(wave[0]),
                *(companded(sign * values, knee) for values in signed),
                companded(sign * innovation[latest], np.abs(innovation[latest]).mean() + floor / 2),
                companded(roughness[latest], knee),
            ]
        )
        traces.append(trace)
        levels.append(256 * np.log2(cycle.std() + knee))
        block = change[latest].reshape(-1, 2).mean(axis=1) / knee * 256 + 1e-9
        modes.append(mode_features(*vmd_modes(block, front.vmd)) - 2048 * np.array([1, 1, 0, 0, 1, 0]))
    return np.array(levels), np.array(modes), np.array(traces)
