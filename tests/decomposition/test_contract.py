"""What every decomposition promises, whatever its method."""

import os
import signal
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import arcforge
from arcforge import InputError

EMPIRICAL = {
    "emd": arcforge.emd,
    "eemd": partial(arcforge.eemd, trials=6),
    "ceemdan": partial(arcforge.ceemdan, trials=6),
    "torres": partial(arcforge.ceemdan, trials=6, form="torres"),
}
METHODS = {"vmd": arcforge.vmd, **EMPIRICAL}

every_method = pytest.mark.parametrize("decompose", METHODS.values(), ids=METHODS)
every_empirical_method = pytest.mark.parametrize("decompose", EMPIRICAL.values(), ids=EMPIRICAL)


def noisy_tone(*shape):
    return np.sin(np.arange(shape[-1]) / 9) + 0.3 * np.random.default_rng(1).standard_normal(shape)


def rows(result):
    if hasattr(result, "modes"):
        return result.modes
    return np.concatenate([result.imfs, result.residue[..., None, :]], axis=-2)


@every_method
@pytest.mark.parametrize("samples", [2, 3, 201])
def test_an_odd_or_tiny_length_is_kept(decompose, samples):
    assert rows(decompose(noisy_tone(samples))).shape[1] == samples


def test_a_vmd_batch_equals_its_single_calls():
    x = noisy_tone(2, 200) * [[1], [1000]]
    batch = arcforge.vmd(x)
    for n, single in enumerate(map(arcforge.vmd, x)):
        assert_array_equal(batch.modes[n], single.modes)
        assert_array_equal(batch.centres_hz[n], single.centres_hz)
        assert batch.iterations[n] == single.iterations


@every_empirical_method
def test_a_batch_equals_its_single_calls_padded_with_zeros(decompose):
    x = np.stack([noisy_tone(200), np.sin(np.arange(200) / 15)])
    batch, singles = decompose(x), [decompose(one) for one in x]
    assert batch.imfs.shape == (2, max(len(single.imfs) for single in singles), 200)
    for n, single in enumerate(singles):
        assert_array_equal(batch.imfs[n, : len(single.imfs)], single.imfs)
        assert not batch.imfs[n, len(single.imfs) :].any()
        assert_array_equal(batch.residue[n], single.residue)


@every_method
@pytest.mark.parametrize("factor", [1e-6, 1e-250, 1e250])
def test_scaling_the_signal_scales_the_modes(decompose, factor):
    x = noisy_tone(400)
    assert_allclose(rows(decompose(x * factor)) / factor, rows(decompose(x)), atol=1e-9)


@every_method
def test_int16_near_full_scale_gives_the_result_of_its_float_values(decompose):
    x = np.clip(noisy_tone(300) * 30000, -32768, 32767).astype(np.int16)
    assert_array_equal(rows(decompose(x)), rows(decompose(x.astype(float))))


@every_method
@pytest.mark.parametrize("level", [0.0, 1.0, 0.1])
@pytest.mark.parametrize("samples", [200, 997])
def test_a_constant_gives_finite_output_that_adds_up(decompose, level, samples):
    assert_allclose(rows(decompose(np.full(samples, level))).sum(axis=0), level, atol=1e-12)


@every_method
def test_a_nan_is_refused_by_its_index(decompose):
    x = noisy_tone(3, 200)
    x[1, 50] = np.nan
    with pytest.raises(ValueError, match="nan at index 50;"):
        decompose(x[1])
    with pytest.raises(ValueError, match=r"index \(1, 50\)"):
        decompose(x)


@every_method
def test_the_input_may_be_strided_or_read_only_and_is_left_alone(decompose):
    x = noisy_tone(400)
    before = x.copy()
    expected = rows(decompose(x))
    assert_array_equal(x, before)
    assert_array_equal(rows(decompose(np.repeat(x, 2)[::2])), expected)
    x.flags.writeable = False
    assert_array_equal(rows(decompose(x)), expected)


@every_empirical_method
def test_a_limit_of_three_gives_the_first_three_imfs_and_a_separate_residue(decompose):
    x = noisy_tone(500)
    limited, full = decompose(x, max_imfs=3), decompose(x)
    assert limited.imfs.shape == (3, 500)
    assert_array_equal(limited.imfs, full.imfs[:3])
    assert_allclose(limited.residue, rows(full)[3:].sum(axis=0), atol=1e-12)


