import shutil
import subprocess
import zlib
from functools import cache

import numpy as np
import pytest

from arcforge.evaluation.hil import adverse_streams
from arcforge_codegen.compilers import WARNINGS, cross_tool, host_compiler, run_tool, unpack
from arcforge_codegen.description import Adc, Detector
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.front_ends.ceemdan import CeemdanFrontEnd
from arcforge_codegen.front_ends.noise_modes import noise_modes
from arcforge_codegen.host import HostFrontEnd
from arcforge_codegen.rendering import render
from ceemdan_recipe.oracle import cycle_rows
from front_end.test_half_cycle import DRIVER, dimmer

DEFAULT = CeemdanFrontEnd(50_000, 50, 12)
COARSEST = CeemdanFrontEnd(5000, 60, 8)
FASTEST = CeemdanFrontEnd(250_000, 60, 16)
DEEP = CeemdanFrontEnd(13_000, 50, 12, imfs=7, keep=4, pairs=2, sifts=3, noise=0.2)
LARGEST = CeemdanFrontEnd(50_000, 50, 16, 1000, row_points=1000, imfs=10, keep=1, pairs=8, sifts=8, noise=1)
PHASE = 2 * np.pi * np.arange(DEFAULT.window_frames) / DEFAULT.window_frames

host = cache(HostFrontEnd)
pytestmark = pytest.mark.filterwarnings("ignore:An input array is constant")


def rows_of(front_end, counts):
    """In octaves: `(windows, rows, length)`."""
    features = host(front_end).features(np.rint(counts).astype(np.int16))
    return features.reshape(len(features), front_end.keep + 1, -1) / 256


def linear(rows):
    return np.sign(rows) * (2 ** np.abs(rows) - 1)


@pytest.mark.parametrize("front_end", [DEFAULT, COARSEST, FASTEST, DEEP], ids=str)
def test_the_c_follows_floating_point(front_end):
    wave = dimmer(front_end, 1.01 * front_end.mains_hz, 0.25, jitter=0.1)
    cycles = wave[: 12 * front_end.window_frames].reshape(12, -1)
    # From a few counts to well beyond the rails.
    rail = 2 ** (front_end.adc_bits - 1)
    cycles = np.rint(cycles * np.geomspace(0.05, 6, 12)[:, None]).clip(-rail, rail - 1)
    exact = [cycle_rows(cycle, front_end)[0] for cycle in cycles]
    errors = np.abs(rows_of(front_end, cycles.ravel()) - exact)
    # The rest are ties, where the two arithmetics choose another extremum or another IMF.
    assert np.median(errors) < 0.004
    assert (np.quantile(errors, 0.8, axis=(1, 2)) < 0.03).sum() >= 9


def test_a_ripple_goes_to_the_imfs_and_the_mains_to_the_rest():
    front_end = CeemdanFrontEnd(50_000, 50, 12, row_points=500, imfs=3, keep=3)
    mains, ripple = 600 * np.cos(PHASE), 80 * np.sin(70 * PHASE)
    *imfs, rest = linear(rows_of(front_end, mains + ripple)[0])
    for found, wanted in ((sum(imfs), ripple), (rest, mains)):
        assert np.std(found - wanted.reshape(-1, 2).mean(axis=1)) < 0.15 * ripple.std()


def test_an_imf_that_resembles_the_mains_gives_way_to_a_slower_one():
    front_end, passed_over = CeemdanFrontEnd(50_000, 50, 12, points=126, imfs=7, keep=6, noise=0.05), 0
    phase = np.linspace(0, 2 * np.pi, front_end.window_frames, endpoint=False)
    for start in range(12):
        counts = np.rint(600 * np.cos(phase + start) + 200 * np.sin(3 * phase))
        exact, kept = cycle_rows(counts, front_end)
        if kept[-1] >= front_end.keep:
            passed_over += 1
            assert np.median(np.abs(rows_of(front_end, counts)[0] - exact), axis=1).max() < 0.01
    assert passed_over >= 3


@pytest.mark.parametrize("start", [0.0, 1.0, 2.5, 4.0, 6.2])
def test_rows_start_at_the_crest_whatever_the_phase_and_offset(start):
    rest = linear(rows_of(DEFAULT, 300 + 800 * np.cos(PHASE + start))[0, -1])
    assert np.std(rest - 800 * np.cos(PHASE[2::4])) < 20


