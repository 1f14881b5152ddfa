"""What the names of a feeder's channels and labels say of them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from arcforge.recordings.headings import Heading, fold
from arcforge.simulation import feeder
from arcforge_codegen.description import Severity

ChannelKind = Literal["current", "voltage", "residual-current", "residual-voltage"]
Meaning = Literal[
    "normal", "sub-cycle", "multi-cycle", "incipient", "permanent", "inrush", "capacitor", "harmless", "other"
]

# The first that matches counts. Then come its severity, and the simulated classes that it stands for.
_MEANINGS: dict[Meaning, tuple[str, Severity, tuple[int, ...]]] = {
    "normal": ("^(normal|healthy|nofault|noevent)", "normal", (feeder.NORMAL,)),
    "other": ("^(non|not)", "other", ()),
    "permanent": ("permanent|sustained|(constant|high)impedance", "permanent", (feeder.CONSTANT_IMPEDANCE,)),
    "sub-cycle": ("(sub|half)cycle", "incipient", (feeder.SUB_CYCLE,)),
    "multi-cycle": ("multicycle", "incipient", (feeder.MULTI_CYCLE,)),
    "incipient": ("incipient|selfclearing", "incipient", (feeder.SUB_CYCLE, feeder.MULTI_CYCLE)),
    "inrush": ("inrush|energi[sz]", "harmless", (feeder.INRUSH,)),
    "capacitor": ("capacitor", "harmless", (feeder.CAPACITOR,)),
    "harmless": ("disturbance|switching|harmless", "harmless", (feeder.INRUSH, feeder.CAPACITOR)),
}
_PHASE_MARKS = ("abc", "123", "rst", "uvw", "ryb")
_RESIDUAL = re.compile(r"^3?[iuv]_?([0oneg]|en|ne|res|sum|rsd)$|residual|neutral|earth|ground|zero")


def meaning_of(label: str) -> Meaning:
    letters = re.sub(r"[\W_]", "", fold(label))
    return next((meaning for meaning, (words, *_) in _MEANINGS.items() if re.search(words, letters)), "other")


def severity_of(meaning: Meaning) -> Severity:
    return _MEANINGS[meaning][1]


def simulated_classes(meaning: Meaning) -> tuple[int, ...]:
    return _MEANINGS[meaning][2]


def kind_of(channel: str) -> ChannelKind:
    """A name that says nothing is taken for a phase current's."""
    heading = Heading.parse(channel)
    stem = fold(heading.stem)
    is_voltage = not heading.names_current and (
        heading.names_voltage or re.fullmatch(r"3?[uv]_?\w{0,3}", stem)
    )
    if _RESIDUAL.search(stem):
        return "residual-voltage" if is_voltage else "residual-current"
    return "voltage" if is_voltage else "current"


def three_phase_sets(channels: Sequence[str]) -> list[list[str]]:
    """Channels whose names differ only in a phase's mark, as Ia, Ib, Ic or U_L1, U_L2, U_L3 do."""
    families: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in channels:
        folded = fold(name)
        for place, mark in enumerate(folded):
            families[folded[:place], folded[place + 1 :]][mark] = name
    sets: list[list[str]] = []
    for (before, after), family in families.items():
        # An oscilloscope's inputs are numbered or lettered whatever they carry.
        if re.fullmatch(r"(c|ch|chan|channel|ai)?_?", before + after):
            continue
        for marks in _PHASE_MARKS:
            names = [family[mark] for mark in marks if mark in family]
            if len(names) == 3 and not any(name in taken for taken in sets for name in names):
                sets.append(names)
    return sets
