"""What a sample's data address adds, in a program and in a kernel."""
from support.database import open_recording, rows
from support.recording import MEMORY, Elf, Recording
from support.tools import build

SOURCE = """struct totals { long sum; short small[4]; } totals;
long get(long *pointer) { return *pointer; }
int main(void) { return 0; }"""
QUERY = "SELECT data_symbol, type, field FROM samples"


def test_a_global_names_the_member_behind_a_plain_pointer_if_the_size_agrees(db, tmp_path):
    recording = Recording()
    event, thread = recording.event("page-faults", MEMORY), recording.process("program")
    program = thread.load(build(tmp_path / "program", SOURCE, "-fcf-protection=none"))
    for offset in 0, 8:
        thread.sample(event, program["get"], address=program["totals"] + offset)
    open_recording(db, recording.write("perf.data"))
    assert rows(db, QUERY) == [("totals", "struct totals", "sum"), ("totals", "long", None)]


def test_a_global_of_a_moved_kernel(db, tmp_path):
    linked, slide = 0xffffffff81000000, 0x200000
    kernel = Elf(build(tmp_path / "vmlinux", SOURCE, "-fcf-protection=none", "-nostdlib", "-static", "-fno-pie",
                       "-mcmodel=kernel", f"-Wl,-e0,-Ttext={linked:#x},--defsym=_text=get"))
    recording = Recording()
    event, thread = recording.event("page-faults", MEMORY), recording.process("program")
    recording.map_kernel(kernel["_text"] + slide, 4096, kernel.build_id)
    thread.sample(event, kernel["get"] + slide, address=kernel["totals"] + slide)
    open_recording(db, recording.write("perf.data"), vmlinux=kernel.path)
    assert rows(db, QUERY) == [("totals", "struct totals", "sum")]
