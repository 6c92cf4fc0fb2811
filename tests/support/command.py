"""Running the `dtprof` command, through pipes or on a terminal."""
import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from typing import Any

from .database import BUILD, DEMO

COMMAND = BUILD / "bin" / "dtprof"
ON_DEMO = ["-i", DEMO / "perf.data", f"--binaries={DEMO}"]


def dtprof(*arguments: object, **more: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **more)


def on_terminal(*arguments: object, width: int = 80, height: int = 0, **environment: str) -> list[str]:
    """The lines that stdout and stderr leave on a terminal. One with no height has no pager."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", height, width, 0, 0))
    inherited = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "PAGER", "DTPROF_PAGER")}
    with subprocess.Popen([COMMAND, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
                          env=inherited | {"TERM": "xterm"} | environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # how a terminal tells that its other side is closed
            while piece := os.read(ours, 1 << 16):
                output += piece
        os.close(ours)
    without_progress = re.sub(r"\r[^\r\n]*\033\[K", "", output.decode())
    return without_progress.splitlines()
