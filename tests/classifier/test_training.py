"""Folds, the choice of features, and what a fold's model may see."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge import InputError, pipeline
from arcforge.datasets.captures import intervals
from arcforge.datasets.splits import balancing_weights, group_folds
from arcforge.project import Project
from arcforge.recipes.incipient_cable.training import Records
from arcforge.recordings import read_manifests
from arcforge.training.feature_choice import choose_features
from classifier import feeders

rows = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2, max_size=40)


def quick_project(folder, records, settings="", simulation='network = "published"', **options):
    feeders.write_manifest(folder, records, **options)
    (folder / "arcforge.toml").write_text(
        'recipe = "incipient-cable"\ndata = { manifests = ["manifest.csv"], folds = 2 }\n'
        f"training.steps = 150\nsimulation.{simulation}\n{settings}"
    )
    return Project.open(folder)


@given(rows, st.integers(2, 20), st.integers(0, 99))
def test_folds_test_each_record_once_and_never_split_a_group(rows, count, seed):
    labels, groups = np.array(rows).T
    folds = group_folds(labels, groups, count, seed)
    for seen, unseen in folds:
        assert not set(groups[seen]) & set(groups[unseen])
    if folds:
        assert sorted(np.concatenate([unseen for _, unseen in folds])) == list(range(len(rows)))
    else:
        assert len(set(groups)) == 1 or np.bincount(labels).max() == 1


def test_classes_and_their_groups_weigh_the_same():
    weights = balancing_weights(np.array([0, 0, 0, 2, 2]), np.array([5, 5, 6, 6, 6]))
    np.testing.assert_allclose(weights, [0.25, 0.25, 0.5, 0.5, 0.5])


def test_more_features_must_earn_their_place():
    rng = np.random.default_rng(0)
    groups = np.arange(120) // 4
    labels = groups % 2
    telling = labels[:, None] + 0.4 * rng.standard_normal((120, 2))
    # These tell each group from the others, which a split by record would reward.
    marks = rng.standard_normal((30, 40))[groups]
    assert choose_features({"few": telling, "many": np.hstack([telling, marks])}, labels, groups, 0) == "few"
    assert (
        choose_features({"few": marks, "many": np.hstack([marks, *[telling] * 5])}, labels, groups, 0)
        == "many"
    )


def test_a_fold_is_the_same_whatever_its_unseen_records_hold(tmp_path):
    project = quick_project(tmp_path, feeders.faults(3), 'record.channels = ["In"]')
    data = project.recipe.records(read_manifests(tmp_path / "manifest.csv"), 1).like
    seen, unseen = group_folds(*np.array([(c.label, c.group) for c in data.captures]).T, 3, 0)[0]
    other = [
        replace(c, labels=intervals([0, 1], 0), counts=c.counts[::-1] // 2) if c.number in unseen else c
        for c in data.captures
    ]

    def fitted(data, numbers):
        _, model = Records(project.settings, data, data.one_by_one(), 1).fit(numbers)
        return model.detector, model.tflite

    assert fitted(data, seen) == fitted(data.of(other), seen) != fitted(data.of(other), np.arange(len(other)))


def test_recordings_train_the_simulated_feeders_front_end_and_network_behind_its_trigger(tmp_path):
    rng, cycles = np.random.default_rng(0), {"normal": 0, "brief": 0.4, "lasting": 100}
    records = [(name, feeders.record(rng, n, phase=0)[:, 0]) for name, n in cycles.items() for _ in range(8)]
    settings = 'record.trigger = true\ntraining.features = "waveform"'
    project = quick_project(tmp_path, records, settings, channels=["I"])
    assert pipeline.train(project, workers=1).evaluation.scores[0].accuracy >= 0.9
    # Consecutive records would cut this event in two.
    stream = feeders.record(rng, 0.4, phase=0, onset=35.8, frames=3600)[:, 0]
    (result,) = pipeline.detect(project, [feeders.write_capture(tmp_path / "live.csv", stream, ["I"])])
    assert [label for label in result.labels if label != "normal"] == ["brief"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("record.trigger = true", "trigger needs a single channel"),
        ('training.features = "vmd"', "takes one channel"),
        ('training.network = "tuned"', "the tuned network takes 79 rows or more"),
    ],
)
def test_a_front_end_or_network_that_cannot_take_the_records_is_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        quick_project(tmp_path, feeders.faults(1), settings)


def test_labels_that_name_the_phase_get_features_of_each_phase(tmp_path):
    rng = np.random.default_rng(0)
    records = [(f"l{n % 3 + 1}", feeders.record(rng, 2, phase=n % 3)) for n in range(24)]
    model = pipeline.train(quick_project(tmp_path, records, simulation="recordings = 120"), workers=1)
    assert "no live monitor, because one had" in model.evaluation.remarks[-1]
    assert model.detector.front_end.sets == ((0,), (1,), (2,), (3,))
    assert model.evaluation.scores[0].accuracy > 0.9


def test_one_short_channel_without_mains_is_told_by_its_modes(tmp_path):
    rng, time_s = np.random.default_rng(0), np.arange(300) / 20_000

    def ringing(hz):
        wave = np.sin(2 * np.pi * hz * rng.uniform(0.97, 1.03) * time_s + rng.uniform(0, 7))
        return 1e-3 * (wave + rng.uniform(0.1, 1) * rng.standard_normal(300))

    records = [(f"{hz} hz", ringing(hz)) for hz in (1500, 4300) for _ in range(10)]
    project = quick_project(tmp_path, records, "", "recordings = 120", channels=["probe"], rate_hz=20_000)
    model = pipeline.train(project, workers=1)
    assert "needs recordings of 5 cycles" in model.evaluation.remarks[-1]
    assert model.detector.front_end.with_modes
    assert model.evaluation.scores[0].accuracy >= 0.9


def test_too_few_groups_give_a_model_and_no_score(tmp_path):
    project = quick_project(tmp_path, feeders.faults(1), 'training.features = "course"')
    evaluation = pipeline.train(project, workers=1).evaluation
    assert not evaluation.scores
    assert "too few groups" in evaluation.remarks[0]
