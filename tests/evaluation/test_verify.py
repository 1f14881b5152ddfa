"""The judge, with stand-in detectors whose behaviour is known."""

import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from arcforge import InputError
from arcforge.bench.waveforms import standard_waveforms
from arcforge.evaluation.rows import standard_rows
from arcforge.evaluation.verification import Verification, tightest
from arcforge.evaluation.verify import Bench
from arcforge.evaluation.wide_rows import wide_rows
from arcforge.project import Project
from arcforge.recordings import read_manifests
from arcforge.standards import BUILT_IN, load_standard
from arcforge.standards.grades import grades_of
from arcforge_codegen.description import Detector, Grade
from arcforge_codegen.host import Verdicts
from front_end.errors import CHAIN, FRONT_END

IEC, GB = (load_standard(name, Path()) for name in ("iec-62606", "GB 14287.4"))
ROWS = {(row.group, row.name): row for row in standard_rows(IEC, 230, 50_000, boot_s=0.01)}


class TripsAt:
    def __init__(self, time_s):
        self.time_s = time_s

    def stream(self, blocks):
        (self.last_counts,) = blocks
        tripped = np.arange(1, len(self.last_counts) // 500 + 1) >= self.time_s * 100 - 1e-6
        yield Verdicts(None, np.column_stack([0 * tripped, tripped]).astype(np.int8), None, tripped)


def bench(trip_s):
    return Bench(
        CHAIN,
        Detector(FRONT_END, CHAIN.adc, ("normal", "arc"), 1, None, (Grade(1, 1, 1),)),
        TripsAt(trip_s),
        delay_s=0.025,
        workers=1,
    )


def judge(trip_s, group, name, trials=6):
    return bench(trip_s).run_rows([ROWS[group, name]], trials)[0]


def test_closing_onto_an_arc_counts_the_boot_the_processing_and_the_mechanism():
    result = judge(0.05, "device closes onto an arc", "32 A", trials=20)
    # Some arc ignites within a millisecond or two of closing, which is 10 ms before the first sample.
    assert result.passed and 0.083 < result.worst <= 0.085
    assert result.margin == pytest.approx(1 - result.worst / 0.12)
    assert not judge(0.1, "device closes onto an arc", "32 A").passed


@pytest.mark.parametrize(
    ("trip_s", "group", "name", "cause"),
    [
        (math.inf, "arc starts under load", "10 A", "no trip"),
        (0.1, "arc starts under load", "10 A", "before any arc"),
        (0.55, "arc starts under load", "10 A", "too late"),
        (0.45, "parallel arc", "150 A", "too late"),
        (1.0, "cross-talk", "5 A arc next door", "tripped"),
    ],
)
def test_each_way_to_fail_fails(trip_s, group, name, cause):
    result = judge(trip_s, group, name)
    assert len(result.failures) == 6 and all(cause in failure.title for failure in result.failures)


@pytest.mark.parametrize(("trip_s", "early"), [(0.1, {12}), (0.21, range(1, 12))])
def test_a_trip_before_the_arc_is_named_and_leaves_no_margin(trip_s, early):
    result = judge(trip_s, "arc starts under load", "2.5 A", trials=12)
    assert result.early_trips in early and len(result.failures) == result.early_trips
    assert result.cells() == ("1000 ms", "trip before arc", "")
    assert tightest([judge(0.55, "arc starts under load", "10 A", 1), result]) is result


def test_a_row_without_a_limit_says_how_it_failed():
    row = next(row for row in standard_rows(GB, 230, 50_000, 0.01) if row.measure == "trips")
    for trip_s, worst in {0.1: "trip before arc", math.inf: "no trip", 1.0: ""}.items():
        assert bench(trip_s).run_rows([row], 1)[0].cells() == ("must trip", worst, "")
    assert judge(1.0, "cross-talk", "5 A arc next door", 1).cells() == ("must not trip", "tripped", "")


def test_the_count_rows_hold_exactly_their_arcing_half_cycles_within_a_second():
    for row in standard_rows(GB, 230, 50_000, 0.01)[:6]:
        for trial in range(4):
            ignitions_s = row.trial(CHAIN, trial)[1].ignitions_s
            assert len(ignitions_s) == (14 if row.measure == "trips" else 9) and np.ptp(ignitions_s) < 1


def test_export_gives_the_very_waveform_of_the_first_trial(tmp_path, monkeypatch):
    monkeypatch.setattr("arcforge.bench.waveforms.built_adc", lambda project: project.settings.adc)
    project, verifier = Project.create(tmp_path), bench(math.inf)
    verifier = replace(verifier, chain=project.recipe.chain)
    verifier.run_rows([ROWS["arc starts under load", "32 A"]], 1)
    ((_, exported),) = standard_waveforms(project, "under load, 32 A")
    np.testing.assert_array_equal(exported, verifier.target.last_counts)


def test_the_trip_curve_has_each_current_of_the_table_in_each_of_three_tests():
    curve = [row.amps for row in ROWS.values() if row.on_trip_curve]
    assert curve == 3 * list(IEC.break_times(230).amps)
    assert judge(0.05, "device closes onto an arc", "32 A", 1).on_trip_curve


def test_a_soak_without_trips_gives_the_rule_of_three_and_a_trip_ends_its_segment():
    assert bench(math.inf).soak(20 / 3600).upper_per_hour == pytest.approx(2.9957 * 180, rel=1e-3)
    soak = bench(4.0).soak(20 / 3600)
    assert (soak.false_trips, soak.hours) == (2, pytest.approx(8 / 3600))
    assert soak.summary().startswith(
        "2 of 2 simulated households tripped falsely, in 8 seconds of service: 900"
    )


@pytest.mark.parametrize(("standard", "volts", "hz"), [(IEC, 230, 50), (IEC, 120, 60), (GB, 230, 50)])
def test_each_wide_row_holds_the_arc_that_it_asks_a_trip_for(standard, volts, hz):
    rows, chain = wide_rows(standard, volts, hz, 0.01), replace(CHAIN, mains_v=volts, mains_hz=hz)
    assert len({(row.group, row.name) for row in rows}) == len(rows)
    for row in rows:
        arcs = len(replace(row, duration_s=min(row.duration_s, 1.5)).trial(chain, 0)[1].ignitions_s)
        if row.measure == "no trip":
            assert arcs == (9 if "9 arcing" in row.group else 0), row
        else:
            assert arcs >= (14 if standard.count else 5), row


def test_wide_rows_have_the_noise_and_the_mains_frequency_that_they_name():
    rows = {(row.group, row.name): row for row in wide_rows(IEC, 230, 50, 0.01)}
    _, noisy = rows["wide: load switched onto an arc, 3 counts of noise", "5 A"].trial(CHAIN, 0)
    assert noisy.counts[:9000].std() == pytest.approx(3, rel=0.05)
    counts = rows["wide: arc on a disturbed supply", "47 Hz"].trial(CHAIN, 0)[1].counts
    assert np.abs(np.fft.rfft(counts - counts.mean(), 500_000)).argmax() / 10 == pytest.approx(47, abs=0.15)


def test_wide_rows_and_households_are_reported_apart_and_decide_nothing():
    passing = judge(math.inf, "cross-talk", "5 A arc next door", 1)
    rows = [passing, *bench(math.inf).run_rows(wide_rows(IEC, 230, 50, 0.01)[:2], 1)]
    soaks = {"soak": bench(math.inf).soak(10 / 3600), "wide_soak": bench(4.0).soak(10 / 3600, wide=True)}
    result = Verification(standard="IEC", origin="", target="host", rows=rows, **soaks)
    assert result.passed and result.summary().startswith("1 of 1 required rows of IEC pass")
    assert result.wide_summary().startswith("2 of 2 trials fail in the 2 wide rows; in the wide soak, 1 of 1")
    suite = ElementTree.fromstring(result.junit_xml())
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "0", "3"]


