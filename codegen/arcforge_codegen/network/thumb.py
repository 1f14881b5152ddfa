"""Chooses a convolution's kernel for Cortex-M cores without the DSP extension, and lays out its weights.

arcforge_network_thumb.h has the arithmetic of both kinds.
"""

from dataclasses import dataclass, replace

import numpy as np

from arcforge_codegen.network.blocks import QUAD, Loop
from arcforge_codegen.network.fusion import Step
from arcforge_codegen.network.layers import LEVEL_OFFSET, Convolution, Rescale

# Levels are centred eight at a time.
CENTRED_AT_ONCE = 8
# A packed kernel holds one filter on the stack, at two bytes a tap.
MOST_PACKED_TAPS = 320
# The second copy of a staggered filter takes flash too.
MOST_STAGGERED_TAPS = 64
# With fewer positions in a call, unpacking the filter costs more than it saves.
LEAST_PACKED_POSITIONS = 3
FILTERS_IN_A_WORD = 4


@dataclass(frozen=True)
class ThumbKernel:
    """If `is_packed`, each multiply serves two taps of a filter. Otherwise each load serves four filters."""

    is_packed: bool
    loop: Loop
    is_staggered: bool = False
    """Positions may start in mid-word, so each filter has a second copy that starts a tap late."""

    def weights(self, layer: Convolution) -> np.ndarray:
        """A row of words for each filter, or for each four. A byte is a weight plus 128."""
        if self.is_packed:
            rows = layer.weight_rows(QUAD)
            if self.is_staggered:
                rows = np.pad(layer.weight_rows(), ((0, 0), (0, QUAD - layer.taps % QUAD)))
                rows = np.hstack([rows, np.roll(rows, 1, axis=1)])
            lanes = rows.reshape(layer.filters, -1, QUAD)[..., [1, 3, 0, 2]]
        else:
            rows = np.pad(layer.weight_rows(), ((0, -layer.filters % FILTERS_IN_A_WORD), (0, 0)))
            lanes = rows.reshape(-1, FILTERS_IN_A_WORD, layer.taps).swapaxes(1, 2)
        return (lanes + 128) @ 256 ** np.arange(4)

    def rescale(self, layer: Convolution) -> Rescale:
        """The packed kernel's biases make up for its centred levels."""
        if not self.is_packed:
            return layer.rescale
        biases = layer.rescale.biases + LEVEL_OFFSET * layer.weight_rows().sum(axis=1)
        return replace(layer.rescale, biases=biases.tolist())


def choose_thumb_kernel(step: Step, row_counts: list[int]) -> ThumbKernel | None:
    """For calls that ask for `row_counts` rows. None leaves the layer to the portable kernel."""
    layer = step.layer
    assert isinstance(layer, Convolution)
    if layer.depthwise:
        return None
    is_staggered = step.pitch % 2 == 1
    most_taps = MOST_STAGGERED_TAPS if is_staggered else MOST_PACKED_TAPS
    # Two products of -128 and -128 would not fit 16 bits.
    fits = layer.taps <= most_taps and layer.weights.min() > -128
    if fits and sum(row_counts) * step.pool_size >= LEAST_PACKED_POSITIONS * len(row_counts):
        return ThumbKernel(True, Loop.over(layer.taps + is_staggered, QUAD, 20), is_staggered)
    return ThumbKernel(False, Loop.over(layer.taps, 1, 9)) if layer.filters > 1 else None
