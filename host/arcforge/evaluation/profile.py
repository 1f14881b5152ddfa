"""What a library costs on a microcontroller, and whether the firmware keeps up with its samples."""

import math
from dataclasses import dataclass, field
from itertools import cycle, islice

from arcforge.settings import Settings
from arcforge_codegen.description import Detector
from arcforge_codegen.firmware.chips import Core
from arcforge_codegen.firmware.footprint import Footprint
from arcforge_codegen.firmware.network_cost import LayerCost

_MEMORY_TEST_INSTRUCTIONS = 70_000  # a step of the self-test's CRC or RAM test
_STATE_SWAP_INSTRUCTIONS = 25_000  # its own state in and out again, if that is 6 KiB beside the scratch
_SELF_TEST_WINDOWS = 100


@dataclass(frozen=True)
class Timing:
    """The production image's schedule, if every window were the worst."""

    window_s: float
    busy_s: float
    """In each window, without the self-test."""
    verdict_delay_s: float
    """From a window's last sample to its verdict."""
    buffered_samples: int
    """The most that wait in the DMA ring."""

    @classmethod
    def of(cls, detector: Detector, worst: int, network: int, instruction_s: float, core: Core) -> "Timing":
        """`worst` is a window's instructions, and `network` the network's part of them."""
        front_end = detector.front_end
        window_s, detector_s = front_end.window_frames / front_end.rate_hz, worst * instruction_s
        intake_s = core.reading_instructions * front_end.window_frames * front_end.channels * instruction_s
        # A step of the self-test follows each verdict that is less than a window late, and may hold up the
        # next. In a detector that trips, the steps are the known arc's features and its network in turn.
        steps = [n + _STATE_SWAP_INSTRUCTIONS for n in (worst - network, network)] if detector.grades else [0]
        longest_delay_s = longest_away_s = away_s = 0.0
        for step in islice(cycle(steps), _SELF_TEST_WINDOWS):
            delay_s = max(0, away_s + intake_s - window_s) + detector_s
            step_s = max(step, _MEMORY_TEST_INSTRUCTIONS) * instruction_s
            away_s = delay_s + (step_s if delay_s < window_s else 0)
            longest_delay_s, longest_away_s = max(longest_delay_s, delay_s), max(longest_away_s, away_s)
        buffered = math.ceil(longest_away_s * front_end.rate_hz) * front_end.channels
        return cls(window_s, detector_s + intake_s, longest_delay_s, buffered)

    def problems(self, settings: Settings) -> list[str]:
        if self.busy_s >= self.window_s:
            return [
                f"a window of {1000 * self.window_s:.3g} ms takes an estimated {1000 * self.busy_s:.3g} ms "
                f"on the {settings.board.name}, so the firmware falls behind; choose a faster board, or a "
                f"detector that costs under {self.window_s / self.busy_s:.0%} of this one"
            ]
        problems = []
        if settings.processing_ms is not None and 1000 * self.verdict_delay_s > settings.processing_ms:
            needed_ms = math.ceil(10_000 * self.verdict_delay_s) / 10
            problems.append(
                f"a verdict takes an estimated {needed_ms:g} ms, over the {settings.processing_ms:g} of "
                "trip.processing_ms; raise that, or choose a cheaper detector"
            )
        if self.buffered_samples >= settings.board.buffer_samples:
            problems.append(
                f"an estimated {self.buffered_samples:,} samples arrive while the firmware is busy, which "
                f"overruns the {settings.board.buffer_samples:,} of board.buffer_samples; raise that to "
                f"{2 ** self.buffered_samples.bit_length()}"
            )
        return problems


@dataclass(frozen=True)
class Profile:
    """Of the library alone. Instructions are the most seen in QEMU; they are not cycles."""

    window_instructions: int
    network_instructions: int
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int
    stage_instructions: dict[str, int]
    core: str
    clock_hz: int
    flash_wait_states: int
    estimated_window_cycles: int
    estimated_window_s: float
    estimated_load: float | None
    """That time's share of a window. A network alone has no rate, and so neither a load nor a timing."""
    timing: Timing | None
    own_model: str | None
    layer_instructions: list[LayerCost] = field(default_factory=list)
    cortex_m0plus: Footprint | None = None
    """Only `profile` fills in this and the layers."""

    def over_budget(self, settings: Settings) -> list[str]:
        """The budgets are the detector's, so they do not bind a network alone."""
        if self.timing is None:
            return []
        exceeded = [
            f"{name} is {getattr(self, name):,}, over the {limit:,} of budget.{name}"
            for name, limit in settings.limits.items()
            if getattr(self, name) > limit
        ]
        return exceeded + self.timing.problems(settings)
