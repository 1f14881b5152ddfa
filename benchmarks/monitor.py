"""The feeder monitor's figures, all of the int8 C.

python benchmarks/monitor.py field MANIFEST [--seeds 10] [--cluster-seeds 3] [--channels In]
python benchmarks/monitor.py healthy PROJECT [--hours 24]
python benchmarks/monitor.py streams PROJECT [--events 1000]
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import scale

from arcforge import pipeline
from arcforge.datasets.events import as_counts, sensed_counts
from arcforge.evaluation.events import monitor
from arcforge.project import SETTINGS_FILE, Project
from arcforge.recordings import read_manifests
from arcforge.simulation import feeder
from arcforge.simulation.dice import Dice
from arcforge.simulation.feeder.recordings import current
from arcforge.simulation.feeder.three_phase import EVENTS, NEUTRALS, SETTLED_CYCLES, Feeder
from arcforge.training.int8 import Int8Model
from arcforge.training.scores import score

_STREAM = 0xBE7C
_HEALTHY_S = 10


def clusters_of(training, count):
    """Joins the groups whose events have like quantiles of each feature, whatever their labels."""
    examples, groups = training.recorded_examples, np.array([c.group for c in training.recorded.captures])
    quantiles = scale(np.hstack(np.quantile(np.abs(examples.inputs), (0.1, 0.5, 0.9), axis=1)))
    centres = [quantiles[groups[examples.numbers] == group].sum(axis=0) for group in range(groups.max() + 1)]
    sizes = np.bincount(groups[examples.numbers], minlength=len(centres)).clip(1)
    return AgglomerativeClustering(count).fit_predict(centres / sizes[:, None])[groups]


def show(title, scores):
    print(title, flush=True)
    rows, confusion = [], 0
    for result in scores:
        totals = {"accuracy": result.accuracy, "balanced": result.balanced_accuracy}
        rows.append(totals | {"float accuracy": result.float_accuracy} | result.recalls)
        confusion += np.array(result.confusion)
        print(f"{result.accuracy:.3f}, {result.balanced_accuracy:.3f}", *result.worst, flush=True)
    for name, values in zip(rows[0], np.array([[*row.values()] for row in rows]).T, strict=True):
        print(f"{name:30} mean {values.mean():.3f}, from {values.min():.3f} to {values.max():.3f}")
    print(result.classes, confusion, sep="\n", flush=True)


def field(arguments):
    lines = [
        'recipe = "incipient-cable"\ntraining.features = "event"',
        f"data.manifests = [{json.dumps(str(arguments.manifest.resolve()))}]",
        f"record.channels = {json.dumps(arguments.channels)}" if arguments.channels else "",
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SETTINGS_FILE).write_text("\n".join(lines))
        first = Project.open(folder).recipe.monitor_training(read_manifests(arguments.manifest), 1)
        verdicts = first.verdicts(first.fit(np.arange(0), steps=0), first.recorded.captures)
        show("Before any adaptation", [score("measured", "", first.detector.classes, *verdicts)])

        def folds(seed, groups):
            # The simulated feeders stay those of the first seed.
            training = replace(first, settings=first.settings.model_copy(update={"seed": seed}))
            return training.cross_validated(groups).scores[0]

        show("By group", (folds(seed, None) for seed in range(arguments.seeds)))
        clusters = clusters_of(first, arguments.clusters)
        title = f"By clusters of {sorted(np.bincount(clusters).tolist())} records"
        show(title, (folds(seed, clusters) for seed in range(arguments.cluster_seeds)))


class Streams:
    """Of the project's simulated feeder: the paper's for one current, and else the three-phase one."""

    def __init__(self, folder):
        project = Project.open(folder)
        model = pipeline.trained_model(project)
        self.detector, self.host = model.detector, Int8Model(model.detector, model.tflite).host
        self.is_paper, self.front_end = project.settings.is_papers_feeder, model.detector.front_end

    def watched(self, number, cycles, is_healthy):
        """The event's class and start in cycles, and what the monitor reports. Load changes come anywhere."""
        rng, front_end = np.random.default_rng([_STREAM, is_healthy, number]), self.front_end
        at, mains_hz = rng.uniform(2, cycles - 16), front_end.mains_hz
        if self.is_paper:
            kind = feeder.NORMAL if is_healthy else rng.choice([0, 1, 3, 4, 5])
            frames, onset = (round(each * front_end.cycle_frames) for each in (cycles, at))
            counts = self.detector.adc.counts(current(rng, kind, frames, onset))[:, None]
        else:
            dice, shares = Dice(rng, 1, mains_hz, 1), {name: share for name, (_, share) in EVENTS.items()}
            drawn = Feeder.drawn(rng, mains_hz, cycles + SETTLED_CYCLES, dice.pick(NEUTRALS))
            event = "load change" if is_healthy else dice.pick(shares | {"load change": 0})
            drawn.add(event, at + SETTLED_CYCLES)
            if not (waves := drawn.solved()).spans:
                return None
            values = sensed_counts(drawn.dice, waves, int(rng.integers(2)), front_end, mains_hz)
            counts = as_counts(values[round(SETTLED_CYCLES * front_end.rate_hz / waves.hz) :], front_end)
            kind, at = EVENTS[event][0], (waves.spans[0][0] - SETTLED_CYCLES) * mains_hz / waves.hz
        return kind, at, monitor("", [counts], self.detector, self.host)


def healthy(arguments):
    streams, found, records = Streams(arguments.project), Counter(), 0
    count = math.ceil(arguments.hours * 3600 / _HEALTHY_S)
    for number in range(count):
        _, _, result = streams.watched(number, round(_HEALTHY_S * streams.front_end.mains_hz), True)
        found.update((event.severity, event.unfamiliar) for event in result.events.values())
        records += len(result.features)
    print(f"{count:,} feeders of {_HEALTHY_S} s, {records:,} triggers; by severity and unfamiliar: {found}")


def streams(arguments):
    source, tally = Streams(arguments.project), Counter()
    for kind, at, result in filter(None, (source.watched(n, 50, False) for n in range(arguments.events))):
        errors = [abs(event.start_s * source.front_end.mains_hz - at) for event in result.events.values()]
        name = feeder.CLASSES[kind]
        for key in (name, "all"):
            tally.update({(key, "events"): 1, (key, "in a cycle"): min(errors, default=2) <= 1})
            tally.update({(key, "extra"): max(len(errors) - 1, 0), (key, "none"): not errors})
    for key in ("all", *feeder.CLASSES):
        print(
            f"{key:25}", {what: int(tally[key, what]) for what in ("events", "in a cycle", "none", "extra")}
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for run in (field, healthy, streams):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        command.add_argument("manifest" if run is field else "project", type=Path)
    options = commands.choices
    options["field"].add_argument("--seeds", type=int, default=10)
    options["field"].add_argument("--clusters", type=int, default=16)
    options["field"].add_argument("--cluster-seeds", type=int, default=3)
    options["field"].add_argument("--channels", nargs="+")
    options["healthy"].add_argument("--hours", type=float, default=24)
    options["streams"].add_argument("--events", type=int, default=1000)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
