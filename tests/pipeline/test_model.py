"""The trained model, from torch to the device."""

import ctypes
import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arcforge import pipeline
from arcforge.evaluation.hil import compare_with_host
from arcforge.pipeline.firmware import host_detector
from arcforge.simulation.examples import simulate_load
from arcforge.training.networks.history import HistoryNetwork
from arcforge.training.scaling import STEPS_PER_DEVIATION, histories, scale
from arcforge.training.thresholds import choose_margins, tripping_levels
from arcforge_codegen.description import Grade
from arcforge_codegen.host import HostDetector, compile_for_host
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network
from arcforge_hil import connect
from network.helpers import interpret


@pytest.fixture(scope="module")
def model(small_project):
    return pipeline.trained_model(small_project)


@pytest.fixture(scope="module")
def library(model):
    return generate_library(model.detector, model.tflite)


@pytest.fixture(scope="module")
def host(small_project, library):
    return host_detector(small_project, library)


@pytest.fixture(scope="module")
def example(model, host):
    """An arc's counts, their verdicts, and the network's inputs as training builds them."""
    counts = next(iter(model.examples.values()))
    verdicts = host.run(counts)
    return counts, verdicts, histories(scale(verdicts.features, model.detector.scaling)[None], 10)[0]


def test_training_on_whole_captures_equals_the_network_on_each_history():
    network = HistoryNetwork(features=5, filters=6, grades=3)
    inputs = np.random.default_rng(0).integers(-128, 128, (1, 25, 5), np.int8)
    windows = torch.tensor(histories(inputs, 10)[0] / STEPS_PER_DEVIATION).float().transpose(1, 2)
    scores = network.for_one_window()(windows).detach().numpy()[..., 0]
    assert network.logits(inputs)[0] == pytest.approx(scores[:, 1:] - scores[:, :1], abs=1e-5)


def test_the_device_builds_the_same_inputs_as_training(host, example):
    _, verdicts, inputs = example
    assert (host.score(inputs) == verdicts.scores).all()


def test_the_c_equals_tflite_micro_on_10000_inputs_given_the_compiled_array(model, library, host, example):
    code = compile_for_host(library.sources)
    compiled = bytes((ctypes.c_uint8 * len(model.tflite)).in_dll(code, "arcforge_model"))
    rng = np.random.default_rng(0)
    near = example[2][rng.integers(len(example[2]), size=10_000)]
    inputs = np.clip(
        near + rng.normal(size=near.shape) * rng.uniform(0, 90, (10_000, 1, 1)), -128, 127
    ).astype(np.int8)
    assert (host.score(inputs) == interpret(compiled, inputs.reshape(10_000, -1))).all()


def test_onnx_and_int8_agree_to_a_few_steps(model, example):
    _, verdicts, inputs = example
    feed = {"features": (inputs / STEPS_PER_DEVIATION).astype(np.float32)}
    floats = onnxruntime.InferenceSession(model.onnx).run(None, feed)[0].reshape(verdicts.scores.shape)
    network = read_network(model.tflite)
    assert np.abs(floats / network.output_scale + network.output_zero_point - verdicts.scores).mean() < 2


@given(cuts=st.lists(st.integers(0, 20_000), max_size=12))
def test_a_stream_gives_the_same_bits_however_it_is_cut(host, example, cuts):
    counts, whole, _ = example
    parts = list(host.stream(np.split(counts, sorted(cuts))))
    for name in ("features", "scores", "tripped"):
        assert (np.concatenate([getattr(part, name) for part in parts]) == getattr(whole, name)).all()


def test_even_a_small_model_trips_on_most_unseen_arcs_and_on_no_healthy_heater(small_project, host):
    chain = small_project.recipe.chain
    trips = {
        arc_s: sum(
            host.run(simulate_load(chain, "heater", 8, 1.2, arc_s, 500 + n)).tripped[-1] for n in range(20)
        )
        for arc_s in (0.2, None)
    }
    assert trips[0.2] >= 15 and trips[None] == 0


def test_qemu_equals_the_host_within_the_budget(small_project):
    summary = pipeline.report(small_project)
    assert summary.passed and sum(stream.windows for stream in summary.hil.streams) > 200
    assert 100_000 < summary.profile.window_instructions <= 330_000
    assert summary.profile.flash_bytes <= 32 * 1024 and summary.profile.ram_bytes <= 16 * 1024


def test_the_comparison_notices_one_constant_that_differs(small_project, model):
    scaling = model.detector.scaling
    other = replace(
        model.detector, scaling=replace(scaling, offsets=(scaling.offsets[0] + 300, *scaling.offsets[1:]))
    )
    with connect(small_project.device_json, "host") as device:
        result = compare_with_host(
            device, "host", HostDetector(generate_library(other, model.tflite)), model.examples
        )
    assert not result.passed and result.streams[0].difference.startswith("scores[")


def test_margins_let_about_the_stated_share_of_healthy_captures_trip():
    levels = np.random.default_rng(0).exponential(1, 20_000).astype(np.float32)
    logits = np.broadcast_to(levels[:, None, None], (len(levels), 8, 1))
    (margin,) = choose_margins(tripping_levels(logits, [Grade(3, 8)]), [Grade(3, 8)], nuisance_share=1e-4)
    assert margin == pytest.approx(-np.log(1e-4), abs=0.7)


def test_stored_files_carry_their_format_version(small_project):
    assert json.loads((small_project.build / "model/model.json").read_bytes())["format"] == 3
    assert json.loads(small_project.device_json.read_bytes())["version"] == 1
