"""Manifests: the tables that give recordings their labels and groups."""

import csv
import io
import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings import workbooks
from arcforge.recordings.amperes import load_amperes
from arcforge.recordings.cells import MAY_BE_THOUSANDS, decode, garbling_note, is_number, to_number
from arcforge.recordings.formats import reading
from arcforge.recordings.headings import SECONDS, fold, printable, unit_of
from arcforge.recordings.recording import ChannelChoice, PathLike, Recording, Scale, load
from arcforge.recordings.sensors import load_sensors, stream_sensors
from arcforge_codegen.description import Channel

MAX_MANIFEST_BYTES = 32 << 20
REQUIRED = ("file", "label", "group")
OPTIONAL = ("channel", "scale", "rate", "start", "end", "arc_current")

_ALIASES = {
    "arcamps": "arc_current",
    "arccurrent": "arc_current",
    "arccurrenta": "arc_current",
    "filename": "file",
    "channels": "channel",
    "samplerate": "rate",
    "samplingrate": "rate",
    "stop": "end",
}
_HEADER = re.compile(r"([a-z_]+?)(?:time)?(?:_(k?hz|[mu]?s)|[(\[](.*)[)\]])?")
_FORMULA = "(?=[-=+@])"
_AMPERES = {"": 1.0, "a": 1.0, "arms": 1.0, "ma": 1e-3}
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6}
# Typed times are rounded, so a range may end this far past its file.
_END_SLACK_S = 0.001
_SNIFFED_BYTES = 2048
_LARGEST_SNIFFED_WORKBOOK = 1 << 20


class _SharedFile:
    """Holds a file's samples until every row that cuts a range from them has been loaded."""

    def __init__(self) -> None:
        self.rows = 0
        self._lock = threading.Lock()
        self._held: dict[object, Recording] = {}
        self._served = 0

    def load(self, read: Callable[..., Recording], file: Path, *options: object) -> Recording:
        key = read, repr(options)
        with self._lock:
            if key not in self._held:
                self._held[key] = read(file, *options)
            recording = self._held[key]
            self._served += 1
            if self._served >= self.rows:
                self._held, self._served = {}, 0
        return recording


@dataclass(frozen=True)
class Entry:
    """One row of a manifest. Times are seconds from the file's first sample; None is its start or end."""

    file: Path
    label: str
    group: str
    name: str  # for reports
    where: str  # the manifest and line, for errors
    channel: str | None = None
    scale: Scale = None
    rate_hz: float | None = None
    start_s: float | None = None
    end_s: float | None = None
    arc_amps: float | None = None  # of the arc's own load, where others run beside it
    _shared: _SharedFile = field(default_factory=_SharedFile, repr=False, compare=False)

    @property
    def span_s(self) -> tuple[float, float]:
        return self.start_s or 0.0, self.end_s or math.inf

    def load(self, channel: ChannelChoice = None) -> Recording:
        """The row's samples. `channel` applies where the row names none."""
        return self._range(load, self.channel or channel, self.scale, self.rate_hz)

    def load_amperes(self, mains_hz: float | None = None) -> Recording:
        """The row's current. Its whole file is checked, as `load_amperes` does it."""
        return self._range(load_amperes, self.channel, self.scale, self.rate_hz, mains_hz)

    def load_sensors(self, wanted: Sequence[Channel], mains_hz: float | None = None) -> Recording:
        """The row's `(frames, channels)` for an arc detector. Its whole file is checked."""
        return self._range(load_sensors, wanted, self.channel, self.scale, self.rate_hz, mains_hz)

    def stream_file(self, wanted: Sequence[Channel], rate_hz: float, mains_hz: float) -> Iterator[np.ndarray]:
        """The same of the whole file, at `rate_hz` and in blocks."""
        try:
            yield from stream_sensors(
                self.file, wanted, rate_hz, self.channel, self.scale, self.rate_hz, mains_hz
            )
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from error

    def frames(self, length: int, rate_hz: float) -> slice:
        """The row's own, of a file with `length` of them."""
        start_s, end_s = self.start_s or 0.0, self.end_s or length / rate_hz
        start, end = round(start_s * rate_hz), min(round(end_s * rate_hz), length)
        if end - start < 2 or end_s > length / rate_hz + max(_END_SLACK_S, 1 / rate_hz):
            raise InputError(
                f"{self.where}: {start_s:g} to {end_s:g} s is not within {self.file}, which lasts "
                f"{length / rate_hz:g} s; times count from the file's first sample"
            )
        return slice(start, end)

    def _range(self, read: Callable[..., Recording], *options: object) -> Recording:
        try:
            whole = self._shared.load(read, self.file, *options)
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from error
        if self.start_s is None and self.end_s is None:
            return whole
        return replace(whole, samples=whole.samples[self.frames(len(whole.samples), whole.rate_hz)].copy())


