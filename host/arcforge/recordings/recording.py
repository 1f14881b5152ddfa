"""`load` and `stream`: a file of any format as evenly spaced, checked and scaled samples."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.clock import MAX_DRIFT, Clock, UnevenTime, seconds_in
from arcforge.recordings.formats import open_source, reading
from arcforge.recordings.headings import COUNT, TO_BASE_UNIT, Heading
from arcforge.recordings.resampling import MAX_DOWNSAMPLING, MAX_UPSAMPLING, resample_blocks
from arcforge.recordings.source import Block, Channel, Source, Timing, require_room, spans, warn
from arcforge.recordings.variable_step import interpolated, varies_by_design

# Oscilloscopes write 9.9e37 for a sample that is out of range or missing.
_LARGEST_VALUE = 9e37
_MOST_UNEVEN_VALUES = 50_000_000

Result = TypeVar("Result")

PathLike = str | os.PathLike[str]
ChannelChoice = str | Sequence[str] | None
Scale = float | tuple[float, ...] | None
"""One factor, or one for each channel."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Evenly spaced samples: `(frames,)` for one channel, `(frames, channels)` for a list of them."""

    samples: np.ndarray = field(repr=False)
    rate_hz: float
    channel_names: list[str]
    path: Path

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def resampled(self, rate_hz: float) -> "Recording":
        """The same stretch of time at another rate, anti-aliased and with no transient at its ends."""
        if rate_hz == self.rate_hz:
            return self
        _require_positive(self.path, "rate", rate_hz)
        require_room(self.path, self.samples.size * rate_hz / self.rate_hz)
        frames = self.samples.reshape(len(self.samples), -1).astype(float, copy=False)
        samples = np.concatenate(list(resampled(self.path, iter([frames]), self.rate_hz, rate_hz)))
        return replace(self, samples=samples.reshape(-1, *self.samples.shape[1:]), rate_hz=float(rate_hz))


def load(
    path: PathLike, channel: ChannelChoice = None, scale: Scale = 1.0, rate: float | None = None
) -> Recording:
    """Read one channel of a capture, or a list of them, times `scale` or each times its own.

    `channel` may be left out where the file has only one. `rate` is for a file that states none.
    Values in mA, kA or mV become A or V before `scale` applies. With a `scale` of None, a WAV file
    from `export` keeps the full scale that it states. Raises InputError, naming the cause.
    """
    source = open_source(Path(path))
    recording = Reader(source, source.select(channel), scale, rate).recording()
    return replace(recording, samples=_shaped(recording.samples, channel))


def stream(
    path: PathLike,
    rate_hz: float,
    channel: ChannelChoice = None,
    scale: Scale = 1.0,
    rate: float | None = None,
) -> Iterator[np.ndarray]:
    """Blocks that join to exactly `load(...).resampled(rate_hz).samples`, in bounded memory."""
    source = open_source(Path(path))
    _require_positive(source.path, "rate", rate_hz)
    reader = Reader(source, source.select(channel), scale, rate)
    from_hz = reader.rate_hz()
    return (_shaped(block, channel) for block in resampled(source.path, reader.blocks(), from_hz, rate_hz))


def channel_names(path: PathLike) -> list[str]:
    """The names of a file's analogue channels."""
    return [channel.name for channel in open_source(Path(path)).channels]


