"""Anti-aliased resampling of a stream of blocks, without a transient at either end."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

MAX_UPSAMPLING = 1_000
MAX_DOWNSAMPLING = 200_000
_FILTER_REACH = 128  # samples of the slower rate
_BLOCK_FRAMES = 1 << 17


def resample_blocks(blocks: Iterable[np.ndarray], from_hz: float, to_hz: float) -> Iterator[np.ndarray]:
    """Yield `(frames, channels)` blocks at `to_hz`. The result does not depend on how the input is cut."""
    if from_hz == to_hz:
        yield from blocks
        return
    ratio = to_hz / from_hz
    margin = _aligned_margin(ratio)
    skip = round(margin * ratio)
    resampler = None
    taken = made = 0

    def convert(block: np.ndarray, last: bool = False) -> np.ndarray:
        nonlocal made
        assert resampler is not None
        output = resampler.resample_chunk(np.ascontiguousarray(block), last=last)
        first, made = made, made + len(output)
        return output[max(0, skip - first) : max(0, skip + round(taken * ratio) - first)]

    recent = np.empty(0)
    for block in _even_blocks(blocks, max(margin + 1, int(_BLOCK_FRAMES / max(1, ratio)))):
        if resampler is None:
            resampler = soxr.ResampleStream(from_hz, to_hz, block.shape[1], dtype="float64", quality="HQ")
            lead_in = convert(_continuation(block[: margin + 1][::-1], margin, ratio)[::-1])
            assert not len(lead_in)
        recent = (block if len(block) > margin or not taken else np.concatenate([recent, block]))[
            -margin - 1 :
        ]
        taken += len(block)
        if len(output := convert(block)):
            yield output
    if taken and len(output := convert(_continuation(recent, margin, ratio), last=True)):
        yield output


def _aligned_margin(ratio: float) -> int:
    """A count of input samples that outlasts the filter and is nearest a whole count of outputs."""
    shortest = int(np.ceil(_FILTER_REACH / min(1, ratio)))
    margins = np.arange(shortest, shortest + 4096)
    misalignment = np.abs(margins * ratio - np.round(margins * ratio))
    return int(margins[misalignment.round(9).argmin()])


def _continuation(samples: np.ndarray, frames: int, ratio: float) -> np.ndarray:
    """What may follow `samples`: their image through the end point, which keeps level and slope."""
    image = np.pad(samples, ((0, frames), (0, 0)), mode="reflect", reflect_type="odd")[len(samples) :]
    # The last sample holds noise that the filter removes. A pivot on it would turn that into a step.
    near = samples[::-1][: int(3 / ratio)]
    if ratio < 1 and len(near) > 3:
        pivot = np.polynomial.polynomial.polyfit(np.linspace(0, 1, len(near)), near, 2)[0]
        image += 2 * (pivot - samples[-1])
    return image


def _even_blocks(blocks: Iterable[np.ndarray], frames: int) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    missing = frames
    for block in blocks:
        while len(block) >= missing:
            yield np.concatenate([*held, block[:missing]]) if held else block[:missing]
            block, held, missing = block[missing:], [], frames
        if len(block):
            held.append(block)
            missing -= len(block)
    if held:
        yield np.concatenate(held)
