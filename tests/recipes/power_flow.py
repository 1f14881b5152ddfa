"""A toy recipe, as another package would write it: two channels tell whether power is drawn or fed back."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import nn

import arcforge
from arcforge.datasets.captures import Capture, CaptureSet, intervals
from arcforge.datasets.features import featurise
from arcforge.datasets.shards import simulate_shards
from arcforge.datasets.splits import Split
from arcforge.recipes.base import Recipe
from arcforge.settings import Settings, setting
from arcforge.training.classifier import Classification, Examples, Method, train_classifier
from arcforge.training.scores import Evaluation, score
from arcforge_codegen.description import Channel
from arcforge_codegen.front_ends import FRONT_ENDS
from arcforge_codegen.host import HostFrontEnd

CLASSES = ("drawn", "fed back")
EMPTY = CaptureSet("simulated", (Channel("current", 20, "A"), Channel("voltage", 400, "V")), 12, 3200, 50)

HEADER = """#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
typedef struct { int32_t frames, sums[2]; } arcforge_front_end_t;
typedef struct { int8_t unused; } arcforge_front_end_scratch_t;
void arcforge_front_end_init(arcforge_front_end_t *self);
size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames);
bool arcforge_front_end_ready(const arcforge_front_end_t *self);
void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *s, int16_t *row);
"""
SOURCE = """#include "arcforge_front_end.h"
void arcforge_front_end_init(arcforge_front_end_t *self) { *self = (arcforge_front_end_t){0}; }
bool arcforge_front_end_ready(const arcforge_front_end_t *self) { return self->frames == 64; }
size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    size_t n = 0;
    for (; n < frames && self->frames < 64; n++, self->frames++) {
        self->sums[0] += samples[2 * n] * samples[2 * n + 1] / 64;
        self->sums[1] += samples[2 * n] * samples[2 * n] / 64;
    }
    return n;
}
void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *s, int16_t *row)
{
    (void)s;
    row[0] = (int16_t)(self->sums[0] / 256);
    row[1] = (int16_t)(self->sums[1] / 256);
    arcforge_front_end_init(self);
}
"""


@dataclass(frozen=True)
class PowerFrontEnd:
    rate_hz: int = EMPTY.rate_hz
    channels: ClassVar = 2
    window_frames: ClassVar = 64
    feature_names: ClassVar = ("power", "mean_square_current")
    input_channels: ClassVar = 1
    fits_int8: ClassVar = False

    def sources(self):
        return {"include/arcforge_front_end.h": HEADER, "src/arcforge_front_end.c": SOURCE}


FRONT_ENDS["power"] = PowerFrontEnd


@dataclass(frozen=True)
class Cycles:
    seed: int
    empty = EMPTY

    def capture(self, number):
        rng, label = np.random.default_rng([self.seed, number]), number % 2
        angles = np.arange(64) * np.pi / 32 + rng.uniform(0, 7)
        amperes = (-1) ** label * rng.uniform(3, 18) * np.sin(angles + rng.uniform(-0.6, 0.6))
        counts = EMPTY.adc.counts(np.column_stack([amperes, 325 * np.sin(angles)]))
        return Capture(number, counts, intervals([0, 0.02], label), number)


class PowerSettings(Settings):
    cycles: int = setting(400, "Simulated cycles to train on.", 40)


@dataclass(frozen=True)
class Flow:
    labels: list

    def summary(self):
        return ", ".join(self.labels)

    def as_json(self):
        return {"labels": self.labels}


def network(length, channels, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(length * channels, classes))


class PowerFlow(Recipe):
    settings_type = PowerSettings

    def simulate(self, workers):
        return simulate_shards(
            Cycles(self.settings.seed), self.settings.cycles, self.simulation_folder, workers
        )

    def train(self, entries, workers):
        data = featurise(self.simulate(workers), HostFrontEnd(PowerFrontEnd()), workers)
        split, examples = (
            Split.of_circuits(data.numbers),
            Examples(data.features[:, 0], data.labels[:, 0].astype(int)),
        )
        task = Classification(Method(network, 400), examples[split.train], examples[split.validation])
        model, _ = train_classifier(task, PowerFrontEnd(), EMPTY.adc, CLASSES, self.settings.seed)
        test = data[split.test]
        result = score(
            "simulated",
            "cycles",
            CLASSES,
            test.labels[:, 0],
            model.scores(test.features)[:, 0].argmax(1),
            None,
        )
        streams = {name: Cycles(99).capture(n).counts for n, name in enumerate(CLASSES)}
        return model.finished(Evaluation(scores=[result]), streams["drawn"], streams)

    def detect(self, file, detector, target, channel, scale, rate):
        recording = arcforge.load(file, channel or "CH1+CH2", rate=rate).resampled(EMPTY.rate_hz)
        return Flow([detector.classes[n] for n in target.run(detector.adc.counts(recording.samples)).labels])
