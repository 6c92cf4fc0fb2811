"""A rebuilt file often gets the number of the inode that it replaces, but never its generation."""
import fcntl
import os
import struct
import time

import pytest

from support.database import rows
from support.elf import Elf
from support.events import os_bytes, padded
from support.local import finish, local_recording
from support.recording import MMAP2, PAGE
from support.tools import build

FS_IOC_GETVERSION, BASE = 0x80087601, 0x5555_0000_0000


def generation_of(path):
    with open(path, "rb") as file:
        try:
            return struct.unpack("I4x", fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)))[0]
        except OSError:
            pytest.skip("this file system gives no generations")


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("mapped, expected", [("same", "main"), ("unknown", "main"), ("other", None)])
def test_only_the_generation_differs(db, tmp_path, has_id, mapped, expected):
    path = build(tmp_path / "prog", "int main(void) { return 0; }")
    os.utime(path, (time.time() - 3600,) * 2)
    elf, status, generation = Elf(path, BASE), path.stat(), generation_of(path)
    (code,) = [segment for segment in elf.segments if segment.flags & 1]
    recording = local_recording()
    event, thread = recording.event(), recording.process("prog", pid=0x7fff_0000)
    body = recording.pack("iiQQQIIQQII", thread.pid, thread.tid, BASE + code.address // PAGE * PAGE, PAGE,
                          code.offset // PAGE * PAGE, os.major(status.st_dev), os.minor(status.st_dev), status.st_ino,
                          {"same": generation, "unknown": 0, "other": generation ^ 1 << 31}[mapped], 5, 2)
    thread.record(MMAP2, body + padded(os_bytes(str(path)) + b"\0"), 2)
    thread.sample(event, elf["main"])
    finish(recording, *[path] * has_id, seconds=60)
    assert rows(db, "SELECT symbol FROM samples") == [expected]