@every_empirical_method
@given(x=arrays(float, st.integers(2, 150), elements=st.floats(-1e3, 1e3) | st.sampled_from([0.0, 1.0])))
def test_imfs_and_residue_add_up_to_any_input(decompose, x):
    parts = rows(decompose(x))
    peak = np.abs(x).max()
    assert_allclose(parts.sum(axis=0), x, rtol=0, atol=1e-12 * peak)
    assert np.abs(parts).max() <= 1e3 * peak


@every_empirical_method
@pytest.mark.parametrize("shape", [(50_000,), (2, 50_000), (90, 3000)], ids=str)
def test_one_seed_gives_the_same_bits_on_one_and_on_two_workers(decompose, shape):
    x = noisy_tone(*shape)
    assert_array_equal(decompose(x, max_imfs=3, workers=1).imfs, decompose(x, max_imfs=3, workers=2).imfs)


def test_vmd_gives_the_same_bits_on_one_and_on_two_workers():
    x = noisy_tone(150, 1000)
    one, two = (arcforge.vmd(x, max_iterations=5, workers=workers) for workers in (1, 2))
    assert_array_equal(one.modes, two.modes)
    assert_array_equal(two.modes[-1], arcforge.vmd(x[-1], max_iterations=5).modes)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@every_method
def test_a_call_in_a_forked_child_returns(decompose):
    x = noisy_tone(3, 100_000)
    quick = {"max_iterations": 2} if decompose is arcforge.vmd else {"max_imfs": 1, "sifts": 2}
    expected = rows(decompose(x, workers=2, **quick))
    if (child := os.fork()) == 0:
        code = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            code = 0 if np.array_equal(rows(decompose(x, workers=2, **quick)), expected) else 1
        finally:
            os._exit(code)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


@pytest.mark.parametrize(
    "decompose",
    [
        partial(arcforge.vmd, max_iterations=30),
        partial(arcforge.emd, sifts=2),
        partial(arcforge.eemd, trials=8, sifts=1, workers=1),
        partial(arcforge.ceemdan, trials=3, sifts=1, workers=1),
    ],
    ids=["vmd", "emd", "eemd", "ceemdan"],
)
def test_a_million_samples_take_memory_in_proportion_to_the_modes(decompose):
    x = noisy_tone(1_000_000)
    decompose(x[:100])
    tracemalloc.start()
    result = decompose(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * rows(result).nbytes


def test_a_first_vmd_call_imports_no_heavy_library():
    script = "import sys, arcforge; arcforge.vmd(range(99)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "numba" in loaded.split()
    assert not {"torch", "sklearn", "matplotlib", "joblib", "scipy.stats"} & set(loaded.split())


@every_method
@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([], "not empty"),
        (3.0, r"\(samples,\)"),
        (np.zeros((2, 3, 4)), r"not \(2, 3, 4\)"),
        (np.zeros((100, 1)), "transpose"),
        (np.zeros(9, complex), "real numbers"),
        (["a", "b"], "real numbers"),
        ([[1, 2], [3]], "rectangular"),
        ([0, np.inf], "inf at index 1"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked"),
        (np.broadcast_to(0.0, 10**9), "limit is 100,000,000"),
    ],
)
def test_a_bad_signal_is_refused(decompose, x, message):
    with pytest.raises(InputError, match=message):
        decompose(x)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("vmd", "modes", 0),
        ("vmd", "modes", 2.5),
        ("vmd", "alpha", 0),
        ("vmd", "alpha", np.nan),
        ("vmd", "rate", -1),
        ("vmd", "tau", 5),
        ("vmd", "tolerance", -1),
        ("vmd", "max_iterations", 0),
        ("vmd", "init", "even"),
        ("vmd", "init", [0.1, 0.2]),
        ("vmd", "workers", 0),
        ("emd", "max_imfs", 0),
        ("emd", "sifts", 0),
        ("emd", "ends", "wrap"),
        ("eemd", "trials", 0),
        ("eemd", "noise", -0.1),
        ("ceemdan", "seed", None),
        ("ceemdan", "form", "new"),
    ],
)
def test_a_bad_argument_is_refused_by_name(method, name, value):
    with pytest.raises(InputError, match=f"^{name} must"):
        METHODS[method](noisy_tone(50), **{name: value})


def test_a_job_too_large_for_memory_is_refused_at_once():
    with pytest.raises(InputError, match=r"GB of memory.*trials"):
        arcforge.ceemdan(np.zeros(10_000_000), trials=100_000)
