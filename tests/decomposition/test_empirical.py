import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PyEMD import EMD
from scipy.interpolate import CubicSpline
from scipy.signal import argrelmax

from arcforge import ceemdan, eemd, emd
from arcforge.decomposition import sifting
from arcforge.decomposition.ensembles import Ensemble

N = np.arange(1000)
NOISE = np.random.default_rng(3).standard_normal(1000)
TONES = np.stack([0.5 * np.sin(2 * np.pi * N / 20), np.sin(2 * np.pi * N / 200)])
SIGNALS = {
    "noise": NOISE,
    "tones": TONES.sum(axis=0),
    "chirp": np.sin(N**2 / 2500) + np.sin(N / 70) + N / 500,
    "quantised": np.round(20 * np.sin(N / 80) + NOISE),
    "burst": np.sin(N / 160) + np.exp(-(((N - 500) / 40) ** 2)) * NOISE,
}


def oracle_imfs(x, max_imfs=-1, **settings):
    # These of EMD-signal's thresholds are in the signal's own units, so arcforge has no equivalent.
    oracle = EMD(svar_thr=0, range_thr=0, total_power_thr=0, **settings)
    oracle.emd(x, max_imf=max_imfs)
    return oracle.get_imfs_and_residue()[0]


@pytest.mark.parametrize("x", SIGNALS.values(), ids=SIGNALS)
@pytest.mark.parametrize(
    ("ours", "theirs"), [({}, {"MAX_ITERATION": 101}), ({"sifts": 10, "stop_early": False}, {"FIXE": 10})]
)
def test_emd_agrees_with_emd_signal(x, ours, theirs):
    imfs, expected = emd(x, **ours).imfs, oracle_imfs(x, **theirs)
    # Where sifting runs out of extrema, EMD-signal leaves the last IMF in the residue.
    assert len(imfs) - len(expected) in (0, 1)
    assert_allclose(imfs[: len(expected)], expected, atol=1e-9)


def one_extrapolated_sift(x):
    def upper_envelope(y):
        peaks, last = argrelmax(y)[0], len(y) - 1
        degree = min(1, len(peaks) - 1)
        left, right = (
            max(y[end], np.polyval(np.polyfit(near, y[near], degree), end))
            for end, near in ((0, peaks[:2]), (last, peaks[-2:]))
        )
        condition = "not-a-knot" if degree else "natural"
        return CubicSpline([0, *peaks, last], [left, *y[peaks], right], bc_type=condition)(np.arange(len(y)))

    if len(argrelmax(x)[0]) + len(argrelmax(-x)[0]) < 3:
        return np.empty((0, len(x)))
    return [x - (upper_envelope(x) - upper_envelope(-x)) / 2]


@pytest.mark.parametrize(
    ("ends", "oracle"),
    [("mirror", lambda x: oracle_imfs(x, 1, FIXE=1)), ("extrapolate", one_extrapolated_sift)],
)
def test_one_sift_agrees_with_its_oracle_in_every_case_at_the_ends(ends, oracle):
    generator, compared = np.random.default_rng(0), 0
    for _ in range(600):
        smoothing = np.hanning(generator.integers(3, 25))
        x = np.convolve(generator.standard_normal(generator.integers(30, 140)), smoothing, "valid")
        imfs, expected = emd(x, sifts=1, max_imfs=1, ends=ends).imfs, oracle(x)
        assert_allclose(imfs, expected, atol=1e-10)
        compared += len(expected)
    assert compared > 400


@pytest.mark.parametrize("name", ["noise", "chirp", "quantised"])
def test_imfs_meet_the_imf_condition_and_the_residue_is_a_trend(name):
    def crossings(values):
        return np.count_nonzero(np.diff(values < 0))

    result = emd(SIGNALS[name])
    assert all(abs(crossings(imf) - crossings(np.diff(imf))) <= 1 for imf in result.imfs[:-1])
    assert crossings(np.diff(result.residue)) <= 2


@given(samples=st.integers(2, 300), period=st.integers(2, 150), seed=st.integers(0, 99), mirror=st.booleans())
def test_the_kernel_neither_depends_on_nor_writes_to_memory_around_its_table(samples, period, seed, mirror):
    rule = sifting.Sifting(10, False, mirror)
    x = np.cos(2 * np.pi * np.arange(samples) / period) + (seed % 2) * np.roll(NOISE, seed)[:samples]
    expected = sifting.imfs_of(x, rule, 5)
    rows, width = sifting._scratch_table(samples).shape
    guarded = np.full((rows + 2, width), np.nan)
    guarded[1:-1] = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sifting, "_scratch_table", lambda samples: guarded[1:-1])
        np.testing.assert_array_equal(sifting.imfs_of(x, rule, 5), expected)
    assert np.isnan(guarded[[0, -1]]).all()


def white_noise(samples, trials, seed=0):
    ensemble = Ensemble("eemd", samples, trials, 0.2, seed, sifting.Sifting(10, False, True), 1, 1)
    return np.concatenate([ensemble.white_noise(group) for group in ensemble.groups()])


@pytest.mark.parametrize("samples", [2000, 40_000])
def test_every_trial_and_every_seed_has_its_own_noise(samples):
    noises = np.concatenate([white_noise(samples, 100, seed) for seed in (0, 1)])
    assert noises.shape == (200, samples)
    assert np.abs(np.corrcoef(noises) - np.eye(200)).max() < 6 / np.sqrt(samples)


class TestAgainstThePublishedEquations:
    """Each method written out directly, with EMD-signal as its operator E and the same noise."""

    x = TONES.sum(axis=0)[:400] + 0.1 * NOISE[:400]
    noises = white_noise(400, 3)

    def modes(self, x, count):
        return oracle_imfs(x, count, FIXE=10)

    def test_eemd(self):
        expected = np.mean([self.modes(self.x + 0.2 * self.x.std() * w, 3) for w in self.noises], axis=0)
        assert_allclose(eemd(self.x, trials=3, max_imfs=3, ends="mirror").imfs, expected, atol=1e-9)

    def test_torres(self):
        residue = self.x
        for k, imf in enumerate(ceemdan(self.x, trials=3, form="torres").imfs[:4]):
            added = [self.modes(w, k)[-1] / self.modes(w, k)[-1].std() if k else w for w in self.noises]
            expected = np.mean([self.modes(residue + 0.2 * residue.std() * w, 1)[0] for w in added], axis=0)
            assert_allclose(imf, expected, atol=1e-9)
            residue = residue - expected

    def test_improved(self):
        residue = self.x
        for k, imf in enumerate(ceemdan(self.x, trials=3, ends="mirror").imfs[:4]):
            added = [self.modes(w, k + 1)[-1] for w in self.noises]
            noisy = [residue + 0.2 * residue.std() * (w if k else w / w.std()) for w in added]
            local_mean = np.mean([y - self.modes(y, 1)[0] for y in noisy], axis=0)
            assert_allclose(imf, residue - local_mean, atol=1e-9)
            residue = local_mean


@pytest.mark.parametrize("seed", range(3))
def test_ceemdan_separates_two_tones(seed):
    imfs = ceemdan(TONES.sum(axis=0), seed=seed).imfs[:, 100:900]
    sums = np.array([imfs[i : i + width].sum(axis=0) for i in range(len(imfs)) for width in (1, 2, 3)])
    for tone in TONES[:, 100:900]:
        assert np.linalg.norm(sums - tone, axis=1).min() < 0.035 * np.linalg.norm(tone)
