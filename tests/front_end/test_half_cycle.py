import shutil
import subprocess
import zlib

import numpy as np
import pytest

from arcforge.evaluation.hil import adverse_streams
from arcforge_codegen.compilers import WARNINGS, cross_tool, host_compiler, run_tool, unpack
from arcforge_codegen.description import Adc, Detector
from arcforge_codegen.front_ends.half_cycle import HalfCycleFrontEnd
from arcforge_codegen.rendering import render
from front_end.errors import AMPS, FRONT_END, host_front_end, row_errors
from front_end.reference import half_cycle_features

OTHERS = [
    HalfCycleFrontEnd(5000, 60, 8),
    HalfCycleFrontEnd(13_000, 50, 12),
    HalfCycleFrontEnd(250_000, 60, 16),
]

DRIVER = """
#include <stdint.h>
#include <stdio.h>
size_t shim_run(const int16_t *samples, size_t frames, int16_t *features);
static int16_t samples[1 << 20], features[1 << 20];
int main(void)
{
    const size_t windows = shim_run(samples, fread(samples, 2, 1 << 20, stdin), features);
    return fwrite(features, 2 * FEATURES, windows, stdout) != windows;
}
"""


def dimmer(front_end, hz, seconds=0.6, jitter=0.0):
    halves = 2 * hz * np.arange(seconds * front_end.rate_hz) / front_end.rate_hz + 0.3
    rng = np.random.default_rng(0)
    firing = 0.3 + jitter * rng.uniform(-1, 1, int(halves[-1]) + 1)[halves.astype(int)]
    wave = np.sin(np.pi * halves) * np.clip((halves % 1 - firing) * 60, 0, 1) + rng.normal(
        0, 0.002, len(halves)
    )
    return np.rint(wave * 2 ** (front_end.adc_bits - 3)).astype(np.int16)


def column(rows, name):
    return rows[:, FRONT_END.feature_names.index(name)] / 256


@pytest.mark.parametrize("title", AMPS)
def test_every_group_of_features_is_close_to_floating_point(title):
    # The tails are ties between two bins or two events, which noise alone decides near silence.
    median, most = (0.2, 3) if title == "near silence" else (0.01, 0.5)
    for group, errors in row_errors(AMPS[title]).items():
        assert np.median(errors) < median and np.quantile(errors, 0.95) < most, group


@pytest.mark.parametrize("front_end", OTHERS, ids=str)
def test_other_rates_and_converters_follow_floating_point_too(front_end):
    counts = dimmer(front_end, front_end.mains_hz, 0.2, jitter=0.1)
    device, exact = host_front_end(front_end).features(counts), half_cycle_features(counts, front_end)
    assert np.median(np.abs(device - exact), axis=0).mean() < 6


@pytest.mark.parametrize("hz", [48.8, 50, 51.2])
def test_a_drifting_dimmer_repeats_itself_and_a_wandering_edge_does_not(hz):
    steady, wandering = (
        host_front_end(FRONT_END).features(dimmer(FRONT_END, hz, jitter=j)) for j in (0, 0.1)
    )
    assert column(steady, "novelty_one")[40:].max() < -6
    assert np.median(column(wandering, "novelty_one")[40:]) > -3.5


def test_an_edge_that_sweeps_has_no_jitter_and_one_that_wanders_has():
    halves = 100 * np.arange(20_000) / 50_000
    firings = {
        "sweeps": np.linspace(0.2, 0.6, 40),
        "wanders": np.random.default_rng(0).uniform(0.37, 0.43, 40),
    }
    jitter = {}
    for name, firing in firings.items():
        wave = 500 * np.sin(np.pi * halves) * np.clip((halves % 1 - firing[halves.astype(int)]) * 60, 0, 1)
        rows = host_front_end(FRONT_END).features(wave.astype(np.int16))[10:]
        jitter[name] = np.median(column(rows, "largest_phase_jitter"))
    assert jitter["wanders"] > jitter["sweeps"] + 2


