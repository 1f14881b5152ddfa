from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from arcforge.datasets.trips import Deadlines
from arcforge.errors import InputError
from arcforge.recipes.series_arc import pretraining
from arcforge.standards import load_standard
from arcforge.training import trips
from arcforge.training.weights import REFERENCE, Weights
from arcforge_codegen.front_ends.phase import PhaseFrontEnd

FULL = PhaseFrontEnd(50_000, 50, 12, 100.0, voltage=True)


def targets(arcing, amps, standard="iec-62606"):
    labels = np.isin(np.arange(96), arcing).astype(np.int8)
    deadlines = Deadlines(load_standard(standard, Path()), 230, 0.01, 0.035)
    wanted, weight = deadlines.targets(labels, (amps * labels).astype(np.float16))
    return np.flatnonzero(wanted < 0).tolist(), np.flatnonzero(wanted > 0).tolist(), weight


@pytest.mark.parametrize(
    ("amps", "last"),
    # 250 and 120 ms less the delays; and a parallel arc may not begin its ninth half-cycle.
    [(7.5, 10 + 20), (30, 10 + 7), (100, 10 + 4)],
)
def test_an_arc_is_due_between_its_second_half_cycle_and_its_limit(amps, last):
    assert targets(range(10, 96), amps) == (list(range(11)), list(range(11, last + 1)), 1)


def test_what_asks_for_no_trip():
    assert targets([], 0) == targets([40], 10) == (list(range(96)), [], 0)
    for arcing, amps, standard in [([40, 41, 42], 10, "iec-62606"), (range(7), 100, "iec-62606")]:
        assert targets(arcing, amps, standard)[1:] == ([], 0)
    assert targets(range(96), 10, "gb-14287.4")[1:] == ([], 0)


def test_a_sputtering_arc_gets_longer_and_one_that_is_cut_short_weighs_less():
    assert targets(range(0, 96, 10), 7.5)[1][-1] == 50
    assert targets(range(48, 96), 1.875)[2] == pytest.approx(0.25, rel=0.05)


def test_one_high_window_is_a_trip_both_before_the_arc_and_within_its_limit():
    wanted = torch.tensor([[-1, -1, 1, 1, 0]] * 4)
    logits = torch.full((4, 5, 2), -9.0)
    for capture, windows in enumerate([[3], [4], [0, 3], [2, 3]]):
        logits[capture, windows, 1] = 9
    right, late, early, twice = trips.trip_losses(logits, 0 * wanted, wanted, torch.ones(4)).sum(1)
    assert twice <= right < 0.01 and 3 < late < early


def test_pretraining_resumes_to_the_same_bytes_and_says_where_they_came_from(tmp_path, monkeypatch):
    monkeypatch.setattr(trips, "ROUND_CIRCUITS", 16)
    monkeypatch.setattr(pretraining, "_PROJECTS", {(230, 50, 50_000, True): 1, (120, 60, 50_000, False): 1})
    whole, halted, further = (tmp_path / f"{name}.npz" for name in ("whole", "halted", "further"))
    options = {"circuits": 40, "start": "none", "filters": 4, "replays": 4}
    *rounds, check = pretraining.pretrain(whole, **options, workers=1)
    assert [news.split()[0] for news in rounds] == ["16", "32", "40"] and "of 40 fixed circuits" in check
    next(pretraining.pretrain(halted, **options, workers=2))
    assert Weights.load(halted).circuits == 16
    with pytest.raises(InputError, match="holds a training with --seed 0;"):
        next(pretraining.pretrain(halted, **options, seed=1))
    assert len(list(pretraining.pretrain(halted, **options, workers=2))) == 3
    assert halted.read_bytes() == whole.read_bytes()

    list(pretraining.pretrain(further, 16, start=str(whole), replays=8))
    first, second = Weights.load(whole), Weights.load(further)
    assert second.provenance[:1] == first.provenance and second.circuits == 56
    assert not torch.equal(first.network.edges.weight, second.network.edges.weight)


def test_a_small_network_comes_closer_to_its_teacher():
    small, teacher = pretraining._recipe(230, 50, 50_000, False, 0, "small"), Weights.load(REFERENCE)
    source = pretraining._sources(0, "small", 12, 0, teacher)[30]
    examples = [source.example(source.circuits.capture(number)) for number in range(8)]
    # With no target of its own, all that it can learn is the teacher's.
    blank = [
        each._replace(arcs=0 * each.arcs, trips=0 * each.trips, weight=0 * each.weight) for each in examples
    ]
    network, gaps = Weights.new(replace(small.front_end, voltage=True), 8).network, []
    for steps in 1, 40:
        trips.fit_trips(network, blank, steps, 0.05, np.random.default_rng(0), "")
        logits = network(*trips.stacked(examples)[:3]).detach().numpy()
        gaps.append(np.abs(logits - [each.taught for each in examples]).mean())
    assert gaps[1] < 0.85 * gaps[0]


@pytest.mark.parametrize("content", [b"", b"text", "half"])
def test_a_file_that_holds_no_weights_is_refused_and_kept(content, tmp_path):
    content = REFERENCE.read_bytes()[:50_000] if content == "half" else content
    (file := tmp_path / "mine.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.npz is damaged"):
        next(pretraining.pretrain(file, 10))
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    ("front_end", "values", "features"),
    [
        (replace(FULL, modes=0), 12, 9),
        (replace(FULL, alpha=500), 12, 9),
        (replace(FULL, voltage=False, auxiliaries=2), 10, 51),
    ],
)
def test_weights_act_as_if_inputs_that_one_side_lacks_were_zero(front_end, values, features):
    """`values` and `features` count those that both sides have."""
    weights, mains = Weights.new(FULL, 4), torch.ones(1, 2)
    traces = torch.randint(-50, 50, (1, 9, *front_end.trace_shape), dtype=torch.int8)
    rows = torch.randint(-50, 50, (1, 9, len(front_end.feature_names)), dtype=torch.int8)
    shared = pad(traces[..., :values], (0, 12 - values)), pad(rows[..., :features], (0, 51 - features))
    torch.testing.assert_close(
        weights.suited_to(front_end).network(traces, rows, mains), weights.network(*shared, mains)
    )
