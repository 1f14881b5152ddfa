"""Labels over time, features of captures of any length, and the simulated set on disk."""

import importlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge.datasets.captures import Capture, CaptureSet, intervals
from arcforge.datasets.features import FeatureSet, captures_of
from arcforge.datasets.shards import simulate_shards
from arcforge.datasets.variations import excerpts
from arcforge.store import source_digest
from arcforge_codegen.description import Channel

CURRENT = CaptureSet("measured", (Channel("current", 100, "A"),), 12, 1000, 50)

SIMULATOR = """
from dataclasses import dataclass
import numpy as np
from arcforge.datasets.captures import Capture, CaptureSet, intervals
from arcforge_codegen.description import Channel

@dataclass(frozen=True)
class Ramps:
    seed: int
    empty = CaptureSet("simulated", (Channel("I", 10, "A"), Channel("ü", 400, "V")), 16, 1000, 60)

    def capture(self, number):
        counts = (np.arange(60, dtype=np.int16).reshape(-1, 2) * 1000 + number + self.seed) * GAIN
        labels = intervals(np.arange(2 + number % 3), 1, 2.5)
        return Capture(number, counts, labels, number // 2, f"ü{number}")

GAIN = 1
"""


def test_a_cycle_arcs_if_either_half_does_and_is_normal_only_if_both_are():
    halves = [0, 0, 0, 1, 1, 1, -1, 1, 0, -1, -1, -1]
    labels = intervals(np.arange(13) / 100, halves, [0, 0, 0, 3, 5, 2, 0, 4, 0, 0, 0, 0])
    capture = Capture(0, np.zeros((145, 1), np.int16), labels, 0)
    assert CURRENT.window_labels(capture, 10)[0].tolist() == [*halves, -1, -1]
    labels, arc_amps = CURRENT.window_labels(capture, 20)
    assert (labels.tolist(), arc_amps.tolist()) == ([0, 1, 1, 1, -1, -1, -1], [0, 3, 5, 4, 0, 0, 0])


@given(st.integers(0, 99), st.integers(20, 900))
def test_an_excerpts_labels_stay_with_its_samples(seed, onset):
    counts = np.where(np.arange(1000) >= onset, 1000, 0).astype(np.int16)[:, None]
    capture = Capture(0, counts, intervals([0, onset / 1000, 1], [0, 1], [0, 48.8]), 0)
    for excerpt in excerpts(5, 320, seed, CURRENT, capture):
        labels, arc_amps = CURRENT.window_labels(excerpt, 10)
        amperes = np.abs(excerpt.counts[4::10, 0] / 20.48), np.abs(excerpt.counts[5::10, 0] / 20.48)
        assert ((labels == (amperes[0] > 5)) | (labels == (amperes[1] > 5))).all()
        assert arc_amps[labels == 1] == pytest.approx(amperes[1][labels == 1], abs=0.6)


def test_joined_sets_keep_their_order_and_end_short_captures_unlabelled():
    parts = [FeatureSet.blank(count, windows, 2) for count, windows in ((1, 3), (0, 0), (2, 1))]
    for n, part in enumerate(parts):
        part.features[:], part.labels[:], part.names[:] = n + 5, n, str(n)
    whole = FeatureSet.joined(parts)
    assert whole.labels.tolist() == [[0, 0, 0], [2, -1, -1], [2, -1, -1]]
    assert whole.features[:, :2, 0].tolist() == [[5, 5], [7, 0], [7, 0]] and list(whole.names) == list("022")


def test_shards_are_reused_until_they_are_damaged_or_their_settings_or_code_change(tmp_path, monkeypatch):
    (source := tmp_path / "ramps.py").write_text(SIMULATOR, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("ramps")

    def stored(simulator):
        paths = simulate_shards(simulator, 450, tmp_path / "set", workers=1)
        captures = list(captures_of(paths))
        assert len(captures) == 450
        for got in captures[::50]:
            np.testing.assert_equal(vars(got), vars(simulator.capture(got.number)))
        return {path: path.stat().st_ino for path in paths}

    first = stored(ramps := module.Ramps(0))
    assert stored(ramps) == first
    damaged, whole = first
    damaged.write_bytes(damaged.read_bytes()[:1000])
    assert stored(ramps)[whole] == first[whole]
    stored(ramps := replace(ramps, seed=1))

    source.write_text(SIMULATOR.replace("GAIN = 1", "GAIN = -1"), "utf-8")
    source_digest.cache_clear()
    stored(importlib.reload(module).Ramps(1))
