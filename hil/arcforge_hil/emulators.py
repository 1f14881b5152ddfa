"""The two targets that need no board. Each is served on a loopback port, as a pyserial URL."""

import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from arcforge_hil import guardian
from arcforge_hil.build import Build
from arcforge_hil.errors import DeviceError
from arcforge_hil.ports import Port


def _listen(port: int) -> tuple[socket.socket, str]:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise DeviceError(f"cannot listen on 127.0.0.1:{port}: {error}") from None
    return listener, f"socket://127.0.0.1:{listener.getsockname()[1]}"


@dataclass(frozen=True)
class Qemu:
    url: str
    _process: subprocess.Popen[bytes]
    _output: IO[bytes]

    def wait(self) -> str:
        """Block until QEMU ends, and return what it printed."""
        self._process.wait()
        return self.output()

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read().decode(errors="replace").strip()


@contextmanager
def serve_qemu(image: Path, port: int = 0) -> Iterator[Qemu]:
    """Run `image` on QEMU's STM32F405, with USART1 on 127.0.0.1:`port` for one client after another."""
    program = shutil.which("qemu-system-arm")
    if program is None:
        raise DeviceError(
            "qemu-system-arm is not on PATH; on Debian or Ubuntu: sudo apt-get install qemu-system-arm"
        )
    listener, url = _listen(port)
    with tempfile.TemporaryFile() as output:
        # QEMU is handed a socket that already listens, so there is no race for the port.
        with listener:
            descriptor = listener.fileno()
            command = [
                *(program, "-M", "netduinoplus2", "-display", "none", "-monitor", "none", "-no-reboot"),
                *("-icount", "shift=0", "-kernel", image.name, "-serial", "chardev:usart"),
                *("-chardev", f"socket,id=usart,fd={descriptor},server=on,wait=off,nodelay=on"),
            ]
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", guardian.__file__, str(descriptor), *command],
                cwd=image.parent,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[descriptor],
                start_new_session=True,  # Ctrl-C is for the parent, whose end then ends both.
            )
        with process:
            yield Qemu(url, process, output)


@contextmanager
def qemu_port(build: Build) -> Iterator[Port]:
    with serve_qemu(build.image("qemu")) as qemu:
        try:
            with closing(Port(qemu.url, build.baud, "QEMU")) as port:
                yield port
        except DeviceError as error:
            if said := qemu.output():
                error.args = (f"{error}\nQEMU said: {said}",)
            raise


@contextmanager
def host_port(build: Build) -> Iterator[Port]:
    """The HIL application as a process of this computer. It ends by itself when its socket closes."""
    image = build.image("host")
    listener, url = _listen(0)
    with listener, closing(Port(url, build.baud, "the host build")) as port:
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                process = subprocess.Popen([image], stdin=connection.fileno(), stdout=connection.fileno())
            except OSError as error:
                raise DeviceError(f"{image} cannot run here ({error.strerror}); build it again") from None
        with process:
            try:
                yield port
            finally:
                process.kill()
