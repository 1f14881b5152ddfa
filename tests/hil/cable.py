"""A cable between the bench and a device: it damages bytes, adds text, falls silent or is pulled out."""

import os
import select
import socket
import subprocess
import threading
import tty
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from arcforge_hil import Build


class Damage:
    """Flips, drops or doubles one byte in `one_in`, however the stream is cut into pieces."""

    def __init__(self, one_in, seed):
        self._one_in, self._rng = one_in, np.random.default_rng(seed)
        self._clean_left = self._gap()
        self.counts = {"flipped": 0, "dropped": 0, "doubled": 0}

    def _gap(self):
        return int(self._rng.geometric(1 / self._one_in)) - 1

    def __call__(self, data):
        out = b""
        while self._clean_left < len(data):
            at = self._clean_left
            kind = str(self._rng.choice(list(self.counts)))
            self.counts[kind] += 1
            flipped = bytes([data[at] ^ 1 << int(self._rng.integers(8))])
            out += data[:at] + {"flipped": flipped, "dropped": b"", "doubled": data[at : at + 1] * 2}[kind]
            data, self._clean_left = data[at + 1 :], self._gap()
        self._clean_left -= len(data)
        return out + data


class Unplugged(Exception):
    """Raised by a cable's `down` or `up`, it closes the line."""


class HostBuild:
    """The HIL application as a process that can be reset."""

    def __init__(self, device_json):
        self._image, self._process = Build.read(device_json).image("host"), None
        self._ours, self._theirs = socket.socketpair()
        self.reset()

    def fileno(self):
        return self._ours.fileno()

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def reset(self):
        self._stop()
        self._process = subprocess.Popen([self._image], stdin=self._theirs, stdout=self._theirs)

    def close(self):
        self._stop()
        self._ours.close()
        self._theirs.close()


@contextmanager
def cable(device, kind, down=bytes, up=bytes):
    """Yield a target, a "socket" or a "pty", whose bytes pass through `down` to `device` and `up` from it."""
    stop = threading.Event()

    def ready(*files):
        while not stop.is_set():
            if found := select.select(files, [], [], 0.05)[0]:
                return found
        raise Unplugged

    def relay(near):
        while True:
            for source in ready(near, device):
                if not (data := os.read(source.fileno(), 4096)):
                    return
                sink, data = (device, down(data)) if source is near else (near, up(data))
                while data:
                    data = data[os.write(sink.fileno(), data) :]

    def serve(end):
        with suppress(Unplugged, OSError), end:
            if kind == "pty":
                relay(end)
            else:
                with ready(end)[0].accept()[0] as near:
                    near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    relay(near)

    with ExitStack() as stack:
        if kind == "pty":
            line, terminal = os.openpty()
            stack.callback(os.close, terminal)
            tty.setraw(terminal)
            end, target = os.fdopen(line, "r+b", 0), os.ttyname(terminal)
        else:
            end = socket.create_server(("127.0.0.1", 0))
            target = f"socket://127.0.0.1:{end.getsockname()[1]}"
        thread = threading.Thread(target=serve, args=[end], daemon=True)
        thread.start()
        stack.callback(thread.join, 10)
        stack.callback(stop.set)
        yield target