def test_recordings_become_rows(tmp_path):
    np.save(tmp_path / "a.npy", 10 * 2**0.5 * np.sin(np.pi * np.arange(10_000) / 100))
    (tmp_path / "m.csv").write_text(
        "file,label,group,rate,start,end\na.npy,arc,g,10000,0,.5\na.npy,normal,g,10000,.5,1"
    )
    arc, normal = bench(0.2).run_recordings(read_manifests(tmp_path / "m.csv"), IEC.break_times(230))
    assert arc.passed and arc.limit == pytest.approx(0.25, 0.01) and arc.worst == pytest.approx(0.225)
    assert not normal.passed
    rows = [judge(math.inf, "cross-talk", "5 A arc next door", 2), arc, normal]
    result = Verification(standard="IEC", origin="", target="host", rows=rows, soak=None)
    assert not result.passed and result.rows_summary() == (
        "1 of 1 required rows of IEC pass (trials a row: 2); 1 of 2 of your recordings pass"
    )


def test_a_recorded_arc_is_played_with_its_lead_in_and_held_to_the_limit_of_its_own_current(tmp_path):
    np.save(tmp_path / "a.npy", 16 * 2**0.5 * np.sin(np.pi * np.arange(70_000) / 100))
    rows = "a.npy,arc,g,10000,4,5,5\na.npy,arc,g,10000,5.5,7,"
    (tmp_path / "m.csv").write_text(f"file,label,group,rate,start,end,arc_current\n{rows}")
    entries, table = read_manifests(tmp_path / "m.csv"), IEC.break_times(230)
    # Three seconds lead up to the first, and to the second only what follows the first.
    masked, _ = bench(3.4).run_recordings(entries, table)
    assert masked.passed and (masked.limit, masked.worst) == pytest.approx((0.5, 0.425))
    early, late = bench(0.7).run_recordings(entries, table)
    assert early.cells()[1] == "trip before arc" and early.failures[0].trip_s == pytest.approx(1.7)
    assert (late.limit, late.worst) == pytest.approx((0.15, 0.225), 0.01)
    (shown,) = late.failures
    assert (shown.arc_s, shown.due_s, shown.trip_s) == pytest.approx((5.5, 5.625, 5.7), abs=0.002)
    assert shown.start_s + 0.01 * (shown.trip_scores.index(0) + 1) == pytest.approx(5.7)


