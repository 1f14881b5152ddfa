"""The settings of a classifier recipe."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from arcforge.datasets.captures import CaptureSet
from arcforge.recipes.incipient_cable.names import ChannelKind, Meaning, kind_of, meaning_of, three_phase_sets
from arcforge.settings import Settings, VmdSettings, setting
from arcforge.settings.board import BoardSettings
from arcforge.simulation import feeder
from arcforge.tables import Table
from arcforge_codegen.description import Channel
from arcforge_codegen.front_ends.event import FEWEST_CYCLE_FRAMES, EventFrontEnd
from arcforge_codegen.front_ends.record import FEWEST_FRAMES, MOST_SAMPLES, RecordFrontEnd

MOST_CHANNELS = 8
MOST_CLASSES = 64
SLOWEST_HZ = 600

# For features that have a network of their own.
_NETWORKS = {"vmd": "published", "waveform": "tuned"}
_SHORTEST_INPUTS = {"rows": 1, "published": 22, "tuned": 79}
_SHIFT_SHARE = 1 / 16
_FEWEST_CYCLES = 5
# The monitor's field for each kind of channel, and the most that it takes.
_KINDS: dict[ChannelKind, tuple[str, int]] = {
    "current": ("currents", 3),
    "voltage": ("voltages", 3),
    "residual-current": ("residual_current", 1),
    "residual-voltage": ("residual_voltage", 1),
}

FEEDER_RECORD: dict[str, Any] = {
    "classes": feeder.CLASSES,
    "channels": ("current",),
    "three_phase": (),
    "rate_hz": feeder.RATE_HZ,
    "frames": feeder.RECORD_FRAMES,
    "mains_hz": feeder.MAINS_HZ,
    "full_scale": {"current": feeder.FULL_SCALE_A},
    "trigger": True,
}
"""The `[record]` table of a project that trains on the simulated feeder."""


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name} (no event)", taken) if name in taken else name


class RecordSettings(Table):
    classes: tuple[str, ...] = setting((), "The manifests' labels, in the order of the network's outputs.")
    channels: tuple[str, ...] = setting(
        (), "The channels to read, by name, in the order of the ADC's inputs."
    )
    three_phase: tuple[tuple[str, str, str], ...] = setting(
        (), "Sets of three channels in which it does not matter which phase is faulted."
    )
    rate_hz: int = setting(10_000, "Samples a second. Recordings are resampled to it.", SLOWEST_HZ, 100_000)
    frames: int = setting(3200, "A record's length, in samples of each channel.", FEWEST_FRAMES)
    mains_hz: float = setting(50, "Each cycle is compared with the one before it.", 40, 70)
    adc_bits: int = setting(12, "The converter's resolution.", 8, 16)
    full_scale: dict[str, Annotated[float, Field(gt=0)]] = setting(
        {}, "The converter spans plus and minus this, for each channel, in amperes or volts."
    )
    trigger: bool = setting(
        False,
        "A trigger for a classifier of whole records. It takes one channel, and a class named normal.",
    )
    kinds: dict[str, ChannelKind] = setting(
        {}, "For a channel whose name does not say: current, voltage, residual-current or residual-voltage."
    )
    meanings: dict[str, Meaning] = setting(
        {},
        "For a label whose words do not say: normal, sub-cycle, multi-cycle, incipient, permanent, inrush, "
        "capacitor, harmless or other.",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        phases = [name for names in self.three_phase for name in names]
        for key, names, fewest, most in (
            ("classes", self.classes, 2, MOST_CLASSES),
            ("channels", self.channels, 1, MOST_CHANNELS),
        ):
            if not fewest <= len(set(names)) == len(names) <= most:
                raise ValueError(f"{key} must list {fewest} to {most} different names")
        if len(set(phases)) < len(phases) or set(phases) - set(self.channels):
            raise ValueError("three_phase may name only what channels lists, and each channel once")
        if missing := [name for name in self.channels if name not in self.full_scale]:
            raise ValueError(f"full_scale has no value for {', '.join(missing)}")
        if self.frames * len(self.channels) > MOST_SAMPLES:
            raise ValueError(
                f"frames times channels is over the {MOST_SAMPLES:,} samples that fit the board's RAM"
            )
        for key, given, known in (("kinds", self.kinds, "channels"), ("meanings", self.meanings, "classes")):
            if strangers := [name for name in given if name not in getattr(self, known)]:
                raise ValueError(f"{key} names {', '.join(strangers)}, which {known} does not list")
        return self

    @property
    def channel_kinds(self) -> dict[str, ChannelKind]:
        return {name: self.kinds.get(name) or kind_of(name) for name in self.channels}

    @property
    def class_meanings(self) -> dict[str, Meaning]:
        """A monitor's classes, which end with normal if no other means that."""
        meanings = {name: self.meanings.get(name) or meaning_of(name) for name in self.classes}
        return (
            meanings if "normal" in meanings.values() else meanings | {_unused("normal", meanings): "normal"}
        )

    def channels_of(self, kind: ChannelKind) -> tuple[int, ...]:
        """Their numbers, in the order of their phases."""
        names = [name for name, own in self.channel_kinds.items() if own == kind]
        sets = (
            phases for phases in (*self.three_phase, *three_phase_sets(names)) if set(phases) == set(names)
        )
        return tuple(map(self.channels.index, next(sets, names)))

    @property
    def empty(self) -> CaptureSet:
        """A set of such records, as yet without any."""
        channels = tuple(Channel(name, self.full_scale[name]) for name in self.channels)
        return CaptureSet("simulated", channels, self.adc_bits, self.rate_hz, self.mains_hz)

    @property
    def can_trigger(self) -> bool:
        return len(self.channels) == 1 and "normal" in self.classes

    @property
    def normal(self) -> int | None:
        """The class of a window that nothing triggers."""
        return self.classes.index("normal") if self.trigger and self.can_trigger else None

    @property
    def shift_frames(self) -> int:
        """How far training moves a recorded event to either side."""
        return round(_SHIFT_SHARE * self.frames)

    @property
    def sets(self) -> tuple[tuple[int, ...], ...]:
        """Channel numbers: each three-phase set, and each other channel alone."""
        together = [tuple(map(self.channels.index, names)) for names in self.three_phase]
        alone = [(n,) for n in range(len(self.channels)) if not any(n in phases for phases in together)]
        return tuple(sorted(together + alone))