class Reader:
    """Reads channels that share a time base."""

    def __init__(
        self,
        source: Source,
        channels: list[Channel],
        scale: Scale,
        rate: float | None,
        as_stored: bool = False,
    ):
        self.source = source
        self.channels = channels
        self.timing = channels[0].timing
        self._given_hz = rate
        self._rate_hz: float | None = None
        self._clock: Clock | None = None
        scales = scale if isinstance(scale, tuple) else [scale] * len(channels)
        if len(scales) != len(channels):
            names = "+".join(channel.name for channel in channels)
            raise InputError(f"{source.path}: {len(scales)} scales are given for the channels {names}")
        self._gains = [1.0 if as_stored else self._gain(*each) for each in zip(channels, scales, strict=True)]
        if rate is not None:
            _require_positive(source.path, "rate", rate)
        elif self.timing.rate_hz is None and (self.timing.column is None or self.timing.unit == COUNT):
            raise self._unknown_rate("it has no time column and states no rate")

    def _gain(self, channel: Channel, scale: float | None) -> float:
        scale = (channel.full_scale or 1.0) if scale is None else scale
        if not math.isfinite(scale) or scale == 0:
            raise InputError(f"{self.source.path}: the scale must be a number other than zero, not {scale}")
        unit = channel.heading.unit
        if TO_BASE_UNIT.get(unit) == abs(scale):
            warn(self.source.path, f"{unit} become {unit[1:]} already, and the scale {scale:g} comes on top")
        return scale * TO_BASE_UNIT.get(unit, 1.0)

    def recording(self) -> Recording:
        """All the samples, as `(frames, channels)`."""
        samples = self.consume(self._joined)
        return Recording(samples, self.rate_hz(), [each.name for each in self.channels], self.source.path)

    def _joined(self, blocks: Iterator[np.ndarray]) -> np.ndarray:
        """Concatenate without holding the samples twice. Room that is never written costs nothing."""
        expected, channels = self.timing.frames, len(self.channels)
        require_room(self.source.path, expected * channels)
        samples = np.empty((expected + expected // 4, channels))
        frames = 0
        for block in blocks:
            if frames + len(block) > len(samples):
                require_room(self.source.path, frames * channels)
                samples = np.concatenate([samples[:frames], np.empty((frames // 2 + len(block), channels))])
            samples[frames : frames + len(block)] = block
            frames += len(block)
        return samples[:frames]

    def consume(self, work: Callable[[Iterator[np.ndarray]], Result]) -> Result:
        """Make a first pass with `work`. It starts again if the time step proves to be a simulator's."""
        try:
            result = work(self.blocks())
            if self._clock:
                self._clock.rate_hz()
        except UnevenTime:
            if not self._interpolate():
                raise
            return work(self.blocks())
        return result

    def _interpolate(self) -> bool:
        """Read from an even grid from now on, if the steps vary by design."""
        path, timing, plain = self.source.path, self.timing, Timing(self.timing.frames, 1.0)
        if timing.column is None or timing.frames * len(self.channels) > _MOST_UNEVEN_VALUES:
            return False
        columns = [*self.channels, Channel(Heading.parse("time"), timing.column, plain)]
        stored = Reader(
            self.source, [replace(each, timing=plain) for each in columns], None, None, as_stored=True
        )
        table = stored.recording().samples
        times, values = table[:, -1], table[:, :-1]
        if timing.unit == COUNT or not varies_by_design(times, values):
            return False
        if not (seconds := seconds_in(timing.unit, np.ptp(times) / len(times))):
            raise InputError(f"{path}: its time step varies, so name the time's unit, as in 'time (ms)'")
        own_hz, at = interpolated(times * seconds, values)
        frames, rate_hz = int(np.ptp(times) * seconds * own_hz + 1e-6) + 1, self._given_hz or own_hz

        def read(_: list[int]) -> Iterator[Block]:
            blocks = (at(np.arange(rows.start, rows.stop) / own_hz) for rows in spans(frames))
            return (Block(list(block.T)) for block in resampled(path, blocks, own_hz, rate_hz))

        longest_s = np.diff(times).max() * seconds
        warn(path, f"its time step varies, up to {longest_s:.3g} s; it is interpolated to {rate_hz:g} Hz")
        self.source, self._clock = replace(self.source, read=read), None
        self.timing = Timing(round(frames * rate_hz / own_hz), rate_hz)
        return True

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield `(frames, channels)` blocks, refusing the first gap or value that is not a number."""
        path, time_column = self.source.path, self.timing.column
        clock = None if time_column is None or self._clock else Clock(path, self.timing)
        columns = [channel.column for channel in self.channels]
        names = [*(f"channel {channel.name}" for channel in self.channels), "the time column"]
        frames = 0
        with reading(path):
            for block in self.source.read(columns if time_column is None else [*columns, time_column]):
                place = partial(_place, block, frames)
                values = [np.asarray(column, float) for column in block.columns]
                for name, column in zip(names, values, strict=False):
                    if not -_LARGEST_VALUE < column.min() <= column.max() < _LARGEST_VALUE:
                        row = int(np.argmin(np.abs(column) < _LARGEST_VALUE))
                        found = "is missing or NaN" if np.isnan(column[row]) else f"is {column[row]:g}"
                        raise InputError(f"{path}: the value of {name} at {place(row)} {found}")
                if clock:
                    clock.follow(values[-1], values[:-1], place)
                samples = np.empty((len(values[0]), len(columns)))
                for index, gain in enumerate(self._gains):
                    np.multiply(values[index], gain, out=samples[:, index])
                frames += len(samples)
                yield samples
        if frames < 2:
            raise InputError(f"{path}: it holds {'one sample' if frames else 'no samples'}")
        self._clock = self._clock or clock

    def rate_hz(self) -> float:
        """The sample rate. For a time column this takes a pass over the file, unless one has been made."""
        self._rate_hz = self._rate_hz or self._find_rate_hz()
        return self._rate_hz

    def _find_rate_hz(self) -> float:
        if self.timing.column is not None and self.timing.unit != COUNT and not self._clock:
            self.consume(lambda blocks: sum(map(len, blocks)))
        own = self._clock.rate_hz() if self._clock else self.timing.rate_hz
        if self._given_hz is None:
            if own is None:
                raise self._unknown_rate(
                    "its time column has no known unit, such as 'time (ms)'"
                    + self.source.may_be_garbled(self.timing.unit)
                )
            return own
        if own and abs(own / self._given_hz - 1) > MAX_DRIFT:
            warn(
                self.source.path, f"read at the given {self._given_hz:g} Hz, though the file says {own:g} Hz"
            )
        return float(self._given_hz)

    def _unknown_rate(self, cause: str) -> InputError:
        return InputError(
            f"{self.source.path}: the sample rate is unknown: {cause}; "
            "give it in Hz with --rate or a manifest's rate column"
        )


def _place(block: Block, frames_before: int, row: int) -> str:
    sample = f"sample {frames_before + row + 1}"
    return (
        f"{sample} (index {frames_before + row})"
        if block.lines is None
        else f"line {block.lines[row]} ({sample})"
    )


def _shaped(samples: np.ndarray, channel: ChannelChoice) -> np.ndarray:
    single = samples.shape[1] == 1 and (channel is None or isinstance(channel, str | int))
    return samples[:, 0] if single else samples


def resampled(path: Path, blocks: Iterator[np.ndarray], from_hz: float, to_hz: float) -> Iterator[np.ndarray]:
    if not 1 / MAX_DOWNSAMPLING <= to_hz / from_hz <= MAX_UPSAMPLING:
        raise InputError(
            f"{path}: its rate of {from_hz:g} Hz is too far from the {to_hz:g} Hz that is needed"
        )
    empty = True
    for block in resample_blocks(blocks, from_hz, to_hz):
        empty = False
        yield block
    if empty:
        raise InputError(f"{path}: it is shorter than one sample at {to_hz:g} Hz")


def _require_positive(path: Path, name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{path}: the {name} must be a positive number of Hz, not {value}")