def test_silence_after_an_arc_does_not_lengthen_its_limit_and_a_glimpse_is_no_pass(tmp_path):
    np.save(tmp_path / "a.npy", np.r_[16 * 2**0.5 * np.sin(np.pi * np.arange(2000) / 100), np.zeros(40_000)])
    rows = "a.npy,arc,g,10000,0,4\na.npy,normal,g,10000,4,4.1"
    (tmp_path / "m.csv").write_text(f"file,label,group,rate,start,end\n{rows}")
    entries, trained_on = read_manifests(tmp_path / "m.csv"), {(tmp_path / "a.npy").resolve()}
    arc, normal = bench(0.2).run_recordings(entries, IEC.break_times(230), trained_on)
    assert arc.limit == pytest.approx(0.15, 0.02) and not arc.passed and "trained on" in arc.name
    assert arc.required and not normal.required
    learnt, _ = bench(0.05).run_recordings(entries, IEC.break_times(230), trained_on)
    assert learnt.passed and not learnt.required


def test_junit_has_a_case_a_row_and_survives_storage():
    optional = replace(ROWS["arc starts under load", "63 A"], name='<b> & "x"', required=False)
    rows = bench(math.inf).run_rows([ROWS["cross-talk", "5 A arc next door"], optional], 1)
    result = Verification(standard="s", origin="", target="host", rows=rows, soak=None)
    assert result.passed
    result.rows.append(judge(math.inf, "arc starts under load", "63 A", 1))
    stored = Verification.model_validate_json(result.model_dump_json())
    assert stored == result and not stored.passed
    suite = ElementTree.fromstring(stored.junit_xml())
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert suite[1].get("name") == '<b> & "x"'


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_grade_needs_more_time_than_its_standard_allows(name):
    standard, window_s = load_standard(name, Path()), 1 / 120
    grades = grades_of(standard, 120, window_s, delay_s=0.035)
    if standard.count:
        assert standard.count.silent < grades[0].verdicts < standard.count.alarm
        return
    table = standard.break_times(120)
    for amps, seconds in zip(table.amps, table.seconds, strict=True):
        fewest = min(grade.verdicts for least, grade in grades.items() if least <= 0.7 * amps)
        assert 2 * fewest * window_s + 0.035 <= seconds


def test_limits_that_cannot_be_met_or_do_not_apply_are_named(tmp_path):
    with pytest.raises(InputError, match="100 ms, which leaves too little"):
        grades_of(IEC, 230, 0.01, delay_s=0.1)
    with pytest.raises(InputError, match=r"mains\.volts is 230, but UL 1699 has break times only for 120 V"):
        load_standard("ul-1699", Path()).break_times(230)
    (tmp_path / "own.toml").write_text(
        'format=1\nname="x"\norigin=""\nspan_s=1\n[[series]]\nvolts=230\namps=[5,2]\nseconds=[1,1]'
    )
    with pytest.raises(InputError, match=r"own\.toml: series\.0: needs rising currents"):
        load_standard("own.toml", tmp_path)
