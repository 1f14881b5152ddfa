"""The simulated feeders that a project's monitor learns from and is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import Capture, intervals
from arcforge.datasets.events import EventExamples, Stream, paper_streams, three_phase_streams
from arcforge.datasets.simulated import FeederEvents
from arcforge.datasets.splits import Split
from arcforge.datasets.variations import noise_levels
from arcforge.parallel import parallel_map
from arcforge.recipes.incipient_cable.names import simulated_classes
from arcforge.recipes.incipient_cable.settings import ClassifierSettings
from arcforge.simulation import feeder
from arcforge.store import Stored
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.event import EventFrontEnd
from arcforge_codegen.host import HostFrontEnd

# Random streams, which keep the feeders of each purpose apart.
_PAPER, _PAPER_HEALTHY, _THREE_PHASE, _THREE_PHASE_HEALTHY, _TEST = 0xCAB1E, 0xCAB1F, 0xFEED, 0xFEEE, 0x7E57
_PART_FEEDERS = 300
_VIEWS = 2
_CODE = ("arcforge.simulation.feeder", "arcforge.datasets.events", __name__, "arcforge_codegen")


def _part(host: HostFrontEnd, adc: Adc, seed: int, part: tuple[int, range]) -> EventExamples:
    (purpose, numbers), front_end = part, host.front_end
    assert isinstance(front_end, EventFrontEnd)
    found: list[tuple[NDArray[np.int16], int, int]] = []
    for number in numbers:
        rng = np.random.default_rng([purpose, seed, number])
        if purpose in (_PAPER, _PAPER_HEALTHY):
            kind = number % len(feeder.CLASSES) if purpose == _PAPER else feeder.NORMAL
            streams = list(paper_streams(rng, kind, adc, _VIEWS))
        else:
            event = None if purpose == _THREE_PHASE else "load change"
            streams = three_phase_streams(rng, [front_end] * _VIEWS, event=event)
        found += [(row, kind, number) for stream in streams for row, kind in stream.labelled_records(host)]
    return EventExamples.of(front_end, found)


@dataclass(frozen=True)
class SimulatedFeeders:
    settings: ClassifierSettings
    front_end: EventFrontEnd
    folder: Path
    workers: int | None

    @cached_property
    def host(self) -> HostFrontEnd:
        return HostFrontEnd(self.front_end)

    @property
    def path(self) -> Path:
        return self.folder / "events.npz"

    @cached_property
    def examples(self) -> EventExamples:
        settings, count = self.settings, self.settings.simulation.recordings
        # A feeder changes its load thousands of times for each fault, so healthy ones come on top.
        counts = {_THREE_PHASE: count // 4, _THREE_PHASE_HEALTHY: count // 8}
        if settings.is_papers_feeder:
            counts = {_PAPER: count * 5 // 8, _PAPER_HEALTHY: count // 2, _THREE_PHASE: count // 8}
        ends = accumulate(counts.values())
        shares = {
            purpose: range(end - n, end) for (purpose, n), end in zip(counts.items(), ends, strict=True)
        }
        parts = [
            (p, r[n : n + _PART_FEEDERS]) for p, r in shares.items() for n in range(0, len(r), _PART_FEEDERS)
        ]

        def simulated() -> dict[str, np.ndarray]:
            work = partial(_part, self.host, settings.record.empty.adc, settings.seed)
            return vars(
                EventExamples.joined(list(parallel_map(work, parts, "Simulating feeders", self.workers)))
            )

        return EventExamples(
            **Stored(self.path, repr((self.front_end, settings.seed, shares)), _CODE).arrays(simulated)
        )

    def _class_of(self, kind: int) -> int | None:
        meanings = enumerate(self.settings.record.class_meanings.values())
        return next((number for number, meaning in meanings if kind in simulated_classes(meaning)), None)

    def test_streams(self) -> Iterator[Stream]:
        """Three-phase ones, each with one event after its start."""
        for number in range(self.settings.simulation.recordings // 8):
            rng = np.random.default_rng([_TEST, self.settings.seed, number])
            yield from three_phase_streams(rng, [self.front_end], varied=False)

    @cached_property
    def unseen(self) -> list[Capture]:
        record, count = self.settings.record, self.settings.simulation.recordings
        if self.settings.is_papers_feeder:
            events = FeederEvents.in_windows(feeder.RECORD_FRAMES, record.empty.adc, self.settings.seed)
            captures = [events.capture(n) for n in np.flatnonzero(Split.of_feeders(count).test).tolist()]
        else:
            captures = []
            for n, stream in enumerate(self.test_streams()):
                labels = intervals(
                    [stream.span[0] / record.mains_hz, len(stream.counts) / record.rate_hz], stream.kind
                )
                captures.append(
                    Capture(n, stream.counts, labels, n, f"simulated {feeder.CLASSES[stream.kind]}")
                )
        known = [
            (capture, label) for capture in captures if (label := self._class_of(capture.label)) is not None
        ]
        for capture, label in known:
            capture.labels["label"] = label
        return [capture for capture, _ in known]

    def tests(self) -> Iterator[tuple[str, list[Capture]]]:
        """Streams that no training has seen, with the project's classes; and what they are."""
        streams = f"{len(self.unseen):,} streams from new simulated feeders, through the trigger"
        if not self.settings.is_papers_feeder:
            yield f"{streams}, of three phases and with every kind of neutral", self.unseen
            return
        yield f"{streams}, with no added noise", self.unseen
        like, seed = self.settings.record.empty, self.settings.seed
        noisy = [[*noise_levels(seed, like, capture)][-1] for capture in self.unseen]
        yield f"{streams}, with noise at {feeder.NOISE_LEVELS_DB[-1]} dB", noisy