def test_each_noise_mode_is_about_twice_as_slow_as_the_one_before():
    modes = noise_modes(5, 4, 1000)
    crossings = (np.diff(np.sign(modes[1:])) != 0).sum(axis=(1, 2))
    assert crossings[:-1] / crossings[1:] == pytest.approx(2, abs=0.4)
    assert modes.std(axis=2) == pytest.approx(1)


@pytest.mark.parametrize("front_end", [DEFAULT, COARSEST, FASTEST, LARGEST], ids=str)
def test_adverse_inputs_are_clean_under_the_sanitizers(front_end, tmp_path):
    shim = render("host/front_end_shim.c.j2", front_end=front_end)
    files = unpack(front_end.sources() | {"shim.c": shim, "main.c": DRIVER}, tmp_path)
    flags = ["-O1", "-fsanitize=address,undefined,bounds-strict", "-fno-sanitize-recover=all", "-Iinclude"]
    features = f"-DFEATURES={len(front_end.feature_names)}"
    run_tool([host_compiler(), *WARNINGS, *flags, features, *files], tmp_path)

    rng, window, point = np.random.default_rng(1), front_end.window_frames, front_end.frames_per_point
    streams = adverse_streams(
        Detector(front_end, Adc.of_current(front_end.adc_bits, 1.0), (), 1, None)
    ).values()
    squares = [np.repeat(rng.choice([-32768, 32767], window), n * point)[:window] for n in (1, 3, 40, 200)]
    # Crowded extrema beside long stretches with none make envelopes overshoot most.
    at = np.arange(window) // point
    bursts = [np.where(abs(at - place) < 4, 32767 * (-1) ** at, at - 32768) for place in (0, 3, 30, at[-1])]
    parts = [*(stream.ravel()[-2 * window :] for stream in streams), *squares, *bursts]
    counts = np.concatenate(parts).astype(np.int16)
    result = subprocess.run([tmp_path / "a.out"], input=counts.tobytes(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout == host(front_end).features(counts).tobytes()


def test_a_cortex_m0_needs_no_floating_point_and_no_writable_globals(tmp_path):
    files = unpack(DEFAULT.sources(), tmp_path)
    target = ["-O2", "-mcpu=cortex-m0plus", "-Iinclude", "-r", "-nostdlib"]
    run_tool([cross_tool(), *WARNINGS, *target, *files], tmp_path)
    symbols = [line.split()[-2:] for line in run_tool([cross_tool("nm"), "a.out"], tmp_path).splitlines()]
    assert not [name for kind, name in symbols if kind in "bBdD"]
    integer_routines = {
        f"__aeabi_{name}" for name in ("idiv", "uidiv", "lmul", "ldivmod", "uldivmod", "llsl", "llsr")
    }
    assert {name for kind, name in symbols if kind == "U"} <= {
        *integer_routines,
        "__clzdi2",
        "memcpy",
        "memset",
    }


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
def test_cppcheck_finds_nothing(tmp_path):
    unpack(DEFAULT.sources(), tmp_path)
    checks = ["--enable=warning,style,portability,performance", "--error-exitcode=1", "--quiet"]
    run_tool(["cppcheck", *checks, "-Iinclude", "src"], tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sifts": 9}, "sifts should be from 1 to 8"), ({"imfs": 9, "keep": 8}, "2250 features")],
)
def test_settings_beyond_the_c_are_refused(settings, message):
    with pytest.raises(CodegenError, match=message):
        CeemdanFrontEnd(50_000, 50, 12, **settings)


def test_the_features_that_stored_models_were_trained_on_have_not_changed():
    n = np.arange(10_000)
    triangle, jagged = np.abs(n % 1003 - 501) - 250, n * n * 7919 % 104_729 % 23
    counts = (triangle * (n % 499 > n // 499 * 37 % 150) + jagged).astype(np.int16)
    features = host(CeemdanFrontEnd(50_000, 50, 12, 500, 250, 4, 3, 1, 2, 0.02)).features(counts)
    assert zlib.crc32(features.astype("<i2").tobytes()) == 2956015626
