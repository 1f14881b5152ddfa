import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from arcforge.evaluation.hil import adverse_streams
from arcforge.training.networks.leaky_sums import with_leaky_sums
from arcforge.training.networks.staged import StagedNetwork, export_stages
from arcforge.training.scaling import scale
from arcforge_codegen.compilers import unpack
from arcforge_codegen.description import Adc, Detector, Grade
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network
from network.helpers import SANITIZERS, WARNINGS, interpret, run_tool
from staged.test_phase_front_end import DEFAULT, FAST, SLOW, counts_of, halves, host, phase_cut

MAINS = torch.tensor([1.0, 0.0])


def stream(front, seed):
    peak_a, jitter = np.random.default_rng(seed).uniform([2, 0], [40, 0.2])
    counts = counts_of(front, peak_a * phase_cut(halves(front, front.mains_hz, 0.4), jitter=jitter))
    return np.repeat(counts[:, None], front.channels, axis=1)


def inputs(front, counts):
    rows, traces = host(front).features_and_traces(counts)
    return traces, scale(rows, front.scaling)


@cache
def untrained(front):
    """A small network with random weights, its detector, and its last stage."""
    torch.manual_seed(0)
    network = StagedNetwork(len(front.trace_values), len(front.feature_names), filters=8)
    network.logits.bias.data *= 0
    captures = [inputs(front, stream(front, seed)) for seed in range(12)]
    stages, last = export_stages(
        network, *map(torch.tensor, map(np.array, zip(*captures, strict=True))), MAINS
    )
    adc, grades = (
        Adc(front.adc_bits, Adc.of_current(1, front.full_scale_a).channels * front.channels),
        (Grade(0, 1, -255), Grade(1, 1, 255)),
    )
    return (
        network,
        Detector(front, adc, ("normal", "arc", "trip"), 1, front.scaling, grades, stages),
        last.model,
    )


@pytest.fixture(scope="module")
def compiled():
    return HostDetector(generate_library(*untrained(DEFAULT)[1:]))


