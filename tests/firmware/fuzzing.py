"""The fuzz targets and their seeds. As a script, `fuzzing.py TARGET SECONDS [PROJECT]` runs libFuzzer."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from arcforge_codegen.compilers import find_tool
from arcforge_hil.protocol import Request, encode_frame, pack_samples
from firmware.detectors import arc_library, generate
from firmware.sanitized import LIBRARY, compile_sanitized

FIRST_SAMPLE = 2**32 - 30_000
"""Where the simulated chip's count of samples starts."""

TARGETS = {
    "link": ([LIBRARY, "src/common/[!m]*.c", "src/production/*.c"], ["fuzz/link.c", "simulated/chip.c"]),
    "detector": ([LIBRARY], ["fuzz/detector.c"]),
}


def _damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 0, 1, 5])):
        at = rng.integers(len(data) + 1)
        data[at : at + rng.integers(3)] = rng.bytes(rng.integers(3))
    return bytes(data)


def _conversation(rng):
    """Mostly well-formed requests, some damaged before their CRC is added and some after."""
    records, sequence = [rng.bytes(1)], 0
    for _ in range(rng.integers(1, 12)):
        request = Request(rng.choice([*Request, *[Request.SAMPLES] * 5]))
        size = 2 ** rng.integers(16)
        payload = {
            Request.SAMPLES: pack_samples(rng.integers(-size, size, (rng.integers(1, 280), 1), np.int16)),
            Request.RESTART: bytes([rng.integers(3)]),
            Request.STATUS: b"",
            Request.LIVE: struct.pack("<IH", FIRST_SAMPLE + rng.integers(size) // 2, rng.integers(300)),
            Request.RECORD: struct.pack("<IH", rng.integers(2 * size), rng.integers(300)),
        }.get(request, rng.bytes(4))
        sequence += rng.choice([1, 1, 1, 1, 1, 0, 2])
        message = _damaged(struct.pack("<BHB", request, sequence, 0) + payload, rng)
        framed = rng.random() < 0.7
        data = message if framed else _damaged(encode_frame(message), rng) * rng.integers(1, 3)
        records.append(struct.pack("<BH", framed, len(data)) + data)
    return b"".join(records)


def seeds(target, count):
    rng = np.random.default_rng(0)
    return [_conversation(rng) if target == "link" else rng.bytes(rng.integers(80)) for _ in range(count)]


def main(target, seconds, project=None):
    clang = find_tool("clang", "clang libclang-rt-dev")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = Path(project, "build/firmware") if project else generate(folder, arc_library()).project
        program = folder / target
        # Tracing comparisons helps a fuzzer through a parser, and only slows it in arithmetic.
        untraced = ["-O2", "-fno-sanitize-coverage=trace-cmp"] if target == "detector" else []
        flags = ["-fsanitize=fuzzer", *untraced]
        compile_sanitized(sources.resolve(), program, *TARGETS[target], clang, flags)
        (folder / "corpus").mkdir()
        for index, seed in enumerate(seeds(target, 100)):
            (folder / "corpus" / str(index)).write_bytes(seed)
        return subprocess.run([program, f"-max_total_time={seconds}", folder / "corpus"]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
