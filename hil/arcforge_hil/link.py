"""The host's end of the serial link: requests go out several at a time, and are repeated until answered."""

import secrets
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import monotonic

from arcforge_hil.errors import DeviceError, DeviceReset
from arcforge_hil.ports import Port
from arcforge_hil.protocol import IN_FLIGHT, Reply, Request, decode_frame, encode_frame

_HEADER = struct.Struct("<BHB")
_LONGEST_FRAME = 8192
_FULL_FRAME_BITS = 5500
_LATENCY_S = 0.03
_LAST_RETRY_S = 0.8

_REFUSALS: dict[int, str] = {
    Reply.UNKNOWN: "its image does not accept that request",
    Reply.MALFORMED: "it found the request malformed",
    Reply.GONE: "it does not hold those samples; the link or this computer may be too slow for them",
}


@dataclass(frozen=True)
class _Message:
    code: int
    sequence: int
    attempt: int
    payload: bytes


class Link:
    """Go-back-N. The device keeps its latest replies, so a repeated request is not carried out again."""

    def __init__(self, port: Port, timeout_s: float) -> None:
        self.port = port
        self.timeout_s = timeout_s
        self.retries = 0
        self._sequence = secrets.randbits(16)
        self._unanswered: deque[tuple[int, Request, bytes]] = deque()
        self._unparsed = b""
        self._frames: deque[bytes] = deque()
        # A request that is sent again queues behind all those that were on their way.
        self._patience_s = self._least_patience_s = _LATENCY_S + IN_FLIGHT * _FULL_FRAME_BITS / port.baud

    def greet(self) -> bytes:
        """Start a session, and return the device's introduction."""
        nonce = secrets.token_bytes(4)
        self._unanswered.clear()
        # Far enough on that no late reply from the last session can pass for one of this.
        self._sequence += 2 * IN_FLIGHT
        self._send(Request.HELLO, nonce)
        return self._answer(nonce)[len(nonce) :]

    def ask(self, request: Request, payload: bytes = b"") -> bytes:
        (reply,) = self.ask_each(request, [payload])
        return reply

    def ask_each(self, request: Request, payloads: Iterable[bytes]) -> Iterator[bytes]:
        """The reply to each payload, in order."""
        if self._unanswered:
            raise DeviceError(f"{self.port.name}: an earlier request was cut short; reset the device first")
        for payload in payloads:
            if len(self._unanswered) == IN_FLIGHT:
                yield self._answer()
            self._send(request, payload)
        while self._unanswered:
            yield self._answer()

    def _send(self, request: Request, payload: bytes) -> None:
        self._sequence = (self._sequence + 1) % 2**16
        self._unanswered.append((self._sequence, request, payload))
        self._transmit(*self._unanswered[-1])

    def _transmit(self, sequence: int, request: Request, payload: bytes) -> None:
        self.port.write(encode_frame(_HEADER.pack(request, sequence, self.retries % 256) + payload))

    def _go_back(self) -> None:
        self.retries += 1
        for request in self._unanswered:
            self._transmit(*request)

    def _receive(self) -> _Message | None:
        if not self._frames:
            *frames, rest = (self._unparsed + self.port.read()).split(b"\0")
            self._frames.extend(filter(None, frames))
            self._unparsed = rest[-_LONGEST_FRAME:]
        message = decode_frame(self._frames.popleft()) if self._frames else None
        if message is None or len(message) < _HEADER.size or message[0] < Reply.DONE:
            return None
        code, sequence, attempt = _HEADER.unpack_from(message)
        return _Message(code, sequence, attempt, message[_HEADER.size :])

    def _await_reply(self, prefix: bytes) -> _Message:
        """The reply to the oldest request, sending again as often as it takes."""
        oldest, request, _ = self._unanswered[0]
        received_before = self.port.bytes_received
        patience = self._patience_s
        started = monotonic()
        retry_at = started + patience
        while True:
            reply = self._receive()
            if reply and (reply.sequence - oldest) % 2**16 < len(self._unanswered):
                if reply.code == Reply.NO_SESSION and request != Request.HELLO:
                    raise DeviceReset(f"{self.port.name} was reset; check its power and its watchdog")
                if reply.sequence == oldest and reply.code != Reply.OUT_OF_ORDER:
                    if reply.payload.startswith(prefix):
                        return reply
                # Something before it was lost. Replies to earlier attempts say nothing about this one.
                elif reply.attempt == self.retries % 256:
                    self._go_back()
                    retry_at = monotonic() + patience
            if self._frames:
                continue
            if monotonic() - started > self.timeout_s:
                raise self._silence(self.port.bytes_received - received_before)
            if monotonic() > retry_at:
                self._go_back()
                patience = min(2 * patience, max(patience, _LAST_RETRY_S))
                retry_at = monotonic() + patience

    def _answer(self, prefix: bytes = b"") -> bytes:
        asked_at = monotonic()
        reply = self._await_reply(prefix)
        # A reply to an attempt that had been given up on shows that the device is slower than was thought.
        if reply.attempt != self.retries % 256:
            self._patience_s = max(self._patience_s, min(2 * (monotonic() - asked_at), _LAST_RETRY_S))
        else:
            self._patience_s = max(0.99 * self._patience_s, self._least_patience_s)
        _, request, _ = self._unanswered.popleft()
        if reply.code != Reply.DONE:
            why = _REFUSALS.get(reply.code, f"code {reply.code:#x}")
            raise DeviceError(f"{self.port.name} refused {request.name}: {why}")
        return reply.payload

    def _silence(self, received: int) -> DeviceError:
        heard = f"sent {received} bytes but no valid reply" if received else "sent nothing"
        return DeviceError(
            f"{self.port.name} {heard} in {self.timeout_s:g} s; check that it runs arcforge's firmware, "
            "and its power, cable and baud rate"
        )
