"""The bytes on the wire. docs/protocol.md has the layouts."""

import zlib
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

VERSION = 1
IN_FLIGHT = 8
BLOCK_SAMPLES = 256

_HEADER_BYTES = 4
_GROUP = 16
_FULL_RUN = 254
_BITS = np.arange(16)


class Request(IntEnum):
    HELLO = 0x01
    STACK = 0x02
    RESTART = 0x10
    SAMPLES = 0x11
    STATUS = 0x20
    VERDICTS = 0x21
    LIVE = 0x22
    RECORD = 0x23
    EVENTS = 0x24
    EVENT_RECORD = 0x25


class Reply(IntEnum):
    DONE = 0x80
    OUT_OF_ORDER = 0x81
    NO_SESSION = 0x82
    UNKNOWN = 0x83
    MALFORMED = 0x84
    GONE = 0x85


class Cause(IntEnum):
    """Why a production board tripped. From 3 on, its LED blinks the number."""

    NONE = 0
    ARC = 1
    TEST_BUTTON = 2
    INPUT_RAILED = 3
    INPUT_STUCK = 4
    SENSOR_OPEN = 5
    OVERRUN = 6
    SAMPLING_STOPPED = 7
    CLOCK = 8
    WATCHDOG = 9
    CPU_FAULT = 10
    IMAGE_CRC = 11
    KNOWN_ARC = 12
    RAM = 13
    STACK = 14
    SELF_TEST_STARVED = 15

    def __str__(self) -> str:
        return self.name.lower()


def encode_frame(message: bytes) -> bytes:
    """0, COBS(message, CRC-32), 0."""
    frame = bytearray(1)
    for run in (message + zlib.crc32(message).to_bytes(4, "little")).split(b"\0"):
        while len(run) >= _FULL_RUN:
            frame += b"\xff" + run[:_FULL_RUN]
            run = run[_FULL_RUN:]
        frame += bytes([len(run) + 1]) + run
    return bytes(frame) + b"\0"


def decode_frame(frame: bytes) -> bytes | None:
    """The message in the bytes between two zeros, or None if they are damaged."""
    body = bytearray()
    at = 0
    while at < len(frame):
        code = frame[at]
        body += frame[at + 1 : at + code]
        at += code
        if code <= _FULL_RUN and at < len(frame):
            body.append(0)
    message, crc = bytes(body[:-4]), int.from_bytes(body[-4:], "little")
    return message if at == len(frame) and message and zlib.crc32(message) == crc else None


def _bits_in_use(widths: NDArray[np.uint8], count: int) -> NDArray[np.bool_]:
    return np.repeat(widths, _GROUP)[:count, None] > _BITS


def pack_samples(frames: NDArray[np.int16]) -> bytes:
    """A `(frames, channels)` block as differences, each group of 16 in as few bits as it needs."""
    differences = frames.copy()
    differences[1:] -= frames[:-1]
    folded = ((differences << 1) ^ (differences >> 15)).ravel().astype("<u2")
    largest = np.maximum.reduceat(folded, np.arange(0, len(folded), _GROUP))
    widths = np.frexp(largest)[1].astype(np.uint8)
    bits = np.unpackbits(folded.view(np.uint8), bitorder="little").reshape(-1, 16)
    stream = np.packbits(bits[_bits_in_use(widths, len(folded))], bitorder="little")
    return len(folded).to_bytes(2, "little") + widths.tobytes() + stream.tobytes()


def baud_to_stream(frames: NDArray[np.int16], rate_hz: int) -> float:
    """What the replies with these `(frames, channels)` counts take in real time, at ten bits a byte."""
    step = BLOCK_SAMPLES // frames.shape[1]
    blocks = (pack_samples(frames[at : at + step]) for at in range(0, len(frames), step))
    return 10 * sum(len(encode_frame(bytes(_HEADER_BYTES) + each)) for each in blocks) * rate_hz / len(frames)


def unpack_samples(block: bytes, channels: int) -> NDArray[np.int16]:
    count = int.from_bytes(block[:2], "little")
    widths, stream = np.split(np.frombuffer(block, np.uint8, offset=2), [-(-count // _GROUP)])
    used = _bits_in_use(widths, count)
    bits = np.zeros((count, 16), np.uint8)
    bits[used] = np.unpackbits(stream, count=int(used.sum()), bitorder="little")
    folded = np.packbits(bits, bitorder="little").view("<u2")
    differences = ((folded >> 1) ^ -(folded & 1)).astype(np.int16)
    return np.cumsum(differences.reshape(-1, channels), axis=0, dtype=np.int16)
