"""The formats section of a recording. TRACING_DATA has one tracepoint, demo:opened (id 42), and PAYLOAD is a sample's
data for it."""
import struct
from collections.abc import Sequence

from .events import Packer


def format_fields(*fields: tuple[str, int, int, int]) -> str:
    return "".join("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n".format(*field) for field in fields)


def tracing_data(formats: Sequence[tuple[str, str]], pack: Packer = Packer(False)) -> bytes:
    """Takes each tracepoint's system and the text of its format."""
    def sized(text: str) -> bytes:
        return pack.words(len(text)) + text.encode()

    page = format_fields(("u64 timestamp", 0, 8, 0), ("local_t commit", 8, 8, 1), ("int overwrite", 8, 1, 1),
                         ("char data", 16, 4080, 0))
    systems = b"".join(system.encode() + b"\0" + pack("I", 1) + sized(text) for system, text in formats)
    return (b"\x17\x08Dtracing0.6\0" + pack("BBI", pack.big_endian, 8, 4096) + b"header_page\0" + sized(page) +
            b"header_event\0" + sized("") + pack("II", 0, len(formats)) + systems + bytes(16))


_FORMAT = ("name: opened\nID: 42\nformat:\n" + format_fields(("unsigned short common_type", 0, 2, 0)) + "\n"
           + format_fields(("int level", 4, 4, 1), ("char name[8]", 8, 8, 0), ("__data_loc char[] path", 16, 4, 0))
           + '\nprint fmt: "%d", REC->level\n')

TRACING_DATA = tracing_data([("demo", _FORMAT)])
PAYLOAD = struct.pack("<Hxxi8sHH", 42, -3, b'a"b', 20, 5) + b"/etc\0"
