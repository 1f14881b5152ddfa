"""A user's own model, alone and inside a detector."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder
from torch import nn

from arcforge import CheckFailed, InputError, pipeline
from arcforge.export import export_tflite
from arcforge.project import Project
from arcforge.training.scaling import scale
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network
from network.helpers import interpret
from network.models import named_tflite, windows
from pipeline.test_commands import arcforge, with_settings


def altered(model, change):
    root = schema.ModelT.InitFromPackedBuf(model, 0)
    change(root, root.subgraphs[0])
    builder = Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def saved(path, content):
    path.write_bytes(content)
    return path


def test_a_network_alone_needs_no_project_and_no_training(tmp_path):
    file, root = saved(tmp_path / "my câble.tflite", named_tflite("cable")), tmp_path / "new"
    arcforge("generate", root, "--model", file)
    assert file.read_bytes() == named_tflite("cable")
    file.unlink()
    shutil.rmtree(root / "build")

    costs = json.loads(arcforge("profile", root, "--json").stdout)
    assert costs["own_model"] == file.name and costs["estimated_load"] is None
    assert 30_000 < costs["network_instructions"] == costs["window_instructions"] <= 33_100
    assert costs["flash_bytes"] <= 7750 and costs["ram_bytes"] <= 1150
    assert (root / "build/network/src/arcforge_model.c").exists()
    for stage in (pipeline.train, pipeline.report, pipeline.verify, pipeline.hil):
        with pytest.raises(InputError, match="alone, with no detector around it"):
            stage(Project.open(root))
    assert not (root / "build/model").exists()


def test_the_check_against_the_host_can_fail(tmp_path):
    pipeline.use_model(tmp_path, saved(tmp_path / "m.tflite", named_tflite("dense")))
    source = pipeline.generate(Project.open(tmp_path)) / "src/arcforge_network.c"
    start, _, end = source.read_text().rpartition("ARCFORGE_PROFILE_MARK();")
    source.write_text(f"{start}\n#ifdef __arm__\noutput[0] = 1;\n#endif\nARCFORGE_PROFILE_MARK();{end}")
    assert "differ from those on the host" in arcforge("profile", tmp_path, code=1).stderr


def test_unusable_files_are_named_and_leave_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    model = named_tflite("dense")

    def to_tanh(root, graph):
        code = root.operatorCodes[graph.operators[-1].opcodeIndex]
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.TANH

    def to_float(_, graph):
        graph.tensors[graph.inputs[0]].type = schema.TensorType.FLOAT32

    for name, content, cause in [
        ("empty.tflite", b"", "not a .tflite file"),
        ("cut.tflite", model[: len(model) // 2], "corrupt"),
        ("tanh.tflite", altered(model, to_tanh), "unsupported operator TANH"),
        ("float.tflite", altered(model, to_float), "FLOAT32, not INT8"),
        ("old.h5", b"", "not a .keras file"),
        ("new.keras", b"", r"arcforge\[tensorflow\]"),
    ]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            pipeline.use_model(tmp_path / "new", saved(tmp_path / name, content))
    assert not (tmp_path / "new").exists()


def test_a_model_that_does_not_fit_or_never_trips_changes_nothing(project_copy, tmp_path):
    trained = pipeline.trained_model(project_copy)
    length, channels = trained.input_shape

    def constant(shape, outputs):
        layer = nn.Linear(length * channels, outputs)
        layer.weight.data[1:], layer.bias.data[1:] = layer.weight.data[0], layer.bias.data[0]
        model = export_tflite(nn.Sequential(nn.Flatten(), layer), windows(shape), 1 / 32)
        return saved(tmp_path / "m.tflite", model)

    classes = len(trained.detector.classes)
    for shape, outputs in (((channels, length), classes), ((length, channels), 2)):
        with pytest.raises(InputError, match=f"needs {length} x {channels} and {classes}.*--network-only"):
            pipeline.use_model(project_copy.root, constant(shape, outputs))
    with pytest.raises(CheckFailed, match="trips on no arc"):
        pipeline.use_model(project_copy.root, constant((length, channels), classes), workers=1)
    assert not (project_copy.root / "own-model").exists()


def test_a_model_trained_on_the_features_replaces_the_network_until_it_is_undone(project_copy, tmp_path):
    root, trained = project_copy.root, pipeline.trained_model(project_copy)
    arcforge("features", root, tmp_path / "f.npz", "--examples", 20_000, "--workers", 1)
    data = np.load(tmp_path / "f.npz")
    assert data["inputs"].shape == (20_000, *trained.input_shape) and (data["groups"] % 20 >= 4).all()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    length, channels = trained.input_shape
    layers = (
        nn.Conv1d(channels, 16, 1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * length, len(data["classes"])),
    )
    network, inputs = nn.Sequential(*layers), torch.from_numpy(data["inputs"]).float().mT
    optimiser, labels = torch.optim.Adam(network.parameters(), 0.005), torch.from_numpy(data["labels"])
    for batch in torch.randint(len(inputs), (600, 128)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
        optimiser.step()

    def off_centre(_, graph):
        """As TensorFlow's converter leaves an input whose range is not symmetric."""
        for tensor in graph.tensors:
            if np.array_equal(tensor.quantization and tensor.quantization.scale, np.float32([0.05])):
                tensor.quantization.zeroPoint = [-20]

    content = altered(export_tflite(network.eval(), data["inputs"][:2000], 0.05), off_centre)
    assert read_network(content).input_zero_point == -20
    assert (
        "int8 accuracy"
        in arcforge("generate", root, "--model", saved(tmp_path / "mine.tflite", content)).stdout
    )

    own = pipeline.trained_model(project_copy)
    recalls = own.evaluation.scores[0].recalls
    assert own.tflite == content and recalls["normal"] > 0.97 and recalls["arc"] > 0.05
    assert own.detector.grades != trained.detector.grades
    # The interpreter, on the real values that `features` would give, quantised as the file asks.
    verdicts = HostDetector(generate_library(own.detector, own.tflite)).run(own.known_input)
    real = np.pad(scale(verdicts.features, trained.detector.scaling) / 32, ((length - 1, 0), (0, 0)))
    histories = np.array([real[n : n + length] for n in range(len(verdicts.scores))])
    expected = interpret(content, (histories / 0.05 - 20).round().astype(np.int8))
    ignoring = interpret(content, (histories / 0.05).round().astype(np.int8))
    error, if_ignored = (np.abs(verdicts.scores.astype(int) - x).mean() for x in (expected, ignoring))
    assert error < min(2, if_ignored / 3)

    shutil.rmtree(project_copy.build / "model")
    np.save(tmp_path / "arc.npy", own.known_input * own.detector.adc.units_per_count)
    (detection,) = pipeline.detect(project_copy, [tmp_path / "arc.npy"], rate=50_000)
    assert detection.tripped and np.array_equal(detection.scores, verdicts.scores)
    verification = pipeline.verify(project_copy, trials=1, soak_hours=0, workers=1)
    assert pipeline.report(project_copy).verification == verification
    result = arcforge("run", root, code=0 if verification.passed else 1)
    assert "mine.tflite" in result.stdout and "equals the host" in result.stdout
    assert "mine.tflite" in (project_copy.build / "report.html").read_text()
    assert not (project_copy.build / "model").exists()
    with pytest.raises(InputError, match=r"sensitivity.* changed since you chose your model mine"):
        pipeline.train(with_settings(project_copy, "[trip]\nsensitivity = 2\n"))


def test_going_back_finds_the_trained_model_untouched(project_copy, tmp_path):
    before = pipeline.trained_model(project_copy).tflite
    pipeline.use_model(
        project_copy.root, saved(tmp_path / "m.tflite", named_tflite("dense")), network_only=True
    )
    assert not project_copy.device_json.exists()
    (project_copy.root / "own-model/choice.json").write_text("{")
    with pytest.raises(InputError, match=r"choice\.json is damaged"):
        pipeline.generate(project_copy)
    assert "Training" not in arcforge("generate", project_copy.root, "--trained-model").stderr
    assert pipeline.trained_model(project_copy).tflite == before


def test_a_calibration_file_that_is_cut_short_is_named(tmp_path):
    model, inputs = tmp_path / "mine.keras", tmp_path / "inputs.npz"
    model.touch()
    np.savez(inputs, inputs=np.ones((4, 8)))
    inputs.write_bytes(inputs.read_bytes()[:200])
    with pytest.raises(InputError, match=r"inputs\.npz: the file is damaged"):
        pipeline.use_model(tmp_path, model, calibration=inputs)
