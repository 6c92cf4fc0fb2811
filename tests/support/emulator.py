"""Runs a program under qemu-user and reads the log of what each thread did."""

import contextlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile  # type: ignore

from .elf import Elf
from .recording import Thread

SYSTEM_ROOTS = {"aarch64": "/usr/aarch64-linux-gnu", "ppc64le": "/usr/powerpc64le-linux-gnu",
                "x86_64": "/usr/x86_64-linux-gnu"}
ENVIRONMENT = {"LC_ALL": "C"}


class Emulation:
    """A dynamically linked program, and where qemu loads it and its libraries."""

    def __init__(self, machine: str, program: Path, arguments: Sequence[str] = ()):
        self.machine, self.program, self.arguments = machine, program, arguments
        root = SYSTEM_ROOTS[machine]
        # A multiarch libc would come first, and with the cross loader it hangs in pthread_create.
        self._qemu = [shutil.which(f"qemu-{machine}") or f"qemu-{machine}", "-L", root,
                      "-E", f"LD_LIBRARY_PATH={root}/lib"]
        listing = subprocess.run([*self._qemu, "-E", "LD_TRACE_LOADED_OBJECTS=1", "-E", "LD_SHOW_AUXV=1", program],
                                 env=ENVIRONMENT, capture_output=True, text=True, check=True).stdout
        with open(program, "rb") as stream:
            entry = ELFFile(stream)["e_entry"]
        self.files = [Elf(program, int(re.findall(r"AT_ENTRY: *(\w+)", listing)[0], 16) - entry)]
        for path, base in re.findall(r"(/\S+) \((0x\w+)\)", listing):
            self.files.append(Elf(root + path if Path(root + path).exists() else path, int(base, 16)))

    def load_into(self, thread: Thread) -> None:
        for file in self.files:
            thread.load(file.path, file.bias)

    def read(self, ip: int, size: int) -> bytes:
        return next(data for file in self.files if (data := file.read(ip, size)))

    @contextlib.contextmanager
    def logs(self, items: str, *options: str) -> Iterator[list[Path]]:
        """A file for each thread, the main one first, with qemu's `items` for every instruction."""
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*self._qemu, "-singlestep", "-d", f"{items},nochain,tid", "-D", f"{folder}/%d", *options,
                            self.program, *self.arguments], env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True,
                           timeout=60)
            yield sorted(Path(folder).iterdir(), key=lambda path: int(path.name))

    def paths(self) -> list[list[int]]:
        """The address of every instruction that each thread ran."""
        with self.logs("exec") as logs:
            return [_path(log) for log in logs]


def _path(log: Path) -> list[int]:
    path = [0]
    with open(log, "rb") as lines:
        for line in lines:
            # An instruction that qemu had to start again is logged twice.
            if line.startswith(b"Trace") and (ip := int(line.split(b"/", 2)[1], 16)) != path[-1]:
                path.append(ip)
    return path[1:]