class ClassifierTraining(Table):
    features: Literal["auto", "event", "course", "modes", "channels", "vmd", "waveform"] = setting(
        "auto",
        "event is the live monitor's. auto follows simulation.network, and may choose for recordings.",
    )
    network: Literal["auto", "rows", "published", "tuned"] = setting(
        "auto", "auto is published for the features vmd, tuned for waveform, and rows for the others."
    )
    weights: str = setting(
        "reference", "What the monitor starts from: reference, or a file from `arcforge pretrain`."
    )
    filters: int = setting(32, "Channels in the hidden layer of the rows network.", 4, 128)
    steps: int = setting(
        600, "Batches to train on, with recordings. A monitor takes half as many.", 10, 1_000_000
    )
    feature_noise: float = setting(
        0.5, "Noise on each feature in training, in standard deviations. Many groups need less.", 0, 4
    )


class FeederSimulation(Table):
    recordings: int = setting(
        8400,
        "Simulated feeders to train and test on. Beside recordings, a monitor takes 3/8 as many.",
        120,
        60_000,
    )
    network: Literal["monitor", "published", "tuned"] = setting(
        "monitor",
        "monitor (live), or a classifier of whole records: published (the paper's) or tuned (a CNN).",
    )


class MonitorBoard(BoardSettings):
    alarm_pin: str = setting(
        "", "High from a monitor's alarm until the button is pressed. Empty if there is none."
    )
    alarm_events: int = setting(3, "So many incipient faults on one phase raise the alarm,", 1, 32)
    alarm_hours: int = setting(24, "if they fall within this time. A permanent fault always does.", 1, 8760)


