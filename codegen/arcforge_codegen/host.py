"""The device's own C, compiled for this computer and called from Python.

The calls release the interpreter lock and share no state, so threads can run them side by side. A pickled
copy carries the sources, which the receiving process compiles once.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.compilers import WARNINGS, host_compiler, run_tool, scratch_folder, unpack
from arcforge_codegen.description import FrontEnd
from arcforge_codegen.errors import BuildFailed
from arcforge_codegen.library import Library
from arcforge_codegen.network import Network
from arcforge_codegen.rendering import Sources, render

Compiler = Callable[[Sources], bytes]


def host_flags() -> list[str]:
    """For this processor, so a library that is kept must be kept under them. They never change its bits."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return ["-O3", *(["-mavx2"] if present & {"AVX2", "X86_V3"} else [])]


def shared_library(sources: Sources) -> bytes:
    with scratch_folder() as folder:
        flags = [*WARNINGS, *host_flags(), "-shared", "-fPIC", "-Iinclude"]
        run_tool([host_compiler(), *flags, *unpack(sources, folder), "-o", "library.so"], folder)
        return (folder / "library.so").read_bytes()


def compile_for_host(sources: Sources, compiler: Compiler = shared_library) -> ctypes.CDLL:
    """Compile and load `sources`. Another `compiler` may keep what `shared_library` gives."""
    with scratch_folder() as folder:
        (folder / "library.so").write_bytes(compiler(sources))
        try:
            return ctypes.CDLL(str(folder / "library.so"))
        except OSError as error:
            raise BuildFailed(f"the compiled library cannot be loaded: {error}") from None


class _Code:
    def __init__(self, sources: Sources, compiler: Compiler = shared_library) -> None:
        self._sources, self.functions = sources, compile_for_host(sources, compiler)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (tuple(self._sources.items()),)


_receiving = Lock()


@lru_cache(maxsize=16)
def _compiled_once(files: tuple[tuple[str, str], ...]) -> _Code:
    return _Code(dict(files))


def _received(files: tuple[tuple[str, str], ...]) -> _Code:
    with _receiving:
        return _compiled_once(files)


def _call(function: Any, *arguments: NDArray[Any] | int) -> int:
    function.restype = ctypes.c_size_t
    return function(*(ctypes.c_size_t(a) if isinstance(a, int) else a.ctypes for a in arguments))


def _frames(counts: NDArray[np.int16], front_end: FrontEnd) -> NDArray[np.int16]:
    frames = np.ascontiguousarray(counts.astype(np.int16, casting="safe", copy=False))
    if frames.size != len(frames) * front_end.channels:
        raise ValueError(f"expected {front_end.channels} channels, not an array of shape {frames.shape}")
    return frames


class HostFrontEnd:
    """The front end alone: what training computes its features with."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        self._trace_shape = getattr(front_end, "trace_shape", ())
        shim = render("host/front_end_shim.c.j2", front_end=front_end)
        self._code = _Code(front_end.sources() | {"shim.c": shim})

    def features(self, counts: NDArray[np.int16]) -> NDArray[np.int16]:
        """A row for each whole window of `counts`, from a fresh state."""
        return self.features_and_traces(counts)[0]

    def features_and_traces(self, counts: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.int8]]:
        """The traces are `(windows, places, values)`, and empty if the front end makes none."""
        frames = _frames(counts, self.front_end)
        windows = len(frames) // self.front_end.window_frames
        rows = np.empty((windows, len(self.front_end.feature_names)), np.int16)
        traces = np.empty((windows, *(self._trace_shape or (0, 0))), np.int8)
        outputs = (rows, traces) if self._trace_shape else (rows,)
        done = _call(self._code.functions.shim_run, frames, len(frames), *outputs)
        return rows[:done], traces[:done]


def _score(code: _Code, inputs: NDArray[np.int8], outputs: int) -> NDArray[np.int8]:
    scores = np.empty((len(inputs), outputs), np.int8)
    _call(code.functions.shim_score, np.ascontiguousarray(inputs), len(inputs), scores)
    return scores


class HostNetwork:
    """The network alone, out of the `sources` of any library that holds it."""

    def __init__(self, network: Network, sources: Sources) -> None:
        self._inputs, self._outputs = network.inputs, network.outputs
        own = {path: text for path, text in sources.items() if "arcforge_network" in path}
        self._code = _Code(own | {"shim.c": render("host/network_shim.c")})

    def score(self, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
        rows = inputs.astype(np.int8, casting="safe", copy=False).reshape(len(inputs), self._inputs)
        return _score(self._code, rows, self._outputs)


@dataclass(frozen=True)
class Verdicts:
    """A row for each window."""

    features: NDArray[np.int16]
    scores: NDArray[np.int8]
    labels: NDArray[np.uint8]
    tripped: NDArray[np.bool_]


class HostDetector:
    """The whole detector."""

    def __init__(self, library: Library, compiler: Compiler = shared_library) -> None:
        self.detector = detector = library.detector
        shims = {name: render(f"host/{name}") for name in ("detector_shim.c", "network_shim.c")}
        self._code = _Code(library.sources | shims, compiler)
        fields = [
            ("features", np.int16, (len(detector.front_end.feature_names),)),
            ("scores", np.int8, (len(detector.classes),)),
            ("labels", np.uint8),
            ("tripped", np.bool_),
        ]
        self._verdict = np.dtype(fields, align=True)

    def stream(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[Verdicts]:
        """From a fresh state, the verdicts of the windows that each block completes."""
        state = np.empty(_call(self._code.functions.shim_state_bytes) // 8 + 1, np.int64)
        _call(self._code.functions.arcforge_init, state)
        for block in blocks:
            frames = _frames(block, self.detector.front_end)
            rows = np.empty(len(frames) // self.detector.front_end.window_frames + 1, self._verdict)
            rows = rows[: _call(self._code.functions.shim_feed, state, frames, len(frames), rows)]
            yield Verdicts(rows["features"], rows["scores"], rows["labels"], rows["tripped"])

    def run(self, counts: NDArray[np.int16]) -> Verdicts:
        """The verdicts of one recording, from a fresh state."""
        return next(self.stream([counts]))

    def score(self, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
        """The network alone, on `(count, history, features)` inputs."""
        expected = (self.detector.history, len(self.detector.front_end.feature_names))
        if inputs.dtype != np.int8 or inputs.shape[1:] != expected:
            raise ValueError(
                f"expected int8 inputs of shape {expected}, not {inputs.dtype} {inputs.shape[1:]}"
            )
        return _score(self._code, inputs, len(self.detector.classes))
