"""A capture as amperes of mains current, or a refusal that says why it is not that."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.formats import open_source
from arcforge.recordings.headings import TO_BASE_UNIT, WAV_FULL_SCALE
from arcforge.recordings.mains import NOMINAL_HZ, check_mains
from arcforge.recordings.recording import PathLike, Reader, Recording, Scale, resampled
from arcforge.recordings.source import Channel, Source, warn

_SLOWEST_FOR_ARCS_HZ = 2000
_JUDGED_SECONDS = 8
_SPECTRUM_RATE_HZ = 10_000
_IDLE_A = 0.1  # RMS; hum and ripple on a circuit with no load stay below it
_PROBE_OFFSET_A = 1.5  # a steady reading beyond this is a direct current
_SENSOR_BIAS_A = 50.0  # a steady reading beyond this, under an alternating current, is the sensor's zero
_GIVE_SCALE = "with --scale or a manifest's scale column (1 if the values are amperes)"


def load_amperes(
    path: PathLike,
    channel: str | None = None,
    scale: Scale = None,
    rate: float | None = None,
    mains_hz: float | None = None,
) -> Recording:
    """Like `load`, but with no `scale` the file itself must show that its values are amperes.

    Direct current is refused, and so is any frequency but `mains_hz` (by default, 50 or 60).
    """
    reader = _reader(path, channel, scale, rate)
    current = reader.recording()
    check_rate(current.path, current.rate_hz)
    (samples,) = checked_current([current.samples], reader, scale, mains_hz)
    return replace(current, samples=samples[:, 0])


def stream_amperes(
    path: PathLike,
    rate_hz: float,
    channel: str | None = None,
    scale: Scale = None,
    rate: float | None = None,
    mains_hz: float | None = None,
    slowest_hz: float = _SLOWEST_FOR_ARCS_HZ,
) -> Iterator[np.ndarray]:
    """`load_amperes` at `rate_hz`, in bounded memory. A refusal may follow blocks, so read to the end."""
    reader = _reader(path, channel, scale, rate)
    check_rate(reader.source.path, from_hz := reader.rate_hz(), slowest_hz)
    blocks = checked_current(reader.blocks(), reader, scale, mains_hz)
    return (block[:, 0] for block in resampled(reader.source.path, blocks, from_hz, rate_hz))


def ampere_scale(source: Source, channel: Channel, scale: Scale) -> float:
    """The scale with which `load` gives this channel in amperes."""
    heading, own = channel.heading, channel.ratio or channel.full_scale
    if isinstance(scale, tuple):
        raise InputError(f"{source.path}: {len(scale)} scales are given for the one channel {channel.name}")
    if scale is not None:
        if own and abs(abs(scale) / own - 1) > 0.01:
            warn(source.path, f"read at the given scale of {scale:g}, in place of the file's own {own:g}")
        # With mA, a scale of 0.001 means the conversion that is made anyway.
        return float(np.sign(scale)) if not own and TO_BASE_UNIT.get(heading.unit) == abs(scale) else scale
    where = f"{source.path}: channel {channel.name}"
    if heading.unit in ("V", "uV", "mV", "kV") or (not heading.unit and heading.names_voltage):
        raise InputError(
            f"{where} is in volts, not amperes; choose the current with --channel or, if this is a current "
            f"probe's output, give its amperes for each volt {_GIVE_SCALE}"
        )
    if heading.unit not in ("", "A", "uA", "mA", "kA", WAV_FULL_SCALE):
        raise InputError(
            f"{where} has the unit {heading.unit!r}, which is not understood as amperes"
            f"{source.may_be_garbled(heading.unit)}; give the amperes for each unit {_GIVE_SCALE}"
        )
    if not (heading.unit or heading.names_current) and (doubt := source.may_be_garbled(heading.text)):
        raise InputError(f"{where} may hide a unit in its name{doubt}; give its scale {_GIVE_SCALE}")
    if channel.ratio == 0:
        raise InputError(f"{where} holds secondary values and states no ratio; give the ratio {_GIVE_SCALE}")
    return own or 1.0


def _reader(path: PathLike, channel: str | None, scale: Scale, rate: float | None) -> Reader:
    source = open_source(Path(path))
    chosen, *others = source.select(channel)
    if others:
        raise InputError(f"{path}: an arc recipe takes one channel, the current")
    return Reader(source, [chosen], ampere_scale(source, chosen, scale), rate)


def check_rate(path: Path, rate_hz: float, slowest_hz: float = _SLOWEST_FOR_ARCS_HZ) -> None:
    if rate_hz < slowest_hz:
        raise InputError(
            f"{path}: a sample rate of {rate_hz:g} Hz is too slow to show an arc; record at 5 kHz or more"
        )


def checked_current(
    blocks: Iterable[np.ndarray], reader: Reader, scale: Scale, mains_hz: float | None
) -> Iterator[np.ndarray]:
    """Pass the blocks on, and then judge the current's strongest seconds, as a capture may begin idle."""
    path, rate_hz, channel = reader.source.path, reader.rate_hz(), reader.channels[0]
    strongest: list[tuple[float, np.ndarray]] = []
    bias = None
    for block in blocks:
        seconds = np.array_split(block[:, 0], max(1, round(len(block) / rate_hz)))
        strongest += [(float(np.ptp(second)) * len(second), second) for second in seconds]
        strongest = heapq.nlargest(_JUDGED_SECONDS, strongest, key=lambda pair: pair[0])
        if bias is None:
            first = seconds[0]
            biased = len(first) > 0.03 * rate_hz and abs(first.mean()) > max(_SENSOR_BIAS_A, first.std())
            bias = float(first.mean()) * biased
        yield block - bias * (np.arange(block.shape[1]) == 0) if bias else block
    seconds = [second for _, second in strongest]
    if scale is None and not channel.full_scale:
        _refuse_counts(path, channel, seconds)
    _check_alternating(path, seconds, rate_hz, mains_hz)
    if bias:
        warn(path, f"its offset of {bias:.4g} A was taken for the sensor's bias, and removed")


