"""Runs a command until standard input closes, as it does when the parent dies, however it dies.

A script: `python guardian.py DESCRIPTOR COMMAND...`. The descriptor is the command's input and output.
"""

import os
import subprocess
import sys
import threading


def main() -> None:
    descriptor = int(sys.argv[1])
    try:
        child = subprocess.Popen(sys.argv[2:], stdin=descriptor, stdout=descriptor)
    except OSError as error:
        sys.exit(f"{sys.argv[2]} cannot run on this computer: {error.strerror}")
    os.close(descriptor)

    def kill_when_orphaned() -> None:
        os.read(0, 1)
        child.kill()

    threading.Thread(target=kill_when_orphaned, daemon=True).start()
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
