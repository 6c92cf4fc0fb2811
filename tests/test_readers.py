"""Several threads read one binary, and give the answers that one would. The binary is the extension itself."""
import random

import pytest
from support.database import EXTENSION, connect, open_recording, rows
from support.objdump import disassemble
from support.recording import Recording
from support.tools import build, run

TYPES = """SELECT address, blamed_address, access, type, type_offset, field, type_id, member_id, type_reason, samples
           FROM sample_counts ORDER BY 1, 2"""
LINES = "SELECT address, source_file, source_line FROM place_counts ORDER BY 1"
OWNERS = "SELECT * FROM report_owners"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Two, with different samples in the same functions."""
    folder = tmp_path_factory.mktemp("readers")
    instructions = disassemble(EXTENSION, "-j", ".text")
    paths = []
    for seed in range(2):
        recording = Recording()
        event = recording.event("cpu-clock")
        process = recording.process("host")
        library = process.load(EXTENSION)
        for line in random.Random(seed).sample(instructions, 3000):
            process.sample(event, library.bias + line.address)
        paths.append(recording.write(folder / f"{seed}.data"))
    return paths


def answers(db, path, threads, queries):
    open_recording(db, path, threads=threads)
    return {query: rows(db, query) for query in queries}


@pytest.fixture(scope="module")
def alone(recordings):
    found = answers(connect(), recordings[0], 1, [TYPES, LINES, OWNERS])
    if not any(file for _, file, _ in found[LINES]):
        pytest.skip("the extension was built without -g")
    assert sum(bool(row[5]) for row in found[TYPES]) > 100
    return found


@pytest.mark.parametrize("queries", [[TYPES, LINES, OWNERS], [LINES, OWNERS, TYPES]], ids=["types", "lines"])
@pytest.mark.parametrize("threads", [2, 16])
def test_answers_depend_on_neither_threads_nor_order(recordings, alone, threads, queries):
    assert answers(connect(), recordings[0], threads, queries) == alone


@pytest.mark.parametrize("earlier_threads, threads", [(8, 1), (1, 8), (3, 2)])
def test_a_recording_takes_over_what_other_readers_analysed(recordings, alone, earlier_threads, threads):
    db = connect()
    answers(db, recordings[1], earlier_threads, [TYPES, LINES])
    assert answers(db, recordings[0], threads, alone) == alone


def test_a_long_scan_changes_to_several_readers_midway(recordings, alone):
    """A filter keeps the scan from doing so."""
    query = "SELECT id, blamed_address, type, field, owner, owner_reason FROM samples"
    filtered = answers(connect(), recordings[0], 1, [query + " WHERE period > 0"])
    assert list(answers(connect(), recordings[0], 4, [query]).values()) == list(filtered.values())


def test_every_reader_gives_the_lines_that_llvm_does(recordings, alone):
    found = [row for row in answers(connect(), recordings[0], 8, [LINES])[LINES] if row[2]]
    assert len(found) > 2000
    positions = run("llvm-addr2line", "-e", EXTENSION, *(hex(address) for address, _, _ in found)).splitlines()
    assert [line for _, _, line in found] == [int(position.split()[0].split(":")[1]) for position in positions]


# The cold part leads to the rest by its name, but the rest goes by a longer one.
PARTED_FUNCTION = """
.macro function name
.type \\name, @function
\\name:
.endm
function f
function f_by_its_longer_name
    mov (%rdi), %rax
    jmp f.cold
back:
    ret
.size f, . - f
.size f_by_its_longer_name, . - f
function f.cold
    mov 8(%rdi), %rax
landing:
    jmp back
.size f.cold, . - f.cold
"""


def test_a_cold_part_is_followed_though_the_rest_was_asked_about_first(db, tmp_path):
    program = build(tmp_path / "parted", PARTED_FUNCTION, "-g0", "-shared", "-nostdlib", language="s",
                    compiler="x86_64-linux-gnu-gcc")
    recording = Recording()
    event = recording.event("cpu-clock")
    process = recording.process("parted")
    library = process.load(program)
    process.sample(event, library["back"])
    process.sample(event, library["landing"])
    open_recording(db, recording.write(tmp_path / "perf.data"))
    blamed = rows(db, "SELECT blamed_address FROM sample_counts ORDER BY address")
    assert blamed[1] == library.address("f.cold")