def _refuse_counts(path: Path, channel: Channel, seconds: list[np.ndarray]) -> None:
    peak = max(np.abs(second).max() for second in seconds)
    # Floating-point samples far beyond a WAV file's full scale were written in some unit, as in a .npy.
    if channel.heading.unit == WAV_FULL_SCALE and peak <= 2:
        raise InputError(
            f"{path}: the WAV file does not say how many amperes its full scale is; give that {_GIVE_SCALE}"
        )
    whole = peak and all(np.array_equal(second, second.round()) for second in seconds)
    if whole and not channel.heading.unit.endswith("A"):
        raise InputError(
            f"{path}: channel {channel.name} holds whole numbers with no unit, like a converter's counts; "
            f"give the amperes for each count {_GIVE_SCALE}"
        )


def _check_alternating(path: Path, seconds: list[np.ndarray], rate_hz: float, mains_hz: float | None) -> None:
    if len(seconds[0]) < 0.008 * rate_hz:
        return
    if mains_hz:
        check_mains(str(path), seconds[0], rate_hz, mains_hz)
    hz, amperes = _spectrum(seconds, rate_hz)
    expected_hz = (mains_hz,) if mains_hz else NOMINAL_HZ

    def peak(low: float, high: float) -> float:
        """Between these multiples of the mains frequency."""
        within = np.any([(hz > low * each) & (hz < high * each) for each in expected_hz], axis=0)
        return float(amperes.max(where=within, initial=0))

    top_hz, top = hz[amperes.argmax()], amperes.max()
    # An inverter may cancel a load's fundamental, which leaves the third harmonic and the fifth.
    mains = max(peak(0.9, 1.1), peak(4.7, 5.3) if peak(2.8, 3.2) == top else 0)
    if top_hz < expected_hz[0]:
        # Mains current may be twice as strong near zero, where a fault's offset lies, and 1.3 times as
        # strong above that, where it skips half-cycles.
        least_share = 0.25 if top_hz < 5 else 0.5
    else:
        # A weak fundamental must stand out as a line, if the capture is long enough to show lines.
        is_line = mains > 2 * max(peak(0.6, 0.7), peak(1.4, 1.5)) or len(seconds[0]) < 0.03 * rate_hz
        least_share = 0.1 if is_line else 0.5
    foreign = top > _IDLE_A and mains < least_share * top
    level = max((second.mean() for second in seconds), key=abs)
    if abs(level) > max(_PROBE_OFFSET_A, seconds[0].std()) and (foreign or mains < _IDLE_A):
        raise InputError(
            f"{path}: it holds a direct current of {level:.3g} A, and the detector is for AC only; "
            "if the circuit was idle, zero the probe"
        )
    if foreign:
        raise InputError(
            f"{path}: at a sample rate of {rate_hz:g} Hz its current alternates at {top_hz:.3g} Hz, not at "
            f"the mains' {' or '.join(f'{each:g}' for each in expected_hz)} Hz; check the sample rate "
            "(--rate, or a manifest's rate column) and the time column's unit. The detector is for AC only"
        )


def _spectrum(parts: list[np.ndarray], rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies under 1 Hz apart, and the RMS of a sine that would give the parts' mean power at each."""
    pooled = max(1, int(rate_hz // _SPECTRUM_RATE_HZ))
    size = 1 << int(1.5 * max(rate_hz, *map(len, parts)) / pooled).bit_length()
    power = np.zeros(size // 2 + 1)
    for part in parts:
        wave = part[: len(part) // pooled * pooled].reshape(-1, pooled).mean(axis=1)
        if len(wave):
            power += 2 * len(part) * np.abs(np.fft.rfft(wave - wave.mean(), size) / len(wave)) ** 2
    return np.fft.rfftfreq(size, pooled / rate_hz), np.sqrt(power / sum(map(len, parts)))
