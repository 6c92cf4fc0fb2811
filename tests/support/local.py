"""Recordings that seem to have been made on this machine, whose mappings have real devices and inodes."""
import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .elf import Elf
from .events import os_bytes, padded
from .recording import MMAP2, PAGE, Recording, Thread

SECOND = 1_000_000_000
FEATURE_SAMPLE_TIME = 21


def local_recording(hostname: str | None = None) -> Recording:
    return Recording(hostname=hostname or socket.gethostname())


def map_code(thread: Thread, path: Path, name: object = None, *, device: int | None = None, inode: int | None = None,
             **when: Any) -> Elf:
    """Maps the code of the file that is now at `path`, under `name`. The header gets no build id."""
    elf, status, pack = Elf(path, thread.next_base), path.stat(), thread.recording.pack
    thread.next_base += 0x400_0000
    device = status.st_dev if device is None else device
    (code,) = [segment for segment in elf.segments if segment.flags & 1]
    before = code.address % PAGE
    size = -(-(before + code.file_size) // PAGE) * PAGE
    body = pack("ii", thread.pid, thread.tid) + pack.words(elf.bias + code.address - before, size, code.offset - before)
    body += pack("IIQQII", os.major(device), os.minor(device), inode or status.st_ino, 0, 5, 2)
    thread.record(MMAP2, body + padded(os_bytes(str(name or path)) + b"\0"), 2, **when)
    return elf


def finish(recording: Recording, *ids_of: Path, seconds: int = 0) -> Path:
    """Ends it as perf does, `seconds` after its records, with the build ids of the files that are at the paths now."""
    for path in ids_of:
        recording.build_id(path, Elf(path).build_id)
    recording.features[FEATURE_SAMPLE_TIME] = recording.pack.words(SECOND, recording.time + seconds * SECOND)
    return recording.write("perf.data")


@contextlib.contextmanager
def running(*command: object) -> Iterator[int]:
    """Runs a program that prints a line once it is ready, and then waits for its input to end. Gives its pid."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not process.stdout.readline():
            pytest.skip(f"{command[0]} cannot run here")
        yield process.pid


@contextlib.contextmanager
def running_in_container(root: Path, program: str) -> Iterator[int]:
    """The same in new pid and mount namespaces, with `root` as its root."""
    (root / "old").mkdir()
    script = f"mount --bind {root} {root} && cd {root} && pivot_root . old && exec {program}"
    with running("unshare", "--map-root-user", "--pid", "--fork", "--mount", "sh", "-c", script) as outer:
        yield int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
