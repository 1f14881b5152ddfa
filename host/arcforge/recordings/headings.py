"""The words that instruments put around their numbers: names, units and stated settings."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from arcforge.recordings.cells import MAY_BE_THOUSANDS

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "min": 60.0}
# A probe's output may be in mV in one capture and V in the next, and one scale must fit both.
# Kilovolts are never a probe's output, and stay as stored.
TO_BASE_UNIT = {"uA": 1e-6, "mA": 1e-3, "kA": 1e3, "uV": 1e-6, "mV": 1e-3}
COUNT = "count"

_PREFIXES = {"": "", "milli": "m", "micro": "u", "nano": "n", "pico": "p", "kilo": "k"}
_BASES = {"s": ["s", "sec", "second"], "V": ["v", "volt"], "A": ["a", "amp", "ampere"]}
_UNITS = {
    spelled_prefix + word + plural: prefix + base
    for long_prefix, prefix in _PREFIXES.items()
    for spelled_prefix in (long_prefix, prefix)
    for base, words in _BASES.items()
    for word in words
    for plural in (("", "s") if len(word) > 1 else ("",))
    if prefix + base in {*SECONDS, *TO_BASE_UNIT, "V", "A", "kV"}
} | {"min": "min", "sequence": COUNT, "а": "A", "ка": "kA", "в": "V", "кв": "kV"}  # noqa: RUF001

_TIME_NAME = re.compile(
    r"(rel(ative)?|elapsed|sample)?_?(time(stamp|base|axis|vector)?s?|zeit|temps|tiempo|tempo|tijd|czas|время|时间)"
    r"|t|x|x[-_]?(axis|values?)"
)
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.*?)(?:\s*/\s*|(?:^|\s+)in\s+|,?[_ ]|(?<=\d)(?=[mk]?[VA]$))([^\W\d_]+)")

_RATE_KEY = re.compile(r"(sampl(e|ing)|scan|acquisition)(rate|freq(uency)?)|rate|fs|sr|fsample")
_STEP_KEY = re.compile(
    r"(sampl(e|ing)|time|t|x|wf|horizontal|h)?(interval|inc(r|rement)?)|sampl(e|ing)period"
    r"|delta[tx]|dt|ts|timestep|[hx]resolution"
)
_LENGTH_KEY = re.compile(
    r"recordlength|segmentsize|(numberof|noof|num)?(data)?points|(numberof|noof|num)samples"
)
_QUANTITY = re.compile(r"(?:\w+\s*:)?\s*([-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?)\s*([^\s\d]*)(?:\s+\w+\s*:.*)?")
_RATE_UNIT = re.compile(r"([kKMG]?)(?i:hz|sa?/s|sps|sa|samples/s|)")


def fold(text: str) -> str:
    """The form in which names are compared: without case, spacing or invisible marks."""
    return re.sub(r"[\s\u200b\ufeff]+", "", unicodedata.normalize("NFKC", text)).casefold()


def printable(text: str) -> str:
    """`text` on one line, without the control characters that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def unit_of(text: str) -> str:
    """The symbol of a unit of time, current or voltage, however it is spelled, or else ''."""
    return _UNITS.get(fold(text).strip("()[]").replace("μ", "u"), "")


@dataclass(frozen=True)
class Heading:
    text: str  # as the file has it
    name: str  # without a unit in brackets
    stem: str  # without any unit
    unit: str = ""

    @classmethod
    def parse(cls, text: str, unit: str = "") -> "Heading":
        """Take apart `CH1 (mV)`, `time_ms` or `I / A`. A `unit` stated elsewhere comes first."""
        text = printable(text)
        stated = unit_of(unit) or printable(unit).strip("()[]")
        if (parts := _BRACKETED.fullmatch(text)) and parts[1]:
            name = parts[1] if unit_of(parts[2]) else text
            return cls(text, name, parts[1], stated or unit_of(parts[2]) or parts[2])
        parts = _SUFFIXED.fullmatch(text)
        if parts and _is_suffix(parts[1], suffix := unit_of(parts[2])):
            return cls(text, text, parts[1], stated or suffix)
        return cls(text, text, text, stated or (unit_of(text) if len(text) > 1 else ""))

    @property
    def may_name_time(self) -> bool:
        return self.unit in SECONDS or bool(_TIME_NAME.fullmatch(fold(self.stem)))

    @property
    def names_time(self) -> bool:
        """Whether the words alone decide it. T may be a phase and x a signal, so their numbers must agree."""
        return self.may_name_time and (self.unit in SECONDS or len(self.stem) > 1)


def _is_suffix(stem: str, unit: str) -> bool:
    """The s of `I_s` is no unit, nor is the A of `Channel A` or `I_a`."""
    if unit in SECONDS:
        return not stem or bool(_TIME_NAME.fullmatch(fold(stem)))
    return bool(unit) and (unit != "A" or not re.fullmatch(r"(?i).?|chan.*|kanal|canal|phase", stem))


def setting_key(text: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", fold(text))


def stated_rate(settings: Iterable[tuple[str, str]]) -> float | None:
    """The rate in settings such as (`Sample Rate`, `1.0MSa/s`) or (`Interval (ms)`, `0,02`).

    An interval comes first: an oscilloscope that thins its export still states its converter's rate.
    """
    rates, steps = [], []
    for key, value in settings:
        quantity = _QUANTITY.fullmatch(value.strip())
        if not quantity or not (number := float(quantity[1].replace(",", "."))) > 0:
            continue
        in_key = re.search(r"[(\[](.*)[)\]]|[_ ](k?hz|[mun]?s)\W*$", key, re.IGNORECASE)
        unit = quantity[2] or (in_key[1] or in_key[2] or "" if in_key else "")
        bare = setting_key(key[: in_key.start()] if in_key else key)
        if _STEP_KEY.fullmatch(bare) and (not unit or unit_of(unit) in SECONDS):
            steps.append(number * SECONDS[unit_of(unit) or "s"])
        elif MAY_BE_THOUSANDS.fullmatch(quantity[1]):
            continue  # 50,000 Hz may be fifty or fifty thousand
        elif _RATE_KEY.fullmatch(bare) and (prefix := _RATE_UNIT.fullmatch(unit)):
            rates.append(number * {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}[prefix[1].upper()])
    found = {float(f"{rate:.12g}") for rate in [1 / step for step in steps] or rates}
    return found.pop() if len(found) == 1 else None


def stated_length(settings: Iterable[tuple[str, str]]) -> int | None:
    for key, value in settings:
        if _LENGTH_KEY.fullmatch(setting_key(key)) and (quantity := _QUANTITY.fullmatch(value.strip())):
            # A spreadsheet shows 1.25E+05 for 124,999, so such a figure is only a lower bound.
            rounded = re.fullmatch(r"\d[.,]\d\dE\+\d+", quantity[1])
            return int(float(quantity[1].replace(",", ".")) * (0.995 if rounded else 1))
    return None