def read_manifests(paths: Iterable[PathLike] | PathLike) -> list[Entry]:
    """The rows of all the manifests. Labels come back in lower case, and groups as first spelled."""
    manifests = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]  # type: ignore[union-attr]
    labels: dict[str, str] = {}
    groups: dict[str, str] = {}
    shared: dict[Path, _SharedFile] = defaultdict(_SharedFile)
    entries = []
    for manifest in {manifest.resolve(): manifest for manifest in manifests}.values():
        for entry in _entries(manifest):
            file = shared[entry.file.resolve()]
            file.rows += 1
            label = labels.setdefault(fold(entry.label), normalize("NFKC", entry.label).lower())
            group = groups.setdefault(fold(entry.group), entry.group)
            entries.append(replace(entry, label=label, group=group, _shared=file))
    for first, second in overlapping(entries):
        # Two channels of one capture may differ: the faulted phase and a healthy one.
        apart = first.channel and second.channel and fold(first.channel) != fold(second.channel)
        if first.label != second.label and not apart:
            raise InputError(
                f"{first.where} labels {first.name} {first.label!r}, but {second.where} labels the same "
                f"samples {second.label!r}; give each row its own start and end"
            )
    return entries


def is_manifest(path: Path) -> bool:
    """Whether a manifest's header is near its top. Captures may be huge, so little is read."""
    with suppress(InputError, OSError, csv.Error), reading(path):
        if path.suffix.lower() in workbooks.SUFFIXES:
            return path.stat().st_size < _LARGEST_SNIFFED_WORKBOOK and bool(table_of(path, _sheet(path)))
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            with path.open("rb") as file:
                return bool(table_of(path, decode(path, file.read(_SNIFFED_BYTES))[0]))
    return False


def overlapping(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """The pairs of rows that cover some of the same time in one file."""
    by_file = defaultdict(list)
    for entry in entries:
        by_file[entry.file.resolve()].append(entry)
    for rows in by_file.values():
        unfinished: list[Entry] = []
        for entry in sorted(rows, key=lambda row: row.span_s[0]):
            unfinished = [other for other in unfinished if other.span_s[1] > entry.span_s[0] + 1e-9]
            yield from ((other, entry) for other in unfinished)
            unfinished.append(entry)


def _entries(manifest: Path) -> list[Entry]:
    with reading(manifest):
        if manifest.is_dir():
            raise InputError(f"{manifest}: it is a folder; name a manifest, a CSV with {', '.join(REQUIRED)}")
        if manifest.stat().st_size > MAX_MANIFEST_BYTES:
            raise InputError(
                f"{manifest}: it is over {MAX_MANIFEST_BYTES >> 20} MB, too large for a manifest"
            )
        if manifest.suffix.lower() in workbooks.SUFFIXES:
            text, encoding = _sheet(manifest), "utf-8"
        else:
            text, encoding = decode(manifest, manifest.read_bytes())
        header, rows, *_ = table_of(manifest, text)
    columns = columns_of(manifest, header)
    entries = []
    for line, cells in rows:
        where = f"{manifest}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{where}: it has more cells than the header; put quotes round a cell with a comma"
            )
        padded = cells + [""] * len(header)
        row = {name: padded[place] for name, (place, _) in columns.items()}
        if any(row.values()) and not (cells[0].startswith("#") and not (manifest.parent / cells[0]).exists()):
            units = {name: unit for name, (_, unit) in columns.items()}
            try:
                entries.append(_entry(manifest, where, row, units))
            except InputError as error:
                raise InputError(f"{error}{garbling_note(''.join(row.values()), encoding)}") from None
    if not entries:
        raise InputError(f"{manifest}: it lists no recordings")
    return entries


def _sheet(manifest: Path) -> str:
    """The workbook's one sheet that has a manifest's header, or else its first."""
    sheets, listing = workbooks.sheets_as_text(manifest, 8 * MAX_MANIFEST_BYTES), []
    for name, text in sheets.items():
        with suppress(InputError):
            table_of(manifest, text)
            listing.append(name)
    if len(listing) > 1:
        raise InputError(
            f"{manifest}: the sheets {', '.join(listing)} each list recordings; join them in one"
        )
    return sheets[(listing or list(sheets))[0]]


