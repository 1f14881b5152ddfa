import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from arcforge import pipeline
from arcforge.datasets.trips import TEST_STREAM, WideCircuits
from arcforge.errors import InputError
from arcforge.project import Project
from arcforge.recipes.series_arc import HalfCycleArc, SeriesArc, learning, staged, trip_scoring
from arcforge.settings.board import BoardSettings
from arcforge.training.trained import load_model
from arcforge.training.trips import stacked, trip_losses
from arcforge.training.weights import REFERENCE, Weights
from arcforge_codegen.compilers import unpack
from arcforge_codegen.firmware.project import generate_project
from arcforge_codegen.library import generate_library
from arcforge_hil import Cause
from firmware.detectors import PLAIN_WIRING, Firmware, load_current
from firmware.simulated_board import compile_production, power_on
from lab_data.test_arc_recordings import RATE_HZ, current, write_manifest


def project_in(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "arcforge.toml").write_text(f"seed = 99\n{text}")
    return Project.open(folder)


@pytest.fixture(scope="module")
def project(shared_folder):
    def fill(folder):
        pipeline.train(project_in(folder, "simulation.circuits = 200"))

    return Project.open(shared_folder("staged", fill))


def test_the_reference_weights_are_no_worse_on_a_fixed_set_of_circuits(project):
    """When the weights improve, tighten these bounds. A change to the simulator also moves them."""
    source = staged.trip_source(project.recipe, 0)
    circuits = WideCircuits(project.recipe.chain, False, TEST_STREAM)
    batch = stacked([source.example(circuits.capture(number)) for number in range(500)])
    with torch.no_grad():
        logits = Weights.load(REFERENCE).suited_to(project.recipe.front_end).network(*batch[:3])
    trips, weights, tripping = batch[4], batch[5], logits[..., 1] > 1
    false_trips = (tripping & (trips < 0)).any(dim=1).sum()
    misses = (~(tripping & (trips > 0)).any(dim=1) & (weights >= 1)).sum()
    loss = trip_losses(logits, *batch[3:]).sum(dim=1).mean()
    assert false_trips <= 4 and misses <= 26 and loss < 0.33


def test_the_firmware_equals_the_host_within_the_budget(project, tmp_path):
    copy = Project.open(shutil.copytree(project.root, tmp_path / "copy"))
    costs = pipeline.build(copy)
    assert pipeline.hil(copy, "qemu").passed
    assert costs.window_instructions <= 450_000 and costs.flash_bytes <= 65_536 and costs.ram_bytes <= 16_384
    assert costs.network_instructions > 200_000


def test_the_production_image_tests_itself_beside_the_live_detector(project, tmp_path):
    model, settings = pipeline.train(project), BoardSettings(**PLAIN_WIRING, self_test_period_s=1)
    firmware = Firmware(tmp_path, generate_library(model.detector, model.tflite), settings)
    known = model.known_input, firmware.host.run(model.known_input)
    unpack(generate_project(firmware.library, settings.description(), *known), firmware.project)
    compile_production(firmware.build())
    counts, verdicts = load_current(1), []
    with power_on(firmware, counts, tmp_path) as board, board.connect() as device:
        board.run(1000)
        verdicts += device.verdicts(0)
        status = device.status()
    assert (status.cause, status.self_tests_passed) == (Cause.NONE, 1) and len(verdicts) > 90
    expected = firmware.host.run(counts).scores[: len(verdicts)]
    np.testing.assert_array_equal([each.scores for each in verdicts], expected)


def test_each_stage_is_stored_and_vouched_for(project, tmp_path):
    folder = shutil.copytree(project.build / "model", tmp_path / "model")
    assert json.loads((folder / "model.json").read_text())["format"] == 3
    stages = load_model(folder)[0].detector.stages
    assert [(folder / f"stage-{stage.name}.tflite").read_bytes() for stage in stages] == [
        s.model for s in stages
    ]
    (folder / "stage-window.tflite").write_bytes(stages[3].model)
    with pytest.raises(InputError, match=r"stage-window\.tflite has changed"):
        load_model(folder)


