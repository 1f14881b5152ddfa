"""A capture as all the channels that an arc detector reads: its current, and any voltage or auxiliary."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.amperes import ampere_scale, check_rate, checked_current
from arcforge.recordings.formats import open_source
from arcforge.recordings.headings import TO_BASE_UNIT, WAV_FULL_SCALE, Heading, unit_of
from arcforge.recordings.mains import NOMINAL_HZ
from arcforge.recordings.recording import PathLike, Reader, Recording, Scale, resampled
from arcforge.recordings.source import Channel as Column
from arcforge.recordings.source import Source, warn
from arcforge_codegen.description import Channel

_IN_BASE_UNITS = TO_BASE_UNIT | {"kV": 1e3}
_MAINS_V = (70, 320)  # RMS, from a low 100 V supply to a high 260 V one
_SAGGED_V = 50
_LOAD_A = 0.5
_EXPORTING_POWER_FACTOR = -0.3
_NOTABLE_SHARE, _IMPLAUSIBLE_SHARE = 0.02, 0.25  # of samples beyond a channel's range
_BELOW_ZERO = 0.02  # of a unipolar channel's full scale; a probe's offset stays within it
_GIVE_SCALES = "a scale for each channel, as in 10+200, with --scale or a manifest's scale column"


def load_sensors(
    path: PathLike,
    wanted: Sequence[Channel],
    channel: str | None = None,
    scale: Scale = None,
    rate: float | None = None,
    mains_hz: float | None = None,
) -> Recording:
    """`(frames, channels)` in the order and the units of `wanted`, whose first is the current.

    `channel` names the current's column, or every channel's. A lone `scale` is the current's.
    """
    reader, scales = _reader(path, wanted, channel, scale, rate)
    whole = reader.recording()
    check_rate(whole.path, whole.rate_hz)
    (samples,) = _checked(iter([whole.samples]), reader, wanted, scales, mains_hz)
    return Recording(samples, whole.rate_hz, whole.channel_names, whole.path)


def stream_sensors(
    path: PathLike,
    wanted: Sequence[Channel],
    rate_hz: float,
    channel: str | None = None,
    scale: Scale = None,
    rate: float | None = None,
    mains_hz: float | None = None,
) -> Iterator[np.ndarray]:
    """`load_sensors` at `rate_hz`, in bounded memory. A refusal may follow blocks, so read to the end."""
    reader, scales = _reader(path, wanted, channel, scale, rate)
    check_rate(reader.source.path, from_hz := reader.rate_hz())
    blocks = _checked(reader.blocks(), reader, wanted, scales, mains_hz)
    return resampled(reader.source.path, blocks, from_hz, rate_hz)


def _is_current(heading: Heading) -> bool:
    return heading.unit.endswith("A") or heading.names_current


def _is_line_voltage(heading: Heading) -> bool:
    is_across_gap = re.search("arc|gap", heading.name, re.IGNORECASE)
    return (heading.unit.endswith("V") or heading.names_voltage) and not (
        _is_current(heading) or is_across_gap
    )


def _find(
    source: Source, wanted: Sequence[Channel], among: list[Column], known: list[Column]
) -> list[Column]:
    """Those after the `known` go by name. Failing that, the current and the voltage go by their unit."""
    found: list[Column | None] = [*known]
    for each in wanted[len(known) :]:
        named = [column for column in source.matches(each.name) if column in among and column not in found]
        found.append(named[0] if len(named) == 1 else None)
    columns: list[Column] = []
    for each, column in zip(wanted, found, strict=True):
        fits = {"current": _is_current, "voltage": _is_line_voltage}.get(each.kind)
        free = [other for other in among if other not in (*found, *columns)]
        likely = [column] if column else [other for other in free if fits and fits(other.heading)]
        if len(likely) != 1:
            raise InputError(
                f"{source.path}: the project reads {_joined(wanted)}, and {'several' if likely else 'none'} "
                f"of the channels {', '.join(other.name for other in among)} can be taken for {each.name!r}. "
                "If the file has them all, name them in that order, joined by +, with --channel or a "
                "manifest's channel column"
            )
        columns += likely
    return columns


def _joined(channels: Sequence[Channel | Column]) -> str:
    return "+".join(channel.name for channel in channels)


def _choose(source: Source, wanted: Sequence[Channel], given: str | None, scale: Scale) -> list[Column]:
    if given is None and len(wanted) > 1:
        # An array or a WAV file has nothing but its order to go by.
        is_bare = all(
            column.heading.unit in ("", WAV_FULL_SCALE) and column.name == f"CH{number}"
            for number, column in enumerate(source.channels, 1)
        )
        is_named = any(source.matches(each.name) for each in wanted)
        if is_bare and not is_named and len(source.channels) == len(wanted):
            return source.channels
        return _find(source, wanted, source.channels, [])
    named = source.select(given)
    if len(named) == 1:
        return _find(source, wanted, source.channels, named)
    if len(set(named)) < len(named):
        raise InputError(f"{source.path}: {_joined(named)} names one channel twice")
    if all(set(source.matches(each.name)) & set(named) for each in wanted):
        return _find(source, wanted, named, [])
    if len(named) == len(wanted):
        return named
    # A manifest for a project with more channels also serves one with fewer, so that the two can be compared.
    currents = [_is_current(column.heading) for column in named]
    if len(named) > len(wanted) and not any(currents[1:]) and (currents[0] or isinstance(scale, tuple)):
        return _find(source, wanted, named, named[:1])
    if len(wanted) == 1:
        raise InputError(
            f"{source.path}: an arc recipe takes one channel, the current, unless it is set for more"
        )
    raise InputError(
        f"{source.path}: the project reads {_joined(wanted)}, so name as many channels, joined by + and in "
        f"that order, not {_joined(named)}"
    )


def _extra_scale(source: Source, column: Column, wanted: Channel, scale: float | None) -> float:
    """The scale with which `load` gives this column in the channel's unit."""
    if scale is not None:
        return scale
    stated, unit = column.heading.unit, unit_of(wanted.unit) or wanted.unit
    if stated in ("", WAV_FULL_SCALE):
        return column.full_scale or 1.0
    are_related = stated[-1] == unit[-1:] and unit_of(stated) and unit_of(unit)
    if column.ratio == 0 or not (are_related or stated.casefold() == unit.casefold()):
        held = "holds secondary values and states no ratio" if column.ratio == 0 else f"is in {stated}"
        raise InputError(
            f"{source.path}: channel {column.name} {held}, but the project reads {wanted.name!r} in "
            f"{wanted.unit or 'no unit'}; give {_GIVE_SCALES}"
        )
    still_to_base = _IN_BASE_UNITS.get(stated, 1.0) / TO_BASE_UNIT.get(stated, 1.0)
    return (column.ratio or 1.0) * still_to_base / _IN_BASE_UNITS.get(unit, 1.0)


