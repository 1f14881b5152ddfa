"""What learning from recordings gains and costs, on captures from `other_lab.py`. Times are CPU time.

    python benchmarks/lab.py FOLDER [STEP...] [--seed N]

The steps are arcs, cure, timings and pictures, in that order; each needs those before it in FOLDER. With
$ARCFORGE_TEST_DATA, each detector also meets the real healthy recordings there. Needs Linux.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import numpy as np
from other_lab import RATE_HZ, USUAL_LOADS, write_lab

from arcforge import pipeline
from arcforge.evaluation.recorded import play
from arcforge.evaluation.verify import Bench
from arcforge.project import Project
from arcforge.recordings import read_manifests
from arcforge.reports.explanation import case_picture
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import generate_library

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The wide rows decide nothing, and would double the time.
SETTINGS = "verify = { wide_rows = false, wide_soak_hours = 0 }\n"
# How often a capture is repeated end to end: those at 250 kHz last only two cycles.
REAL = {"appliances-6khz": 1, "appliances-250khz": 25}


def timed(*words, quiet=False):
    """Runs a command, and prints what it took. Linux counts this script's own peak as the least memory."""
    command = [sys.executable, "-m", "arcforge", *map(str, words)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment, text=True
    )
    output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, f"{words} failed:\n{output}"
    cpu_s, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"$ arcforge {' '.join(map(str, words))}    # {cpu_s:.1f} s, {megabytes:.0f} MB")
    print("" if quiet else output, flush=True)
    return output


def project(name, settings="", circuits_of=None):
    """Given `circuits_of`, it starts with the circuits that that project has simulated."""
    Path(name).mkdir(exist_ok=True)
    Path(name, "arcforge.toml").write_text(SETTINGS + settings)
    if circuits_of:
        shutil.copytree(f"{circuits_of}/build/simulation", f"{name}/build/simulation", dirs_exist_ok=True)
    return name


def print_real_trips(name):
    if not (folder := os.environ.get("ARCFORGE_TEST_DATA")):
        return
    model = pipeline.trained_model(Project.open(name))
    host, detector, tripped = HostDetector(generate_library(model.detector, model.tflite)), model.detector, []
    for each, repeats in REAL.items():
        for entry in read_manifests(Path(folder, each, "manifest.csv")):
            amperes = entry.load().resampled(detector.front_end.rate_hz).samples
            tripped.append(play(host, detector.adc.counts(np.tile(amperes, repeats))).tripped.any())
    print(f"{name} trips on {sum(tripped)} of {len(tripped)} real healthy recordings\n", flush=True)


def compare(second, *manifests):
    options = [word for manifest in manifests for word in ("--data", manifest)]
    for each in json.loads(timed("compare", "plain", second, *options, "--json", quiet=True))["differences"]:
        print(f"{each['count']} {each['cases']}: {each['failures']} fail, p = {each['p_value']:.2g}")
        if each["basis"] == "measured" and each["failures"][1]:
            print("    only the second fails:", each["only_second_fails"])
    print_real_trips(second)


def print_missed(name, manifest):
    opened = Project.open(name)
    recipe, model = opened.recipe, pipeline.trained_model(opened)
    host = HostDetector(generate_library(model.detector, model.tflite))
    bench = Bench(recipe.chain, model.detector, host, opened.settings.trip.delay_s, None)
    rows = bench.run_recordings(read_manifests(manifest), recipe.standard.break_times(230))
    print(f"{name} fails {len(failed := [r for r in rows if not r.passed])} rows of {manifest}:")
    print("".join(f"    {row.name}: {row.failures[0].title}\n" for row in failed[:10]), flush=True)


def arcs(seed):
    timed("run", project("learnt"), "--data", write_lab("bench", seed, 12, 8))
    timed("train", project("plain", circuits_of="learnt"))
    print_real_trips("plain")
    compare("learnt", unseen := write_lab("unseen", seed + 1, 50, 20))
    print_missed("learnt", unseen)


def cure(seed):
    manifest = write_lab("sander", seed, 0, 4, ["sander"], seconds=3, one_group=True)
    timed("run", project("cured", circuits_of="learnt"), "--data", manifest)
    compare("cured", write_lab("unseen-sander", seed + 1, 10, 20, ["sander"]))


def timings(seed):
    """The long recording is an hour in which the loads take turns, each with 20 s of its own."""
    pieces = [np.load(each.file) for each in read_manifests(write_lab("pieces", seed, 0, 5, USUAL_LOADS, 20))]
    Path("long").mkdir(exist_ok=True)
    np.save("long/hour.npy", np.tile(np.concatenate(pieces), 36))
    Path("long/manifest.csv").write_text(f"file,label,group,rate\nhour.npy,normal,house,{RATE_HZ}\n")
    for file in (next(Path("bench").glob("*.npy")), "long/hour.npy"):
        timed("detect", "learnt", file, "--rate", RATE_HZ, "--explain", "why", quiet=True)
    timed("detect", "learnt", "unseen/manifest.csv", quiet=True)
    short = "--trials", 1, "--soak-hours", 0.01
    timed("compare", "plain", "learnt", *short, quiet=True)
    timed("tradeoff", "learnt", *short, quiet=True)
    shutil.copytree("learnt", "calmer", dirs_exist_ok=True)
    settings = Path("calmer/arcforge.toml")
    settings.write_text("trip.sensitivity = 0.3\n" + settings.read_text())
    timed("train", "calmer", quiet=True)
    # With the least simulation and training, what is left is the cost of the hour itself.
    least = "simulation.circuits = 200\ntraining.epochs = 1\n"
    timed("train", project("hour", 'data.manifests = ["../long/manifest.csv"]\n' + least))
    timed("tradeoff", "learnt")


def pictures(seed):
    """Writes those of docs/lab-data.md."""
    file = min(Path("unseen-sander").glob("*healthy*.npy"))
    timed("detect", "plain", file, "--rate", RATE_HZ, "--explain", "why")
    shutil.copy(f"why/{file.name}.explained.png", DOCS / "lab-false-trip.png")
    case = pipeline.trained_model(Project.open("learnt")).evaluation.trips.worst[0]
    (DOCS / "lab-least-margin.png").write_bytes(b64decode(case_picture(case).partition(",")[2]))
    print(case.title)


if __name__ == "__main__":
    steps = {step.__name__: step for step in (arcs, cure, timings, pictures)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", default=["arcs", "cure", "timings"])
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    for name in options.steps:
        steps[name](options.seed)