class ManifestTable(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line
    header_line: int
    separator: str


def table_of(manifest: Path, text: str) -> ManifestTable:
    """The header, which is the first row that names the required columns, and the rows below it."""
    nearest: set[str] = set()
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        for header in reader:
            named = {_column(cell)[0] for cell in header} & set(REQUIRED)
            if len(named) == len(REQUIRED):
                line = reader.line_num
                rows = [(reader.line_num, [_typed(cell) for cell in row]) for row in reader]
                return ManifestTable(header, rows, line, separator)
            nearest = max(nearest, named, key=len)
    missing = ", ".join(name for name in REQUIRED if name not in nearest)
    raise InputError(
        f"{manifest}: no header row names the column {missing}; a manifest needs {', '.join(REQUIRED)}"
    )


def as_cell(text: str) -> str:
    """`text` marked so that a spreadsheet does not take it for a formula."""
    return re.sub(f"^{_FORMULA}", "'", text)


def _typed(cell: str) -> str:
    """A cell without its padding, or the mark of `as_cell`."""
    return re.sub(f"^'{_FORMULA}", "", cell.strip().strip("\u200b\ufeff\x1a"))


def _column(cell: str) -> tuple[str, str]:
    """The name and unit in a header cell such as `Start (ms)`."""
    parts = _HEADER.fullmatch(fold(cell).strip("#:*"))
    if not parts:
        return "", ""
    name = parts[1].replace("_", "")
    return _ALIASES.get(name, name), parts[2] or parts[3] or ""


def columns_of(manifest: Path, header: list[str]) -> dict[str, tuple[int, str]]:
    columns: dict[str, tuple[int, str]] = {}
    for place, (name, unit) in enumerate(map(_column, header)):
        if name in columns:
            raise InputError(f"{manifest}: it has two columns called {name}")
        if name in REQUIRED + OPTIONAL:
            columns[name] = place, unit
    # Other columns are the user's notes, but a mistyped `scale` must not be taken for one.
    for cell in header:
        name = _column(cell)[0]
        absent = [known for known in OPTIONAL if known not in columns and name not in ("state", "status")]
        for meant in get_close_matches(name, absent, 1, 0.8):
            raise InputError(
                f"{manifest}: is the column {cell!r} meant to be {meant!r}? Correct or rename it"
            )
    return columns


def _entry(manifest: Path, where: str, row: dict[str, str], units: dict[str, str]) -> Entry:
    for name in REQUIRED:
        if not row[name]:
            raise InputError(f"{where}: the {name}{' name' * (name == 'file')} is empty")
    scale = parse_scale(where, row.get("scale"))
    rate, start, end, amps = (
        _number(where, name, row[name], units[name]) if row.get(name) else None
        for name in ("rate", "start", "end", "arc_current")
    )
    if rate is not None and rate <= 0:
        raise InputError(f"{where}: the rate must be above zero")
    if amps is not None and amps <= 0 and fold(row["label"]) == "arc":
        raise InputError(f"{where}: the arc_current must be above zero, or empty if it is not known")
    if (start or 0) < 0 or (end is not None and end <= (start or 0)):
        raise InputError(f"{where}: start must be 0 or more and before end, in seconds from the first sample")
    name = printable(row["file"]).replace("\\", "/")
    if start is not None or end is not None:
        name += f" [{start or 0:g} s to {f'{end:g} s' if end else 'the end'}]"
    file = _find(manifest, where, row["file"])
    label, group = printable(row["label"]), printable(row["group"])
    return Entry(file, label, group, name, where, row.get("channel") or None, scale, rate, start, end, amps)


def parse_scale(where: str, text: str | None) -> Scale:
    """A number, or one for each channel as in `10+200`."""
    if not text:
        return None
    scales = tuple(_number(where, "scale", part, "") for part in re.split(r"(?<=[^eE+])\+", text.strip()))
    if 0 in scales:
        raise InputError(f"{where}: the scale must not be zero")
    return scales if len(scales) > 1 else scales[0]


def _number(where: str, name: str, cell: str, column_unit: str) -> float:
    parts = re.fullmatch(r"[x\xd7]?(.*?)([^\W\d_]*)", fold(cell))
    assert parts
    digits, unit = parts[1], parts[2] or column_unit
    factors = {
        "scale": 1.0 if parts[2] in ("", "x") else None,
        "rate": _HERTZ.get(unit + "hz" if unit in ("", "k") else unit),
        "arc_current": _AMPERES.get(unit),
    }
    factor = factors.get(name, SECONDS.get(unit_of(unit or "s")))
    if not is_number(digits) or factor is None:
        raise InputError(
            f"{where}: the {name} {cell!r} is not a number"
            + (" in a known unit" if is_number(digits) else "")
        )
    # No one samples at 6.4 Hz, nor knows a probe's gain to four digits; a time of 1,250 s is plausible.
    if (
        name in ("rate", "scale")
        and factor == 1
        and MAY_BE_THOUSANDS.fullmatch(digits.replace(".", ",") if name == "rate" else digits)
    ):
        raise InputError(
            f"{where}: the {name} {cell!r} may have a decimal or a thousands mark; "
            "leave the mark out or add a digit"
        )
    return to_number(digits, digits.rfind(",") > digits.rfind(".") and digits.count(",") == 1) * factor


def _find(manifest: Path, where: str, written: str) -> Path:
    """The file that a row names. A path from Windows may have backslashes, another case and a drive."""
    folder = manifest.parent
    if (direct := folder / Path(written).expanduser()).is_file():
        return direct
    windows = PureWindowsPath(written)
    starts = range(1, len(windows.parts)) if windows.drive else [0]
    for start in starts:
        found = folder
        for part in windows.parts[start:]:
            part = part.replace("\\", "/")
            if not (found / part).exists() and found.is_dir():
                alike = [other.name for other in found.iterdir() if fold(other.name) == fold(part)]
                part = alike[0] if len(alike) == 1 else part
            found /= part
        if found.is_file():
            return found
    raise InputError(f"{where}: there is no file {written!r} (paths start from {folder.resolve()})")