def test_a_users_own_network_gets_the_half_cycle_features(project, tmp_path):
    examples = pipeline.features(Project.open(shutil.copytree(project.root, tmp_path / "copy")), 50)
    assert examples.inputs.shape == (50, 10, 202) and len(examples.classes) == 7
    assert 0.5 < examples.inputs.astype(float).std() < 1.5


def test_recordings_adapt_a_counting_detector_without_vmd(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "simulated_costs", lambda *_: [])
    monkeypatch.setattr(trip_scoring, "_FEWEST_LEVELS", 20)
    monkeypatch.setattr(learning, "_STEPS_AN_EPOCH", 1)
    monkeypatch.setattr(staged, "_CALIBRATION_CAPTURES", 16)
    rows = [
        f"{n}.npy,{label},{n},{span}" for n in "01" for label, span in (("normal", "0,0.5"), ("arc", "0.5,"))
    ]
    write_manifest(tmp_path, rows, **{n: current(int(n), arc_from_s=0.5) for n in "01"})
    text = 'training.use_vmd = false\nsimulation.circuits = 0\ntrip.standard = "gb-14287.4"\n'
    project = project_in(tmp_path, text + 'data.manifests = ["manifest.csv"]')
    model = pipeline.train(project, workers=1)
    (score,) = model.evaluation.scores
    assert (score.basis, len(score.fold_accuracies)) == ("measured", 2) and score.balanced_accuracy > 0.9
    assert len(model.detector.front_end.feature_names) == 9 and model.detector.grades[0].verdicts == 11
    np.save(tmp_path / "arcing.npy", current(9, 2, arc_from_s=1))
    (arcing,) = pipeline.detect(project, [tmp_path / "arcing.npy"], rate=RATE_HZ)
    assert 1.1 <= arcing.trip_time_s < 1.2

    trips = model.evaluation.trips
    assert trips.stages == ["before", "held out", "trained on"] and trips.missed("held out") == 0
    assert [arc.group for arc in trips.arcs] == ["0", "1"] and len(model.healthy_levels) == 20
    # With no circuits, the sensitivity still moves the threshold and keeps the network.
    text = "trip.sensitivity = 0.01\n" + (tmp_path / "arcforge.toml").read_text().partition("\n")[2]
    calmer = pipeline.train(project_in(tmp_path, text))
    assert (
        calmer.tflite == model.tflite and calmer.detector.grades[0].margin > model.detector.grades[0].margin
    )


def test_other_weights_are_a_change_of_settings(tmp_path):
    project = project_in(tmp_path, 'training.weights = "mine.npz"')
    with pytest.raises(InputError, match=r"training\.weights: 'mine\.npz' is neither a file"):
        pipeline.train(project)
    rules = []
    for content in (b"one", b"other"):
        (tmp_path / "mine.npz").write_bytes(content)
        rules.append(project.recipe.rules())
    assert rules[0] != rules[1]


@pytest.mark.parametrize(
    "line", ['network = "history", features = "phase"', 'leave_out_families = true, network = "staged"']
)
def test_settings_that_do_not_go_together_are_refused(line, tmp_path):
    with pytest.raises(InputError, match="history"):
        project_in(tmp_path, f"training = {{ {line} }}")


def test_a_file_of_the_first_release_keeps_its_detector(tmp_path):
    stored = Path(__file__).parents[1] / "released/own-model"
    assert type(project_in(tmp_path, "").recipe) is SeriesArc
    shutil.copy(stored / "arcforge.toml", tmp_path)
    assert type(Project.open(tmp_path).recipe) is HalfCycleArc
    # So does one that was written by hand, beside either kind of model.
    for folder in ("build", "own-model"):
        shutil.copytree(stored / folder, tmp_path / folder / folder)
        settings = project_in(tmp_path / folder, "").settings
        assert (settings.training.features, settings.training.filters) == ("half-cycle", 28)
        assert (settings.budget.flash_bytes, settings.trip.processing_ms) == (32_768, 5)
