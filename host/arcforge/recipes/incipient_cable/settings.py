"""The settings of a classifier recipe."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from arcforge.datasets.captures import CaptureSet
from arcforge.settings import Settings, VmdSettings, setting
from arcforge.simulation import feeder
from arcforge.tables import Table
from arcforge_codegen.description import Channel
from arcforge_codegen.front_ends.record import FEWEST_FRAMES, MOST_SAMPLES, RecordFrontEnd

MOST_CHANNELS = 8
MOST_CLASSES = 64
SLOWEST_HZ = 600

# For features that have a network of their own.
_NETWORKS = {"vmd": "published", "waveform": "tuned"}
_SHORTEST_INPUTS = {"rows": 1, "published": 22, "tuned": 79}
_SHIFT_SHARE = 1 / 16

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
        "A disturbance frames each record, and all else is normal. It takes one channel, and that class.",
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
        if self.trigger and (len(self.channels) > 1 or "normal" not in self.classes):
            raise ValueError("trigger needs a single channel, and a class named normal; or set it to false")
        return self

    @property
    def empty(self) -> CaptureSet:
        """A set of such records, as yet without any."""
        channels = tuple(Channel(name, self.full_scale[name]) for name in self.channels)
        return CaptureSet("simulated", channels, self.adc_bits, self.rate_hz, self.mains_hz)

    @property
    def normal(self) -> int | None:
        """The class of a window that nothing triggers."""
        return self.classes.index("normal") if self.trigger else None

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
    features: Literal["auto", "course", "modes", "channels", "vmd", "waveform"] = setting(
        "auto", "The front end. auto chooses for recordings, and with none follows simulation.network."
    )
    network: Literal["auto", "rows", "published", "tuned"] = setting(
        "auto", "auto is published for the features vmd, tuned for waveform, and rows for the others."
    )
    filters: int = setting(32, "Channels in the hidden layer of the rows network.", 4, 128)
    steps: int = setting(600, "Batches to train on, with recordings.", 10, 1_000_000)
    feature_noise: float = setting(
        0.5, "Noise on each feature in training, in standard deviations. Many groups need less.", 0, 4
    )


class FeederSimulation(Table):
    recordings: int = setting(
        8400,
        "With no manifests, the simulated feeders to train and test on.",
        120,
        60_000,
    )
    network: Literal["published", "tuned"] = setting(
        "published", "published (the paper's CNN on 42 VMD features), or tuned (a CNN on the waveform)."
    )


class ClassifierSettings(Settings):
    vmd: VmdSettings = VmdSettings()
    record: RecordSettings
    simulation: FeederSimulation = FeederSimulation()
    training: ClassifierTraining = ClassifierTraining()

    @property
    def channel_names(self) -> tuple[str, ...]:
        return self.record.channels

    @property
    def front_ends(self) -> dict[str, RecordFrontEnd]:
        """Those that `training.features` leaves to choose from, the plainest first."""
        record, choice = self.record, self.training.features
        cycle = round(record.rate_hz / record.mains_hz)
        course = RecordFrontEnd(
            record.rate_hz,
            record.mains_hz,
            record.frames,
            record.adc_bits,
            record.sets,
            with_modes=False,
            frames_before_trigger=min(2 * cycle, record.frames // 2) * record.trigger,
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
        return {name: replace(course, **changes[name]) for name in (names if choice == "auto" else [choice])}

    def network(self, features: str) -> str:
        return _NETWORKS.get(features, "rows") if self.training.network == "auto" else self.training.network

    @model_validator(mode="after")
    def _network_fits_features(self) -> Self:
        choice = self.training.features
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
