"""Other people's instrument files and recordings, where they are at hand."""

import csv
from dataclasses import replace

import pytest

from arcforge.recordings import check_duplicates, read_manifests
from arcforge.recordings.summary import summarise


def test_instrument_files_match_their_reference_values(real_data):
    rows = list(csv.DictReader((real_data / "formats" / "expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        found = summarise(real_data / "formats" / row.pop("file"))
        first = found.channels[0]
        assert (found.samples, len(found.channels)) == (int(row["samples"]), int(row["channels"])), found.file
        expected = [float(row[key]) for key in ("rate_hz", "first_min", "first_max")]
        assert [found.rate_hz, first.min, first.max] == pytest.approx(expected, rel=1e-5), found.file


def test_a_recorder_with_a_drifting_rate(real_data):
    found = summarise(real_data / "formats" / "comtrade-wisp" / "1.cfg")
    assert (found.samples, len(found.channels)) == (5316, 4)
    assert found.rate_hz == pytest.approx(2400, rel=0.005)


@pytest.mark.parametrize(
    ("name", "channel", "rate_hz"),
    [
        ("appliances-250khz", None, 250_000),
        ("appliances-6khz", None, 6400),
        ("field-faults", "Ia+In+Va", 4096),
    ],
)
def test_real_sets_load_and_hold_no_copies(real_data, name, channel, rate_hz):
    entries = read_manifests([real_data / name / "manifest.csv"])
    recordings = [entry.load(channel) for entry in entries]
    assert {recording.rate_hz for recording in recordings} == {rate_hz}
    # With a group for each file, even captures of one load must be told apart.
    check_duplicates([replace(entry, group=entry.name) for entry in entries], recordings)