class ClassifierSettings(Settings):
    board: MonitorBoard = MonitorBoard()
    vmd: VmdSettings = VmdSettings()
    record: RecordSettings
    simulation: FeederSimulation = FeederSimulation()
    training: ClassifierTraining = ClassifierTraining()

    @property
    def channel_names(self) -> tuple[str, ...]:
        return self.record.channels

    @property
    def is_papers_feeder(self) -> bool:
        """Whether it trains on one simulated current, at the paper's rate and mains."""
        record = self.record
        timing = (record.rate_hz, record.mains_hz) == (feeder.RATE_HZ, feeder.MAINS_HZ)
        return timing and not self.data.manifests and list(record.channel_kinds.values()) == ["current"]

    @property
    def wants_monitor(self) -> bool:
        training = self.training
        is_open = (training.features, training.network) == ("auto", "auto")
        return training.features == "event" or (is_open and self.simulation.network == "monitor")

    @property
    def why_no_monitor(self) -> str | None:
        record = self.record
        cycle = record.rate_hz / record.mains_hz
        for kind, (_, most) in _KINDS.items():
            if len(numbers := record.channels_of(kind)) > most:
                names = ", ".join(record.channels[number] for number in numbers)
                return f"it takes at most {most} of the kind {kind}, not {names}; see record.kinds"
        if cycle < FEWEST_CYCLE_FRAMES:
            return (
                f"it needs a record.rate_hz of {math.ceil(FEWEST_CYCLE_FRAMES * record.mains_hz):,} or more"
            )
        if self.data.manifests and record.frames < _FEWEST_CYCLES * cycle:
            return f"it needs recordings of {_FEWEST_CYCLES} cycles or more"
        return None

    @property
    def monitor(self) -> EventFrontEnd | None:
        """Its front end, if the project is to have one."""
        if not self.wants_monitor or self.why_no_monitor:
            return None
        record = self.record
        groups: dict[str, Any] = {field: record.channels_of(kind) for kind, (field, _) in _KINDS.items()}
        return EventFrontEnd(
            record.rate_hz,
            record.mains_hz,
            record.adc_bits,
            record.empty.adc.full_scale,
            **groups,
            **dict(self.vmd),
        )

    @property
    def front_ends(self) -> dict[str, RecordFrontEnd]:
        """Those of whole records that `training.features` leaves to choose from, the plainest first."""
        record, choice = self.record, self.training.features
        cycle = round(record.rate_hz / record.mains_hz)
        course = RecordFrontEnd(
            record.rate_hz,
            record.mains_hz,
            record.frames,
            record.adc_bits,
            record.sets,
            with_modes=False,
            frames_before_trigger=min(2 * cycle, record.frames // 2) * (record.normal is not None),
            **dict(self.vmd),
        )
        alone = tuple((number,) for number in range(len(record.channels)))
        changes: dict[str, dict[str, Any]] = {
            "course": {},
            "modes": {"with_modes": True},
            "channels": {"with_modes": True, "sets": alone},
            "vmd": {"row": "vmd"},
            "waveform": {"row": "waveform"},
        }
        names = ["course", "modes", "channels"] if record.three_phase else ["course", "modes"]
        if not self.data.manifests:
            names = [name for name, network in _NETWORKS.items() if network == self.simulation.network]
            names = names or ["waveform" if self.training.network == "tuned" else "vmd"]
        return {name: replace(course, **changes[name]) for name in (names if choice == "auto" else [choice])}

    def network(self, features: str) -> str:
        return _NETWORKS.get(features, "rows") if self.training.network == "auto" else self.training.network

    @model_validator(mode="after")
    def _network_fits_features(self) -> Self:
        choice = self.training.features
        if choice == "event" and self.training.network != "auto":
            raise ValueError('the monitor has a network of its own, so training.network must be "auto"')
        if self.monitor:
            return self
        if self.wants_monitor and (choice == "event" or not self.data.manifests):
            raise ValueError(f"the monitor cannot read these records: {self.why_no_monitor}")
        if self.record.trigger and not self.record.can_trigger:
            raise ValueError(
                "record.trigger needs a single channel, and a class named normal; or set it to false"
            )
        if choice in _NETWORKS and len(self.record.channels) > 1:
            raise ValueError(
                f"training.features = {choice!r} takes one channel, and record.channels has more"
            )
        for name, front_end in self.front_ends.items():
            length, network = len(front_end.feature_names) // front_end.input_channels, self.network(name)
            if length < _SHORTEST_INPUTS[network]:
                raise ValueError(
                    f"the {network} network takes {_SHORTEST_INPUTS[network]} rows or more, but the features "
                    f"{name!r} give {length}; change training.network or training.features"
                )
        return self
