"""What the reader of each format provides: channels, their timing, and blocks of stored values."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.cells import garbling_note
from arcforge.recordings.headings import Heading, fold

BLOCK_FRAMES = 1 << 18
MAX_LOADED_VALUES = 500_000_000

_log = logging.getLogger("arcforge.recordings")


def warn(path: Path, message: str) -> None:
    """Say what was assumed about a file. Unless logging is configured, it goes to standard error."""
    _log.warning("warning: %s: %s", path, message)


def require_room(path: Path, values: float, advice: str = "split the file") -> None:
    if values > MAX_LOADED_VALUES:
        raise InputError(
            f"{path}: about {values:,.0f} values are more than the {MAX_LOADED_VALUES:,} that are held in "
            f"memory at once; {advice} (detect and inspect take text, .npy, .wav and .tdms of any length)"
        )


@dataclass(frozen=True)
class Timing:
    """A channel's time base. Channels with equal timing can be read together."""

    frames: int  # for text, an estimate from the file's size
    rate_hz: float | None = None  # as the file states it
    column: int | None = None  # of times or of sample numbers
    unit: str = ""  # of that column


@dataclass(frozen=True)
class Channel:
    heading: Heading
    column: int
    timing: Timing
    ratio: float | None = None  # of the transformer, where the values are secondary; 0 if it is not stated
    full_scale: float | None = None  # what a WAV file says that a sample of 1 stands for

    @property
    def name(self) -> str:
        return self.heading.name


@dataclass(frozen=True)
class Block:
    columns: Sequence[np.ndarray]
    lines: Sequence[int] | np.ndarray | None = None  # each row's line in a text file


@dataclass
class Source:
    path: Path
    channels: list[Channel]
    read: Callable[[list[int]], Iterable[Block]]
    encoding: str = "utf-8"  # that its names were read in

    def __post_init__(self) -> None:
        if not self.channels:
            raise InputError(f"{self.path}: it holds no analogue channel")
        seen: Counter[str] = Counter()
        for place, channel in enumerate(self.channels):
            seen[key := fold(channel.name)] += 1
            if seen[key] > 1:
                renamed = replace(channel.heading, name=f"{channel.name} #{seen[key]}")
                self.channels[place] = replace(channel, heading=renamed)

    def may_be_garbled(self, text: str) -> str:
        return garbling_note(text, self.encoding)

    def select(self, wanted: str | Sequence[str] | None) -> list[Channel]:
        if wanted is None:
            if len(self.channels) > 1:
                raise self._choice_error(f"it has {len(self.channels)} channels")
            return self.channels
        names = [str(wanted)] if isinstance(wanted, str | int) else [str(name) for name in wanted]
        if not names:
            raise self._choice_error("the list of channels is empty")
        if len(names) == 1 and not self.matches(names[0]):
            names = [name for name in names[0].split("+") if name.strip()] or names
        chosen = [self._one(name) for name in names]
        if len({channel.timing for channel in chosen}) > 1:
            raise InputError(f"{self.path}: channels {', '.join(names)} differ in rate or length")
        return chosen

    def _one(self, name: str) -> Channel:
        matches = self.matches(name)
        if len(matches) != 1:
            raise self._choice_error(f"it has {'more than one' if matches else 'no'} channel {name!r}")
        return matches[0]

    def matches(self, name: str) -> list[Channel]:
        """The channels that answer to `name` in the strictest sense that any does."""
        senses: list[Callable[[Heading], bool]] = [
            lambda heading: fold(name) == fold(heading.text),
            lambda heading: fold(name) == fold(heading.name),
            lambda heading: _short(name) in (_short(heading.name), _short(heading.stem)),
            lambda heading: fold(name) == fold(heading.name.rpartition(".")[2]),
        ]
        for fits in senses:
            if matches := [channel for channel in self.channels if fits(channel.heading)]:
                # Of channels that the file names alike, the first keeps the plain name.
                return [channel for channel in matches if channel.name == name] or matches
        # A channel that the file calls CH3 is never number 2, wherever it stands.
        placed = [channel for number, channel in enumerate(self.channels, 1) if fold(name) == str(number)]
        return [channel for channel in placed if not _short(channel.heading.stem).isdigit()]

    def _choice_error(self, cause: str) -> InputError:
        choices = ", ".join(channel.name for channel in self.channels)
        return InputError(
            f"{self.path}: {cause}{self.may_be_garbled(choices)}; choose by name or number with --channel "
            f"or a manifest's channel column from: {choices}"
        )


def _short(name: str) -> str:
    """Makers write one input as CH2, C2, Channel_2.Data or 2."""
    return re.sub(
        r"^(?:channel_?(?=\w$)|(?:channel|chan|ch|c)_?(?=\d+$))", "", fold(name).removesuffix(".data")
    )


def spans(frames: int, size: int = BLOCK_FRAMES) -> Iterator[slice]:
    return (slice(start, min(start + size, frames)) for start in range(0, frames, size))
