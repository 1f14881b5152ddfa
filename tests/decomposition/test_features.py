import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from arcforge import InputError, ceemdan, eemd, emd, vmd
from arcforge.decomposition import (
    ImfFeatures,
    VmdFeatures,
    imf_features,
    mains_correlations,
    mode_features,
    select_imfs,
    vmd_features,
)

RATE_HZ = 50_000
ANGLE = 2 * np.pi * 50 * np.arange(1000) / RATE_HZ
NOISE = np.random.default_rng(5).standard_normal((12, 1000))
CYCLES = np.sin(ANGLE + np.arange(12)[:, None]) + NOISE * np.tile([[0.02], [0.3]], (6, 1))


def test_the_six_features_of_known_modes_come_mode_by_mode():
    modes = [[3, -3, 3, -3], [0, 0, -2, 2]]
    expected = [[6, 3, 3, 36 / 44, 3, 40], [4, 2**0.5, 1.5, 8 / 44, 2, 70]]
    assert_allclose(mode_features(modes, [40, 70], window=2), np.ravel(expected))


@pytest.mark.parametrize("window", [1, 37, 1000, None])
def test_the_sliding_rms_is_that_of_the_loudest_window(window):
    length = window or 100
    expected = [np.sqrt(np.convolve(row**2, np.ones(length) / length, "valid").max()) for row in NOISE]
    assert_allclose(mode_features(NOISE, np.zeros(12), window)[4::6], expected)


def test_vmd_features_are_those_of_the_modes():
    result = vmd(CYCLES, rate=RATE_HZ)
    features = vmd_features(CYCLES, rate=RATE_HZ)
    assert features.shape == (12, 42)
    assert_array_equal(features, mode_features(result.modes, result.centres_hz))
    assert_array_equal(features[3], vmd_features(CYCLES[3], rate=RATE_HZ))


def test_silence_has_finite_features():
    assert np.isfinite(vmd_features(np.zeros(100))).all()
    assert not imf_features(np.zeros(100), RATE_HZ, trials=2).any()


@pytest.mark.parametrize("samples", [1000, 700])
@pytest.mark.parametrize("phase", [0.1, 2.0, -1.3])
def test_correlations_are_spearmans_with_a_sinusoid_at_the_signals_phase(phase, samples):
    mains = np.sin(ANGLE[:samples] + phase)
    imfs = np.stack([NOISE[0, :samples], np.round(mains + NOISE[1, :samples]), -(mains**3)])
    expected = [spearmanr(imf, mains).statistic for imf in imfs]
    assert_allclose(mains_correlations(imfs, 5 + 3 * mains, RATE_HZ), expected, atol=1e-9)


def test_selection_drops_what_resembles_the_mains_and_keeps_the_order():
    mains = np.sin(ANGLE + 1)
    imfs = np.stack([NOISE[0] + 0.3 * mains, -mains, NOISE[1], mains + NOISE[2], np.zeros(1000)])
    assert_array_equal(select_imfs(imfs, mains, RATE_HZ, keep=2), imfs[[0, 2]])
    assert_array_equal(select_imfs(imfs, mains, RATE_HZ, keep=4), imfs[:4])
    assert_array_equal(select_imfs(imfs, mains, RATE_HZ, keep=6), imfs[[0, 1, 2, 3, 4, 4]])


@pytest.mark.parametrize(
    ("method", "decompose"),
    [
        ("emd", emd),
        ("eemd", lambda x: eemd(x, 4)),
        ("ceemdan", lambda x: ceemdan(x, 4)),
        ("ceemdan-torres", lambda x: ceemdan(x, 4, form="torres")),
    ],
)
def test_imf_features_are_the_selected_imfs_end_to_end(method, decompose):
    expected = select_imfs(decompose(CYCLES).imfs, CYCLES, RATE_HZ).reshape(12, 8000)
    assert_array_equal(imf_features(CYCLES, RATE_HZ, method=method, trials=4), expected.astype(np.float32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mode_features(NOISE, [1, 2]), "centres_hz must have shape"),
        (lambda: vmd_features(NOISE, window=1001), "window must"),
        (lambda: select_imfs(NOISE, NOISE[0, :10], RATE_HZ), "cannot be those of x"),
        (lambda: select_imfs(NOISE, NOISE[0], 1.0), "rate must be above twice"),
        (lambda: imf_features(NOISE, RATE_HZ, method="vmd"), "method must"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "transformer",
    [VmdFeatures(modes=2, max_iterations=5), ImfFeatures(RATE_HZ, trials=2)],
    ids=["vmd", "imf"],
)
def test_transformers_pass_scikit_learns_checks(transformer):
    check_estimator(transformer)
    assert len(transformer.fit(CYCLES).get_feature_names_out()) == transformer.transform(CYCLES).shape[1]


def test_vmd_features_classify_in_a_pipeline():
    noisy = np.arange(12) % 2
    model = make_pipeline(VmdFeatures(rate=RATE_HZ), StandardScaler(), KNeighborsClassifier(1))
    assert_array_equal(model.fit(CYCLES[:6], noisy[:6]).predict(CYCLES[6:]), noisy[6:])
