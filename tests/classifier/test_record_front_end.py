"""The record front end's C against floating point, its invariances, and its headroom."""

import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge_codegen.compilers import WARNINGS, host_compiler, run_tool, unpack
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.front_ends.record import COURSE_FEATURES, MOST_SAMPLES, RecordFrontEnd
from arcforge_codegen.host import HostFrontEnd
from classifier import feeders
from front_end import reference

# 68.27 frames a cycle, so that the lag has a fraction.
FRONT_END = RecordFrontEnd(4096, feeders.MAINS_HZ, 1100, 16, ((0, 1, 2), (3,)), with_modes=True)
COURSE = len(COURSE_FEATURES)
seeds, lengths = st.integers(0, 2**16), st.sampled_from([0.4, 1, 3, 100])


@pytest.fixture(scope="module")
def rows():
    host = HostFrontEnd(FRONT_END)
    return lambda counts: host.features(np.rint(counts).astype(np.int16)).reshape(2, -1).astype(float)


def counts_of(seed, cycles, onset=None):
    rng = np.random.default_rng(seed)
    return np.rint(40 * feeders.record(rng, cycles, onset=onset, frames=1100, rate_hz=4096))


def course_in_floats(x, period):
    """The features as the header defines them, in octaves."""
    frames, cycle, segments = len(x), round(period), round(2 * len(x) / period) - 2

    def octaves(amplitude):
        return np.log2(np.maximum(amplitude / np.sqrt(x.var(axis=0) + 1), 2**-6))

    def size(value):
        return np.log2(1 + 16 * np.clip(value, 0, 4))

    def summary(profile):
        ranked, far = np.sort(profile)[::-1], abs(np.arange(segments) - profile.argmax()) > 4
        return [*ranked[[0, 4, 8, segments // 2]], profile[far].max(), profile[7 * segments // 8 :].max()]

    def skew(part):
        pairs = combinations(part.T, 2)
        return size(max((abs(np.corrcoef(a, b)[0, 1] + 0.5) for a, b in pairs), default=0))

    n, first = np.arange(frames), int(period) + 1
    change = x - np.column_stack([np.interp(n - period, n, wave) for wave in x.T])
    bend = abs(np.diff(x, 2, axis=0, prepend=x[:2]))
    parts = np.split(n, first + np.arange(segments) * (frames - first) // segments)[1:]
    cycles = np.array([x[s * (frames - cycle) // segments :][:cycle] for s in range(segments + 1)])
    levels = np.log2(cycles.var(axis=1) + 1) / 2
    ends, trend = levels[[0, -1]], np.clip(levels[-1] - levels[0], -4, 4)
    return [
        *summary(np.array([octaves(np.sqrt((change[part] ** 2).mean(axis=0))).max() for part in parts])),
        *summary(np.array([octaves(bend[part].max(axis=0)).max() for part in parts])),
        trend.mean(),
        size(abs(trend).max()),
        size(max((levels - ends.max(axis=0)).max(), (ends.min(axis=0) - levels).max())),
        size(np.ptp(trend)),
        octaves(np.ptp(cycles.mean(axis=1), axis=0)).max(),
        skew(cycles[0]),
        skew(cycles[-1]),
    ]


def assert_close(got_q8, expected_q8, atol):
    """`elsewhere` is left out: it jumps when two all but equal peaks swap places."""
    steady = np.array([not name.endswith("elsewhere") for name in COURSE_FEATURES])
    np.testing.assert_allclose(
        got_q8[..., :COURSE][..., steady], expected_q8[..., :COURSE][..., steady], atol=atol
    )


@given(seeds, lengths)
def test_course_features_match_floating_point(rows, seed, cycles):
    counts = counts_of(seed, cycles)
    expected = [course_in_floats(counts[:, list(s)], FRONT_END.cycle_frames) for s in FRONT_END.sets]
    # Near zero, a size magnifies a step of its Q8 argument 23 times.
    assert_close(rows(counts), 256 * np.array(expected), atol=48)
    np.testing.assert_allclose(rows(counts)[:, :4], 256 * np.array(expected)[:, :4], atol=6)


def test_a_second_strike_shows_as_elsewhere(rows):
    counts = counts_of(0, 0)
    counts[300, 1] += 8000
    counts[800, 2] += 2000
    expected = course_in_floats(counts[:, :3], FRONT_END.cycle_frames)
    features = dict(zip(COURSE_FEATURES, rows(counts)[0] / 256, strict=False))
    assert features["spike_peak"] - features["spike_elsewhere"] == pytest.approx(2, abs=0.15)
    assert features["change_elsewhere"] == pytest.approx(expected[4], abs=0.02)


@given(seeds, lengths, st.permutations(range(3)))
def test_the_order_of_phases_changes_nothing(rows, seed, cycles, order):
    counts = counts_of(seed, cycles)
    np.testing.assert_array_equal(rows(counts[:, [*order, 3]]), rows(counts))


@given(seeds, lengths, st.lists(st.integers(1, 2), min_size=4, max_size=4), st.integers(-500, 500))
def test_gain_offset_and_polarity_leave_the_course(rows, seed, cycles, gains, offset):
    counts = counts_of(seed, cycles)
    assert_close(rows(offset - counts * gains), rows(counts), atol=64)


def test_duration_shows_wherever_the_onset_is(rows):
    def feature(name, cycles):
        return np.array(
            [rows(counts_of(1, cycles, onset))[1, COURSE_FEATURES.index(name)] for onset in (2, 5, 9)]
        )

    def octaves(name, cycles):
        return (2 ** (feature(name, cycles) / 256) - 1) / 16

    # The residual is noise without the fault, and a hundred times that with it.
    assert octaves("lasting", 100).min() > 3.9 > 0.5 > octaves("lasting", 3).max()
    assert octaves("passing", 3).min() > 3.9 > 0.5 > octaves("passing", 100).max()
    assert np.ptp(feature("change_peak", 0.4)) < 128


def test_modes_are_those_of_the_disturbed_phase_round_its_disturbance(rows):
    counts = counts_of(2, 0)
    counts[900:940, 2] += np.rint(9000 * np.sin(2 * np.pi * 0.21 * np.arange(40)))
    wave = counts[:, 2] - counts[:, 2].mean()
    expected = reference.mode_features(*reference.vmd_modes(wave[-1024:], FRONT_END.vmd))
    level, modes = rows(counts)[0, COURSE], rows(counts)[0, COURSE + 1 :].reshape(-1, 6)
    assert level == pytest.approx(256 * np.log2(wave.std()), abs=3)
    np.testing.assert_allclose(modes[:, [0, 1, 4]] + level, expected[:, [0, 1, 4]], atol=32)
    np.testing.assert_allclose(modes[:, 5], expected[:, 5], atol=100)


@pytest.mark.parametrize(
    "front_end",
    [
        RecordFrontEnd(200_000, 50, MOST_SAMPLES, 16, ((0,),), with_modes=False),
        RecordFrontEnd(204_800, 50, MOST_SAMPLES // 3, 16, ((2, 0, 1),), with_modes=True),
        RecordFrontEnd(600, 70, MOST_SAMPLES, 8, ((0,),), with_modes=False),
        RecordFrontEnd(10_000, 50, 33, 12, ((0,), (1,)), with_modes=True),
        RecordFrontEnd(10_000, 60, 1280, 16, ((0,),), False, row="vmd", frames_before_trigger=1279),
        RecordFrontEnd(10_000, 60, 1280, 16, ((0,),), False, row="waveform", frames_before_trigger=334),
    ],
    ids=["longest", "widest cycle", "most cycles", "shortest", "late trigger", "waveform"],
)
def test_extreme_inputs_are_defined_and_any_blocks_give_the_same_bits(front_end, tmp_path):
    n = np.arange(front_end.window_frames)[:, None] + np.zeros(front_end.channels)
    noise = np.random.default_rng(0).uniform(-1, 1, n.shape)
    flips = (-1) ** (n // front_end.cycle_frames)
    waves = [
        0 * n,
        0 * n - 1,
        0 * n + 1,
        (-1) ** n,
        flips,
        noise,
        n == 0,
        n == n.max(),
        2 * (n > n.mean()) - 1,
    ]
    counts = np.clip(np.concatenate(waves) * 32768, -32768, 32767).astype(np.int16)
    flags = [
        *WARNINGS,
        "-O1",
        "-no-pie",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-Iinclude",
    ]
    sources = [*unpack(front_end.sources(), tmp_path), Path(__file__).with_name("sanitized_main.c")]
    run_tool([host_compiler(), *flags, *sources, "-o", "main"], tmp_path)
    result = subprocess.run(tmp_path / "main", input=counts.tobytes(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    features = np.frombuffer(result.stdout, np.int16).reshape(len(waves), -1)
    np.testing.assert_array_equal(features, HostFrontEnd(front_end).features(counts))
    if front_end.row == "course":
        # Sums that wrapped would not give a change of twice the RMS for a wave that flips each cycle.
        assert features[4, 0] == pytest.approx(256, abs=16)
    else:
        assert features.any()


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
@pytest.mark.parametrize("row", ["course", "vmd", "waveform"])
def test_cppcheck_finds_nothing(tmp_path, row):
    other = replace(FRONT_END, sets=((0,),), with_modes=False, row=row, frames_before_trigger=100)
    sources = unpack((FRONT_END if row == "course" else other).sources(), tmp_path)
    options = [
        "--enable=warning,style,portability",
        "--std=c99",
        "--quiet",
        "--error-exitcode=1",
        "-Iinclude",
    ]
    own = [path for path in sources if path not in FRONT_END.vmd.sources()]
    result = subprocess.run(["cppcheck", *options, *own], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "change",
    [
        {"sets": ((0, 1),)},
        {"sets": ((0,), (0,))},
        {"window_frames": 9000},
        {"rate_hz": 300},
        {"frames_before_trigger": 100},
        {"sets": ((0,),), "row": "vmd"},
        {"sets": ((0,),), "frames_before_trigger": 1100},
    ],
)
def test_shapes_without_headroom_are_refused(change):
    with pytest.raises(CodegenError):
        replace(FRONT_END, **change)