def _reader(
    path: PathLike, wanted: Sequence[Channel], given: str | None, scale: Scale, rate: float | None
) -> tuple[Reader, list[float | None]]:
    """Also the scale that was given for each channel."""
    source = open_source(Path(path))
    columns = _choose(source, wanted, given, scale)
    if len({column.timing for column in columns}) > 1:
        raise InputError(f"{path}: channels {_joined(columns)} differ in rate or length")
    scales: list[float | None] = [None] * len(columns)
    if isinstance(scale, tuple):
        named = source.select(given) if given else []
        scaled = named if len(named) > 1 else columns
        if len(scale) != len(scaled):
            raise InputError(f"{path}: {len(scale)} scales are given for the channels {_joined(scaled)}")
        scales = [scale[scaled.index(column)] for column in columns]
    else:
        scales[0] = scale
    extra = (_extra_scale(source, *each) for each in zip(columns[1:], wanted[1:], scales[1:], strict=True))
    return Reader(source, columns, (ampere_scale(source, columns[0], scales[0]), *extra), rate), scales


def _cycle_powers(block: np.ndarray, frames: int) -> np.ndarray:
    """For each cycle, the mean of the current squared, of the voltage squared, and of their product."""
    cycles = block[: len(block) // frames * frames, :2].reshape(-1, frames, 2)
    amperes, volts = np.moveaxis(cycles - cycles.mean(axis=1, keepdims=True), 2, 0)
    pairs = ((amperes, amperes), (volts, volts), (amperes, volts))
    return np.column_stack([np.einsum("ij,ij->i", *pair) / frames for pair in pairs])


def _check_voltage(path: Path, column: Column, powers: np.ndarray) -> None:
    amperes, volts = np.sqrt(powers[:, :2].T)
    is_loaded = amperes > _LOAD_A
    # A fault pulls the voltage down, and the capture may begin before the supply is on.
    found_v = volts.max()
    if is_loaded.any() and (loaded_v := np.percentile(volts[is_loaded], 75)) < _SAGGED_V:
        found_v = loaded_v
    if not _MAINS_V[0] <= found_v <= _MAINS_V[1]:
        raise InputError(
            f"{path}: channel {column.name} holds {found_v:.3g} V RMS, which is no mains voltage; choose the "
            f"line voltage at the device's terminals, and if it is a probe's output, give {_GIVE_SCALES}"
        )
    power_factors = powers[is_loaded, 2] / np.maximum(amperes * volts, 1e-9)[is_loaded]
    if is_loaded.any() and np.percentile(power_factors, 90) < _EXPORTING_POWER_FACTOR:
        warn(
            path,
            "power flows out of the circuit throughout. Unless a generator feeds it, one probe is reversed: "
            "give that one a negative scale",
        )


def _check_range(path: Path, column: Column, wanted: Channel, share: float, has_scale: bool) -> None:
    low = -wanted.full_scale if wanted.bipolar else 0
    found = (
        f"{share:.0%} of channel {column.name} is outside the range of {wanted.name!r}, "
        f"{low:g} to {wanted.full_scale:g} {wanted.unit}"
    )
    if share > _IMPLAUSIBLE_SHARE and not has_scale:
        raise InputError(f"{path}: {found}; correct its full_scale or bipolar, or give {_GIVE_SCALES}")
    if share > _NOTABLE_SHARE:
        warn(path, f"{found}, and saturates")


def _checked(
    blocks: Iterator[np.ndarray],
    reader: Reader,
    wanted: Sequence[Channel],
    scales: Sequence[float | None],
    mains_hz: float | None,
) -> Iterator[np.ndarray]:
    """Pass the blocks on, and then judge each channel."""
    has_voltage = any(channel.kind == "voltage" for channel in wanted)
    cycle = round(reader.rate_hz() / (mains_hz or NOMINAL_HZ[0]))
    highest = np.array([channel.full_scale for channel in wanted[1:]])
    lowest = -highest * [1 if channel.bipolar else _BELOW_ZERO for channel in wanted[1:]]
    outside, frames = np.zeros(len(highest)), 0
    powers: list[np.ndarray] = []
    for block in checked_current(blocks, reader, scales[0], mains_hz):
        outside += ((block[:, 1:] < lowest) | (block[:, 1:] > highest)).sum(axis=0)
        frames += len(block)
        if has_voltage and len(block) >= cycle:
            powers.append(_cycle_powers(block, cycle))
        yield block
    if powers:
        _check_voltage(reader.source.path, reader.channels[1], np.concatenate(powers))
    for number, count in enumerate(outside, 1):
        column, has_scale = reader.channels[number], scales[number] is not None
        _check_range(reader.source.path, column, wanted[number], count / frames, has_scale)
