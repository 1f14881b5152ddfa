"""What `init` takes from recordings, and how a record is cut from a capture."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge import pipeline
from arcforge.errors import InputError
from arcforge.project import Project
from arcforge.recipes.incipient_cable.names import three_phase_sets
from arcforge.recordings.records import choose_channels, cut_record, record_start
from classifier import feeders


def create(folder, records, **options):
    manifest = feeders.write_manifest(folder / "data", records, **options)
    return Project.create(folder / "project", "incipient-cable", [manifest])


def test_init_takes_the_record_from_the_data(tmp_path):
    records = feeders.faults(2)
    project = create(tmp_path, records)
    record = project.settings.record
    assert record.classes == tuple(feeders.CYCLES_BY_CLASS)
    assert (record.channels, record.sets) == (feeders.CHANNELS, ((0, 1, 2), (3,)))
    assert (record.rate_hz, record.frames, record.mains_hz) == (3000, 600, 60)
    peaks = np.max([abs(samples).max(axis=0) for _, samples in records], axis=0)
    assert np.all((peaks < list(record.full_scale.values())) & (4 * peaks > list(record.full_scale.values())))
    # The file now stands alone, so `detect` works without the recordings.
    (tmp_path / "data" / "manifest.csv").unlink()
    assert Project.open(project.root).settings == project.settings


def test_a_handwritten_file_is_completed_from_the_data(tmp_path):
    feeders.write_manifest(tmp_path / "data", feeders.faults(1))
    (tmp_path / "arcforge.toml").write_text(
        'recipe = "incipient-cable"\ndata.manifests = ["data/manifest.csv"]\n'
        'record = { channels = ["in"], rate_hz = 6000 }'
    )
    record = Project.open(tmp_path).settings.record
    assert (record.channels, record.three_phase, record.frames) == (("in",), (), 1200)


def test_a_capture_too_large_for_the_board_loses_rate_before_length(tmp_path):
    rng = np.random.default_rng(0)
    records = [(label, feeders.record(rng, 1, frames=10_000, rate_hz=50_000)) for label in "ab"]
    record = create(tmp_path, records, rate_hz=50_000).settings.record
    assert (record.rate_hz, record.frames) == (30_720, 6144)


@pytest.mark.parametrize(
    ("names", "sets"),
    [
        ("Ia Ib Ic In Va Vb Vc", ["Ia Ib Ic", "Va Vb Vc"]),
        ("U_L3 u_l1 U_L2 I1 I2", ["u_l1 U_L2 U_L3"]),
        ("A_amps B_amps C_amps", ["A_amps B_amps C_amps"]),
        ("IR IS IT", ["IR IS IT"]),
        ("CH1 CH2 CH3", []),
        ("ChannelA ChannelB ChannelC", []),
    ],
)
def test_three_phases_are_known_by_name(names, sets):
    assert three_phase_sets(names.split()) == [each.split() for each in sets]


def test_one_label_is_not_a_classifier(tmp_path):
    with pytest.raises(InputError, match=r"manifest.csv.*2 to 64 different labels"):
        create(tmp_path, feeders.faults(2)[:2])


def test_the_file_that_lacks_a_channel_is_named(tmp_path):
    records = feeders.faults(1)
    manifest = feeders.write_manifest(tmp_path, records)
    feeders.write_capture(tmp_path / "0.csv", records[0][1][:, :3], feeders.CHANNELS[:3])
    with pytest.raises(InputError, match=r"line 2: .*0\.csv: it has no channel 'In'"):
        Project.create(tmp_path, "incipient-cable", [manifest])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["brief", ', '["short", ', r"line 2: the label 'brief' is not in record.classes"),
        ('["brief", ', '["brief", "other", ', "lists other, but no recording"),
        ('"I_L3", "In"]', '"In"]', "three_phase may name only"),
        ("\nIn = ", "\nIx = ", "full_scale has no value for In"),
        ("frames = 600", "frames = 9000", "fit the board's RAM"),
        ("frames = 600", "frames = 1500", r"0.csv: it is 40% as long as a record"),
        ("mains_hz = 60.0", "mains_hz = 50", r"0.csv: its mains runs at (60|59)"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_explained(tmp_path, old, new, message):
    path = create(tmp_path, feeders.faults(1)).root / "arcforge.toml"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        pipeline.train(Project.open(path.parent))


def test_one_record_in_two_groups_is_refused(tmp_path):
    records = feeders.faults(1)
    with pytest.raises(InputError, match="hold the same recording"):
        pipeline.train(create(tmp_path, [*records, (records[0][0], 2 * records[0][1])]))


def test_channels_are_found_by_name_or_given_in_order(tmp_path):
    path = feeders.write_capture(tmp_path / "a.csv", np.eye(40, 3), ["x", "IB", "ia"])
    assert choose_channels(path, ["Ia", "Ib"], None) == ["ia", "IB"]
    assert choose_channels(path, ["Ia", "Ib"], "ib+x+ia") == ["ia", "IB"]
    assert choose_channels(path, ["P", "Q"], "ib+x") == ["IB", "x"]
    lone = feeders.write_capture(tmp_path / "b.csv", np.eye(40, 1), ["probe"])
    assert choose_channels(lone, ["In"], None) == ["probe"]
    with pytest.raises(InputError, match=r"no channel 'In'.*from: x, IB, ia"):
        choose_channels(path, ["In"], None)
    with pytest.raises(InputError, match=r"reads Ia\+Ib, so name as many"):
        choose_channels(path, ["Ia", "Ib"], "x")


@given(st.floats(4, 45), st.sampled_from([0.4, 3, 100]), st.integers(1, 200))
def test_a_long_capture_is_framed_round_its_onset_in_any_blocks(onset, cycles, blocks):
    samples = feeders.record(np.random.default_rng(0), cycles, onset=onset, frames=3000)
    start = record_start("", [samples], 600, 50)
    assert start == record_start("", np.array_split(samples, blocks), 600, 50)
    assert abs(50 * onset - start - 150) <= 50


@given(st.integers(-300, 300))
def test_a_steady_wave_is_continued_at_both_ends(start):
    def wave(n):
        return np.sin(2 * np.pi * n / 81.92)[:, None]

    cut = cut_record(wave(np.arange(400)), start, 350, 81.92)
    np.testing.assert_allclose(cut, wave(start + np.arange(350)), atol=1e-3)
