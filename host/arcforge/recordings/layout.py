"""Finding the numeric table in the first lines of a text capture, whoever wrote it.

The table is the commonest pattern of numeric cells. The rows just above it name its columns, and
every other cell may be half of a setting.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.cells import (
    MAY_BE_THOUSANDS,
    SEPARATORS,
    is_number,
    split_cells,
    stands_for_number,
    to_number,
)
from arcforge.recordings.headings import SECONDS, Heading, fold, setting_key, unit_of

TIME_OF_DAY = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)"
_SAMPLED_LINES = 40
_SOURCE_KEYS = ("source", "channel", "channels", "channeldata", "channelname", "tracename")
_UNIT_KEYS = ("verticalunits", "verticalunit", "yunits", "yunit", "vunit", "yunitlabel", "units", "unit")
_TIME_UNIT_KEYS = ("horizontalunits", "horizontalunit", "xunits", "xunit", "hunit")

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool
    first_line: int  # of the table, counted from 0
    width: int  # beyond this, a row of the table has only empty cells
    headings: dict[int, Heading]  # of the numeric columns; the text is '' where there is none
    head: dict[int, np.ndarray]  # their first values
    time_of_day: int | None  # a column of hh:mm:ss.sss
    settings: list[tuple[str, str]]

    def setting(self, keys: tuple[str, ...], count: int) -> list[str]:
        """One value for each of `count` channels from the settings called one of `keys`, or ''s."""
        for key in keys:
            values = [value for name, value in self.settings if setting_key(name) == key]
            if len(values) == count:
                return values
        return [""] * count

    def described(self, channels: list[int]) -> list[Heading]:
        """The channels' headings, with names and units from the settings where the header has none."""
        own = [self.headings[column] for column in channels]
        vague = len({heading.name for heading in own}) < len(own) or all(
            not heading.text or unit_of(heading.text) or fold(heading.text) == "value" for heading in own
        )
        sources = self.setting(_SOURCE_KEYS, len(own)) if vague else [""] * len(own)
        units = [unit_of(unit.rpartition(":")[2]) for unit in self.setting(_UNIT_KEYS, len(own))]
        return [
            Heading.parse(source or heading.text or f"CH{number}", heading.unit or unit)
            for number, (heading, source, unit) in enumerate(zip(own, sources, units, strict=True), 1)
        ]

    @property
    def stated_time_unit(self) -> str:
        units = (unit_of(value) for key, value in self.settings if setting_key(key) in _TIME_UNIT_KEYS)
        return next((unit for unit in units if unit in SECONDS), "")


