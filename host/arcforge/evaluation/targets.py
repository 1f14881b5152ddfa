"""One way to run a stream, on the host's own build of the C or on a device."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.host import Verdicts
from arcforge_hil import Device

HOST = "host"


class Target(Protocol):
    def stream(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[Verdicts]:
        """From a fresh state, the verdicts of the windows that each block completes."""

    def run(self, counts: NDArray[np.int16]) -> Verdicts: ...


@dataclass(frozen=True)
class DeviceTarget:
    device: Device

    def stream(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[Verdicts]:
        self.device.reset()
        for windows in map(self.device.feed, blocks):
            yield Verdicts(windows.features, windows.scores, windows.labels, windows.tripped)

    def run(self, counts: NDArray[np.int16]) -> Verdicts:
        return next(self.stream([counts]))