def test_the_c_equals_tflite_micro_with_plain_sums_between_the_stages(compiled):
    _, detector, last = untrained(DEFAULT)
    counts = stream(DEFAULT, 20)
    traces, features = inputs(DEFAULT, counts)
    values = np.concatenate([traces, traces[:, :8]], axis=1)
    for stage, places in zip(detector.stages, (32, 16, 1, 1), strict=True):
        outputs = interpret(stage.model, values.astype(np.int8)).astype(int).reshape(len(traces), places, -1)
        if not stage.spans:
            values = np.hstack([outputs.max(axis=1), np.floor(outputs.mean(axis=1) + 0.5), features])
            continue
        zero, sums, rows = read_network(stage.model).output_zero_point, 0, []
        for row in outputs:
            gap = 128 * (np.tile(row, len(stage.spans) // row.shape[1]) - zero) - sums
            sums = sums + np.floor(gap * np.rint(256 / np.array(stage.spans)) / 256 + 0.5)
            rows.append(np.hstack([row, np.floor(sums / 128 + 0.5) + zero]))
        values = np.array(rows)
    scores = compiled.run(counts).scores
    assert len(np.unique(scores[:, 1])) > 3
    np.testing.assert_array_equal(scores, interpret(last, values.astype(np.int8)))


def test_the_int8_logits_follow_the_float_ones(compiled):
    network, _, last = untrained(DEFAULT)
    counts = stream(DEFAULT, 3)
    exact = (
        network(*(torch.tensor(x)[None] for x in inputs(DEFAULT, counts)), MAINS[None])[0].detach().numpy()
    )
    scores, step = compiled.run(counts).scores.astype(int), read_network(last).output_scale
    assert np.abs((scores[:, 1:] - scores[:, :1]) * step - exact).max() < 0.05 * np.ptp(exact)


def test_a_grade_of_no_verdicts_names_windows_and_never_trips(compiled):
    verdicts = compiled.run(stream(DEFAULT, 0))
    assert (verdicts.labels == 1).all() and not verdicts.tripped.any()


def test_it_forgets_what_happened_three_seconds_ago(compiled):
    steady = counts_of(DEFAULT, 8 * phase_cut(halves(DEFAULT, 50, 3)))
    pasts = steady[:20_000], 9 * steady[:20_000]
    one, other = (compiled.run(np.r_[past, steady]).scores.astype(int) for past in pasts)
    assert np.abs(one - other)[40:50, 1:].mean() > 3 * np.abs(one - other)[-40:, 1:].mean()


@pytest.mark.parametrize(
    "front",
    [replace(SLOW, modes=0, adc_bits=8), replace(FAST, full_scale_a=2000.0, voltage=True, auxiliaries=2)],
    ids=str,
)
def test_no_input_overflows(front, tmp_path):
    library = generate_library(*untrained(front)[1:])
    square = np.where(halves(front, front.mains_hz * 0.93, 0.2) % 2 < 1, 32767, -32768).astype(np.int16)
    spikes = np.where(np.arange(len(square)) % (2 * front.window_frames) < 30, 32767, -32768).astype(np.int16)
    alike = np.repeat(np.r_[square, spikes], front.channels)
    counts = np.concatenate([alike, *map(np.ravel, adverse_streams(library.detector).values())])
    files = [tmp_path / name for name in unpack(library.sources, tmp_path) if "model" not in name]
    main, program = Path(__file__).with_name("sanitized_main.c"), tmp_path / "detector"
    run_tool("gcc", *WARNINGS, *SANITIZERS, f"-I{tmp_path / 'include'}", *files, main, "-o", program)
    assert len(run_tool(program, feed=counts.tobytes())) == 3 * (
        len(counts) // front.channels // front.window_frames
    )


def test_blocks_may_have_any_size(compiled):
    counts = stream(DEFAULT, 0)
    parts = [verdicts.scores for verdicts in compiled.stream(np.array_split(counts, 541))]
    np.testing.assert_array_equal(np.concatenate(parts), compiled.run(counts).scores)


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
def test_cppcheck_finds_nothing(tmp_path):
    files = unpack(generate_library(*untrained(DEFAULT)[1:]).sources, tmp_path)
    own = [tmp_path / name for name in files if "model" not in name and "network" not in name]
    checks = ["--enable=warning,portability,performance", "--error-exitcode=1", "--quiet", "-D__GNUC__"]
    run_tool("cppcheck", *checks, f"-I{tmp_path / 'include'}", *own)


def test_stages_that_do_not_join_up_are_refused():
    _, detector, last = untrained(DEFAULT)
    first, *rest = detector.stages
    for stages, cause in [
        (rest, "first stage must take"),
        ([first, *rest[1:]], "stage shapes passes on 512 values"),
        ([replace(first, spans=(4,) * 7), *rest], "as many sums for each channel"),
        ([replace(first, name="a b"), *rest], "C name"),
    ]:
        with pytest.raises(CodegenError, match=cause):
            generate_library(replace(detector, stages=tuple(stages)), last)


def test_the_sums_gradient_is_that_of_their_triangular_matrix():
    values, weights = torch.randn(2, 9, 3, 2, requires_grad=True), torch.randn(2, 9, 3, 6)
    ages = torch.arange(9)[:, None] - torch.arange(9)
    matrices = torch.stack([(share * (1 - share) ** ages).tril() for share in (1 / 2, 1 / 4, 1 / 8, 1 / 16)])
    plain = torch.cat([values, torch.einsum("kab,nbpk->napk", matrices, values.repeat(1, 1, 1, 2))], 3)
    ours = with_leaky_sums(values, (2, 4, 8, 16))
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad((x * weights).sum(), values)[0] for x in (ours, plain)))
