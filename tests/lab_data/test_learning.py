"""The staged detector learns a lab's recordings, and says by trips what that did."""

import tracemalloc

import numpy as np
import pytest

from arcforge import InputError, pipeline
from arcforge.datasets import recorded
from arcforge.evaluation.recorded import episodes
from arcforge.pipeline.stages import recordings_fingerprint
from arcforge.project import Project
from arcforge.recipes.series_arc import learning, staged
from arcforge.recordings import read_manifests
from arcforge.training.adapting import Replay, adapted
from arcforge.training.weights import REFERENCE, Weights
from lab_data.test_arc_recordings import RATE_HZ, current, project_with, restless_load, write_manifest


def test_a_nuisance_load_is_cured_at_a_cost_that_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_FEWEST_REPLAYED", 50)
    monkeypatch.setattr(staged, "_CALIBRATION_CAPTURES", 16)
    waves = {f"drill{n}": restless_load(n) for n in range(3)}
    write_manifest(tmp_path, ["drill0.npy,normal,drill", "drill1.npy,normal,drill"], **waves)
    project = project_with(tmp_path, 200, "training.epochs = 2")
    model = pipeline.train(project, workers=1)
    assert not pipeline.detect(project, [tmp_path / "drill2.npy"], rate=RATE_HZ)[0].tripped

    trips = model.evaluation.trips
    (group,), (trials, households) = trips.groups, trips.costs
    assert (group.group, group.healthy_s, group.false_trips) == ("drill", 4, {"before": 2, "trained on": 0})
    assert trips.table()[1] == ["false trips, in 4 s of healthy recordings", "2 (1,800 an hour)", "0"]
    # This load is the very picture of an arc on a heater, so its cure may cost some.
    assert (trials.count, households.count) == (49, 6) and trials.after <= trials.before + 8
    assert "too few groups" in model.evaluation.remarks[-1]
    assert [len(case.evidence) for case in trips.worst] == [12, 12]


def test_simulated_circuits_hold_the_network_to_its_answers(tmp_path):
    recipe = Project.create(tmp_path).recipe
    source, network = (
        staged.trip_source(recipe, 0),
        Weights.load(REFERENCE).suited_to(recipe.front_end).network,
    )
    circuits = [source.example(source.circuits.capture(number)) for number in range(32)]
    manifest = write_manifest(tmp_path, ["a.npy,normal,a"], a=current(0, 0.96, 0))
    healthy = [source.example(*recipe.recordings(read_manifests(manifest)).captures)]
    replay, before = Replay.of(network, circuits), Replay.of(network, healthy).logits[..., 1].max()
    held, free = (
        adapted(network, healthy, each, 15, 0.008, np.random.default_rng(0), "") for each in (replay, None)
    )
    moved = [(Replay.of(each, circuits).logits - replay.logits).abs().mean() for each in (held, free)]
    assert moved[0] < 0.6 * moved[1] and Replay.of(held, healthy).logits[..., 1].max() < before - 2


def test_a_manifest_states_the_arcs_own_current(tmp_path):
    np.save(tmp_path / "a.npy", current(0))

    def entries(header, cell):
        (tmp_path / "m.csv").write_text(f"file,label,group,rate,{header}\na.npy,arc,a,{RATE_HZ},{cell}")
        return read_manifests(tmp_path / "m.csv")

    for header, cell in (("arc_current", "2.5"), ("Arc current (mA)", "2500"), ("arc amps", '"2,5 A"')):
        assert entries(header, cell)[0].arc_amps == 2.5
    (capture,) = Project.create(tmp_path).recipe.recordings(entries("arc_current", 3)).captures
    assert capture.labels["arc_amps"].tolist() == [3]
    stated, empty, absent = (
        recordings_fingerprint(entries(*each))
        for each in (("arc_current", 3), ("arc_current", ""), ("note", ""))
    )
    assert stated != empty == absent
    for cell, message in (("0", "above zero"), ("3 V", "in a known unit")):
        with pytest.raises(InputError, match=f"line 2: the arc_current .*{message}"):
            entries("arc_current", cell)


def test_an_arc_that_pauses_is_one_case_and_a_spark_is_none(tmp_path):
    spans = [
        "normal,a,0,0.5",
        "arc,a,0.5,0.6",
        "normal,a,0.6,0.7",
        "arc,a,0.7,1",
        "normal,a,1,2",
        "arc,a,2,2.02",
    ]
    entries = read_manifests(write_manifest(tmp_path, [f"a.npy,{each}" for each in spans], a=current(0, 3)))
    recipe = Project.create(tmp_path).recipe
    cases = episodes(entries, recipe.recordings(entries).captures[0].counts, recipe.chain, None)
    assert [(c.start_s, c.arc_s, len(c.counts)) for c in cases] == [
        (0, None, 25_000),
        (1, None, 50_000),
        (0, 0.5, 50_000),
    ]


def test_long_recordings_are_not_held_in_memory_and_a_copy_is_still_found(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded, "_LARGEST_LOADED_BYTES", 1 << 20)
    monkeypatch.setattr(recorded, "_COMPARED_SAMPLES", 100_000)
    amperes, recipe = np.tile(current(0, 4).astype(np.float32), 50), Project.create(tmp_path).recipe
    (tmp_path / "m.csv").write_text("file,label,group,rate\na.npy,normal,a,25000")
    np.save(tmp_path / "a.npy", amperes)
    tracemalloc.start()
    (capture,) = recipe.recordings(read_manifests(tmp_path / "m.csv")).captures
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert capture.counts.shape == (2 * len(amperes), 1) and held < 5e6 and peak < 60e6

    write_manifest(tmp_path, ["a.npy,normal,a", "b.npy,normal,b"], a=amperes[:300_000], b=amperes[:300_000])
    with pytest.raises(InputError, match="hold the same recording"):
        recipe.recordings(read_manifests(tmp_path / "manifest.csv"))