def find_layout(path: Path, lines: list[str]) -> Layout:
    separator = _separator(lines)
    rows = [split_cells(line, separator) for line in lines]
    patterns = [tuple(i for i, cell in enumerate(row) if stands_for_number(cell)) for row in rows]
    votes = Counter(filter(None, patterns))
    if not votes:
        raise InputError(f"{path}: no table of numbers was found in its first {len(lines)} lines")
    columns = list(max(votes, key=lambda pattern: votes[pattern] * len(pattern) ** 2))
    first = _first_row(rows, patterns, columns)
    above = [row for row in rows[:first] if any(row)]
    body = [row for row in rows[first:] if _cell(row, columns[0])]
    # A named column beside the table is part of it, even if most of its cells are empty.
    while (
        above
        and _cell(above[-1], columns[-1] + 1)
        and any(is_number(_cell(r, columns[-1] + 1)) for r in body)
    ):
        columns.append(columns[-1] + 1)
    decimal_comma = _has_decimal_commas(path, [_cell(row, column) for row in body for column in columns])
    clocks = (i for i, cell in enumerate(body[0]) if re.search(TIME_OF_DAY + r"\S*$", cell))
    beside = [["" if i in columns else cell for i, cell in enumerate(row)] for row in body[:_SAMPLED_LINES]]
    return Layout(
        separator=separator,
        decimal_comma=decimal_comma,
        first_line=first,
        width=max(i + 1 for row in body + above[-1:] for i, cell in enumerate(row) if cell),
        headings=_headings(above, columns),
        head={i: np.array([to_number(_cell(row, i), decimal_comma) for row in body]) for i in columns},
        time_of_day=next(clocks, None),
        settings=_settings(above, beside, columns, separator),
    )


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    sample = filled[-_SAMPLED_LINES:]

    def numeric_share(separator: str) -> float:
        rows = [[cell for cell in split_cells(line, separator) if cell] for line in sample]
        return sum(
            sum(map(stands_for_number, row)) / len(row) for row in rows if row and any(map(is_number, row))
        )

    best = max(SEPARATORS, key=numeric_share)
    if any(best in line for line in sample[len(sample) // 2 :]):
        return best
    # Lines like 12,5 are one column with a decimal comma, or two of whole numbers.
    numeric = [line.strip() for line in filled if is_number(line.strip())]
    header = [line for line in filled[: len(filled) - len(numeric)] if not is_number(line.strip())][-1:]
    if header:
        return "," if "," in header[0] and all("," in line for line in numeric) else best
    decimal = any(re.match(r"-0,|[^,]*$|[^,]*,0\d", line) for line in numeric) or not numeric
    return best if decimal else ","


def _first_row(rows: Rows, patterns: list[tuple[int, ...]], columns: list[int]) -> int:
    """The first of a run of rows that are as wide as the table and start with a number."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    fits = [columns[0] in patterns[index] and len(rows[index]) > columns[-1] for index in filled]
    for run in (3, 2, 1):
        for start in range(len(fits) - run + 1):
            if all(fits[start : start + run]):
                # A damaged row among the first is for the reader to name, not a header to skip.
                damaged = range(max(0, start - 3), start)
                whole = [place for place in damaged if set(columns) <= set(patterns[filled[place]])]
                if whole and not any(
                    _heads_table(rows[filled[place]], columns) for place in range(whole[0], start)
                ):
                    start = whole[0]
                return filled[start]
    raise AssertionError("the commonest pattern fits itself")


def _heads_table(row: list[str], columns: list[int]) -> bool:
    return all(
        re.search(r"[^\W\d_]", _cell(row, i)) and not stands_for_number(_cell(row, i)) for i in columns
    )


def _has_decimal_commas(path: Path, cells: list[str]) -> bool:
    commas = [cell for cell in cells if "," in cell and is_number(cell)]
    if any(
        cell.rfind(",") > cell.rfind(".") and not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell)
        for cell in commas
    ):
        return True
    if commas and all(map(MAY_BE_THOUSANDS.fullmatch, commas)) and not any("." in cell for cell in cells):
        raise InputError(
            f"{path}: the comma in {commas[0]} may mark decimals or thousands; save the numbers with a "
            "decimal point and no thousands separator"
        )
    return False


def _headings(above: Rows, columns: list[int]) -> dict[int, Heading]:
    def cells(row: list[str]) -> list[str]:
        return [_cell(row, column).lstrip("#% ") for column in columns]

    def gives_names(row: list[str]) -> bool:
        first, *others = row
        timed = Heading.parse(first).may_name_time or setting_key(first) in _SOURCE_KEYS
        if not others:
            return bool(first) and not re.search("[:=]", first)
        return all(others[-1:]) and (timed or not any(map(is_number, row)))

    def gives_units(row: list[str]) -> bool:
        known = [bool(unit_of(cell) or re.fullmatch(r"[(\[].*[)\]]", cell)) for cell in row if cell]
        return bool(known) and (all(known) or (known[0] and unit_of(row[0]) in SECONDS))

    blank = [""] * len(columns)
    # A comment mark may stand in a cell of its own.
    rows = [
        cells(row[1:] if row[0] in ("#", "%") and len(row) > columns[-1] + 1 else row) for row in above[-2:]
    ]
    upper, lower = [blank, blank, *rows][-2:]
    names, units = (lower if gives_names(lower) else blank), blank
    if gives_units(lower):
        plain = " " not in upper[0] or Heading.parse(upper[0]).may_name_time or len(columns) == 1
        if gives_names(upper) and plain:
            names = upper
        units = [cell if unit_of(cell) or (names is upper and cell[:1] in "([") else "" for cell in lower]
    return {
        column: Heading.parse(name, unit) for column, name, unit in zip(columns, names, units, strict=True)
    }


def _settings(above: Rows, beside: Rows, columns: list[int], separator: str) -> list[tuple[str, str]]:
    """Every pair that may be a key and its value: side by side, in one cell, or one over the other."""
    pairs = []
    for row in above + beside:
        for place, key in enumerate(row):
            if not key or is_number(key):
                continue
            if inline := re.fullmatch(r"([^:=]+)[:=]\s*(\S.*)", key):
                pairs.append((inline[1], inline[2]))
            elif separator == " " and place == 0:
                pairs += re.findall(r"^([^\d:=]+)[:=]?\s*(\d.*)$", " ".join(row))
            values = row[place + 1 :]
            values = values[: values.index("")] if "" in values else values
            # The unit may have a cell to itself: Sample Interval, 20, us.
            if len(values) == 2 and is_number(values[0]) and not is_number(values[1]):
                values = [" ".join(values)]
            pairs += [(key, value) for value in (values if place == 0 or not row[place - 1] else values[:1])]
    for upper, lower in pairwise(above[-2:] + beside[:1]):
        pairs += [
            pair for i, pair in enumerate(zip(upper, lower, strict=False)) if i > columns[-1] and all(pair)
        ]
    return pairs
