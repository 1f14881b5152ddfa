"""A decomposition as files: its arrays, and a plot of each component beside its spectrum."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from arcforge.decomposition.empirical import IntrinsicModes
from arcforge.decomposition.variational import VariationalModes
from arcforge.files import replacing

FORMAT_VERSION = 1
_PLOT_COLUMNS = 2000


def components(signal: np.ndarray, result: VariationalModes | IntrinsicModes) -> dict[str, np.ndarray]:
    """One signal's parts by name. They add up to the signal."""
    if isinstance(result, IntrinsicModes):
        return {f"IMF {k}": imf for k, imf in enumerate(result.imfs, 1)} | {"residue": result.residue}
    pairs = enumerate(zip(result.centres_hz, result.modes, strict=True), 1)
    named = {f"mode {k}, {centre:,.1f} Hz": mode for k, (centre, mode) in pairs}
    return named | {"left over": signal - result.modes.sum(axis=0)}


def save_arrays(
    path: Path, signal: np.ndarray, rate_hz: float, start_s: float, result: VariationalModes | IntrinsicModes
) -> None:
    with replacing(path) as scratch:
        np.savez(
            scratch, version=FORMAT_VERSION, signal=signal, rate_hz=rate_hz, start_s=start_s, **vars(result)
        )


def _outline(x: np.ndarray, y: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest `y` of each run from `starts`: the same picture from far fewer points."""
    if len(x) <= 2 * len(starts):
        return x, y
    starts = np.unique(starts.astype(int))
    extremes = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return np.repeat(x[starts], 2), extremes.ravel()


def save_plot(path: Path, title: str, rows: dict[str, np.ndarray], rate_hz: float, start_s: float) -> None:
    figure = Figure(figsize=(12, 0.9 + 1.05 * len(rows)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots(len(rows), 2, sharex="col", squeeze=False, width_ratios=(2, 1))
    for (waveform, spectrum), (name, values) in zip(axes, rows.items(), strict=True):
        samples = len(values)
        times = start_s + np.arange(samples) / rate_hz
        waveform.plot(*_outline(times, values, np.linspace(0, samples - 1, _PLOT_COLUMNS)), linewidth=0.7)
        waveform.set_ylabel(name.replace(", ", "\n"), fontsize=9)
        waveform.margins(x=0)
        frequencies = np.fft.rfftfreq(samples, 1 / rate_hz)[1:]
        amplitudes = np.abs(np.fft.rfft(values))[1:] * 2 / samples
        starts = np.geomspace(1, len(frequencies), _PLOT_COLUMNS) - 1
        spectrum.semilogx(*_outline(frequencies, amplitudes, starts), linewidth=0.7, color="C1")
    axes[-1, 0].set_xlabel("time, s")
    axes[-1, 1].set_xlabel("frequency, Hz")
    axes[0, 0].set_title("current, A", fontsize=10)
    axes[0, 1].set_title("amplitude spectrum, A", fontsize=10)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