def test_brush_sparks_do_not_hide_an_edge():
    counts = dimmer(FRONT_END, 50)
    sparking = counts.copy()
    sparking[::331] += 1200
    clean, sparked = (host_front_end(FRONT_END).features(c)[10:] for c in (counts, sparking))
    for name, tolerance in (("largest_from_zero", 8 / 256), ("largest_size", 0.3)):
        assert np.quantile(np.abs(column(clean, name) - column(sparked, name)), 0.9) <= tolerance


@pytest.mark.parametrize("hz", [48.8, 51.2])
def test_profiles_keep_to_the_mains_while_the_windows_drift(hz):
    rows = host_front_end(FRONT_END).features(dimmer(FRONT_END, hz, seconds=1.2))[40:]
    slopes = np.column_stack([column(rows, f"slope{n}") for n in range(24)])
    assert np.ptp(slopes.argmax(axis=1)) <= 1 and np.ptp(column(rows, "largest_from_zero")) * 256 <= 6


def test_offset_and_polarity_hardly_matter():
    counts = dimmer(FRONT_END, 50, jitter=0.1)
    plain, turned = (host_front_end(FRONT_END).features(c).astype(int) for c in (counts, 700 - counts))
    assert np.median(np.abs(plain - turned), axis=0).max() <= 16  # a sixteenth of an octave


@pytest.mark.parametrize("front_end", [FRONT_END, *OTHERS], ids=str)
def test_adverse_inputs_are_clean_under_the_sanitizers(front_end, tmp_path):
    shim = render("host/front_end_shim.c.j2", front_end=front_end)
    files = unpack(front_end.sources() | {"shim.c": shim, "main.c": DRIVER}, tmp_path)
    flags = ["-O1", "-fsanitize=address,undefined,bounds-strict", "-fno-sanitize-recover=all", "-Iinclude"]
    run_tool(
        [host_compiler(), *WARNINGS, *flags, f"-DFEATURES={len(front_end.feature_names)}", *files], tmp_path
    )

    streams = adverse_streams(Detector(front_end, Adc.of_current(front_end.adc_bits, 1.0), (), 1, None))
    rng = np.random.default_rng(1)
    squares = [
        np.repeat(rng.choice([-32768, 32767], 20_000), width)[:20_000] for width in (1, 3, 9, 100, 700)
    ]
    drifts = [dimmer(front_end, front_end.mains_hz * error, 0.5) for error in (0.96, 1.04)]
    counts = np.concatenate([*(s.ravel() for s in streams.values()), *squares, *drifts]).astype(np.int16)
    result = subprocess.run([tmp_path / "a.out"], input=counts.tobytes(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout == host_front_end(front_end).features(counts).tobytes()


def test_the_portable_path_needs_no_floating_point_on_a_cortex_m0(tmp_path):
    files = unpack(FRONT_END.sources(), tmp_path)
    run_tool(
        [cross_tool(), *WARNINGS, "-O2", "-mcpu=cortex-m0plus", "-Iinclude", "-r", "-nostdlib", *files],
        tmp_path,
    )
    symbols = [line.split()[-2:] for line in run_tool([cross_tool("nm"), "a.out"], tmp_path).splitlines()]
    assert not [
        name for kind, name in symbols if kind in "bBdD" or name.startswith(("__aeabi_f", "__aeabi_d"))
    ]


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
def test_the_whole_library_passes_cppcheck(small_project):
    checks = ["--enable=warning,portability,performance", "--error-exitcode=1", "--quiet", "--inline-suppr"]
    run_tool(["cppcheck", *checks, "-Iinclude", "src"], small_project.build / "firmware/lib/arcforge")


def test_the_features_that_stored_models_were_trained_on_have_not_changed():
    n = np.arange(10_000)
    triangle, jagged = np.abs(n % 1003 - 501) - 250, n * n * 7919 % 104_729 % 23
    counts = (triangle * (n % 499 > n // 499 * 37 % 150) + jagged).astype(np.int16)
    features = host_front_end(HalfCycleFrontEnd(50_000, 50, 12, 7, 2000, 3)).features(counts)
    assert zlib.crc32(features.astype("<i2").tobytes()) == 1301552305
