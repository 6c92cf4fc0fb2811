"""The formats section of a recording with one tracepoint, demo:opened (id 42), and a sample's data for it."""
import struct


def _sized(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def _fields(*fields: tuple[str, int, int, int]) -> str:
    return "".join("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n".format(*field) for field in fields)


_PAGE = _fields(("u64 timestamp", 0, 8, 0), ("local_t commit", 8, 8, 1), ("int overwrite", 8, 1, 1),
                ("char data", 16, 4080, 0))
_FORMAT = ("name: opened\nID: 42\nformat:\n" + _fields(("unsigned short common_type", 0, 2, 0)) + "\n"
           + _fields(("int level", 4, 4, 1), ("char name[8]", 8, 8, 0), ("__data_loc char[] path", 16, 4, 0))
           + '\nprint fmt: "%d", REC->level\n')

TRACING_DATA = (b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096) + b"header_page\0" + _sized(_PAGE) +
                b"header_event\0" + _sized("") + struct.pack("<II", 0, 1) + b"demo\0" + struct.pack("<I", 1) +
                _sized(_FORMAT) + bytes(16))
PAYLOAD = struct.pack("<Hxxi8sHH", 42, -3, b'a"b', 20, 5) + b"/etc\0"
