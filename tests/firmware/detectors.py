"""Detectors with hand-set weights, so that no test of the firmware or the bench depends on training."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from arcforge.files import write_json
from arcforge.settings.board import BoardSettings
from arcforge.training.trained import checksum
from arcforge_codegen.compilers import unpack
from arcforge_codegen.description import Adc, Channel, Detector, Grade, InputScaling
from arcforge_codegen.firmware import build_project, generate_project
from arcforge_codegen.front_ends.half_cycle import HalfCycleFrontEnd
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import Library, generate_library

RATE = 50_000
WINDOW = 500
# With this wiring the pin rises on a trip and at no other time, and the ADC sees the input alone.
PLAIN_WIRING = {"trip_output": "hold", "test_winding_pin": ""}
DEFAULTS = BoardSettings(zero_count=1900).model_dump(include={"zero_count", *PLAIN_WIRING})
THREE_CHANNELS = (Channel.current(100), Channel.voltage(500), Channel("hf", 3.3, "V", bipolar=False))
THREE_WIRED = DEFAULTS | {"further_zero_counts": [2100, 100], "further_floor_counts": [0, 60]}


def load_current(seconds, seed=0):
    """Counts of a 14 A heater, with the ADC's own noise."""
    time = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(seed).normal(0, 1, len(time))
    return np.rint(400 * np.sin(2 * np.pi * 50 * time) + noise).astype(np.int16)


def arc_current(seconds, seed=0):
    """What `arc_library` takes for an arc: the same current, made rough."""
    current = load_current(seconds, seed)
    return current + np.random.default_rng(seed).integers(-200, 200, len(current), np.int16)


def load_then_arc(load_s=0.1, arc_s=0.1):
    return np.concatenate([load_current(load_s), arc_current(arc_s, seed=1)])


def three_channels(seconds, current=load_current):
    """Counts of that current, its 230 V, and an envelope at rest."""
    volts = np.rint(1332 * np.sin(2 * np.pi * 50 * np.arange(round(seconds * RATE)) / RATE))
    return np.column_stack([current(seconds), volts, 0 * volts + 200]).astype(np.int16)


def as_readings(counts, board, bipolar):
    """What the 12-bit ADC reads for them."""
    given = [board.zero_count, *board.further_zero_counts]
    zeros = given + [board.zero_count * each for each in bipolar[len(given) :]]
    return (counts.reshape(len(counts), -1) * np.where(bipolar, 1, 2) + zeros).clip(0, 4095).astype("<u2")


def _linear_model(weights):
    import torch

    from arcforge.export import export_tflite

    layer = torch.nn.Linear(*weights.T.shape, bias=False)
    layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    examples = np.random.default_rng(0).normal(size=(64, 1, weights.shape[1])).astype(np.float32)
    return export_tflite(torch.nn.Sequential(torch.nn.Flatten(), layer).eval(), examples, 1 / 32)


@cache
def arc_library():
    """The real front end. An arc is a step of over a quarter of the RMS from one point to the next."""
    front_end = HalfCycleFrontEnd(RATE, mains_hz=50, adc_bits=12)
    names = np.array(front_end.feature_names)
    weights = np.random.default_rng(0).normal(0, 0.01, (2, len(names)))
    weights[:, names == "fine_step"] = [[-1], [1]]
    weights[:, names == "level"] = [[-1], [1]]
    offsets = np.where(names == "fine_step", -2 * 256, np.where(names == "level", 8 * 256, 0))
    scaling = InputScaling(tuple(offsets.tolist()), (2**13,) * len(names))
    grade = Grade(verdicts=5, span_windows=20, margin=4)
    detector = Detector(front_end, Adc.of_current(12, 100.0), ("normal", "arc"), 1, scaling, (grade,))
    return generate_library(detector, _linear_model(weights))


@dataclass(frozen=True)
class Roughness:
    """A front end that any core keeps up with: its one feature is the current's mean step between samples."""

    channels: int
    rate_hz, window_frames, feature_names = RATE, WINDOW, ("step",)

    def sources(self):
        code = Path(__file__).with_name("roughness.h").read_text()
        return {"include/arcforge_front_end.h": f"#define STRIDE {self.channels}u\n{code}"}


@cache
def light_library(channels=THREE_CHANNELS[:1]):
    scaling, grade = InputScaling((20,), (2**16,)), Grade(verdicts=5, span_windows=20, margin=4)
    detector = Detector(Roughness(len(channels)), Adc(12, channels), ("normal", "arc"), 1, scaling, (grade,))
    return generate_library(detector, _linear_model(np.array([[-1.0], [1.0]])))


class SampledWindow:
    """A classifier's front end in miniature: its features are every 17th sample of the window."""

    rate_hz = 10_000
    channels = 3
    window_frames = 1700
    feature_names = tuple(f"sample{index}" for index in range(300))

    def sources(self):
        return {"include/arcforge_front_end.h": Path(__file__).with_name("sampled_window.h").read_text()}


@cache
def classifier_library():
    front_end = SampledWindow()
    scaling = InputScaling((0,) * 300, (2**8,) * 300)
    adc = Adc(16, (Channel("Ia", 100.0), Channel("Ib", 100.0), Channel("Vä", 400.0)))
    detector = Detector(front_end, adc, ("a", "=b", 'ç "c"'), 1, scaling)
    return generate_library(detector, _linear_model(np.random.default_rng(0).normal(0, 0.1, (3, 300))))


def any_counts(frames, channels, seed=0):
    return np.random.default_rng(seed).integers(-(2**15), 2**15, (frames, channels), np.int16)


@dataclass(frozen=True)
class Firmware:
    """A generated project, laid out as in a project folder."""

    folder: Path
    library: Library
    settings: BoardSettings

    @property
    def project(self):
        return self.folder / "build" / "firmware"

    @property
    def device_json(self):
        return self.folder / "build" / "device.json"

    @property
    def host(self):
        return _HOSTS.get(self.library.model_hash) or _HOSTS.setdefault(
            self.library.model_hash, HostDetector(self.library)
        )

    def describe(self, path, **changes):
        """Write the device.json of a build that differs from this one by `changes`."""
        fields = json.loads(self.device_json.read_bytes()) | changes
        del fields["checksum"]
        write_json(path, fields | {"checksum": checksum(fields)})

    def build(self):
        build_project(self.project, self.library, self.settings.description(), self.device_json)
        return self


_HOSTS = {}


def generate(folder, library, **board):
    firmware = Firmware(folder, library, BoardSettings(**PLAIN_WIRING | board))
    known = three_channels(0.08, arc_current)[:, : library.detector.front_end.channels]
    known = known if library.detector.grades else any_counts(SampledWindow.window_frames, 3)
    sources = generate_project(library, firmware.settings.description(), known, firmware.host.run(known))
    unpack(sources, firmware.project)
    return firmware


def assert_same_verdicts(actual, expected):
    assert len(expected.labels) > 0
    for name in ("features", "scores", "labels", "tripped"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name, strict=True)
