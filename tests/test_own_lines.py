"""Library code is charged to the program's own line."""
import os
import re

import pytest

from support.database import one, rows
from support.events import CONTEXT_USER
from support.recording import BASIC, Field, Recording
from support.tools import build, run

# In each, all of `work` but its entry and return is on line 3, and comes from the language's library.
C = """#include <emmintrin.h>
void work(__m128i *p) {
    _mm_store_si128(p, _mm_add_epi32(_mm_load_si128(p), _mm_load_si128(p + 1)));
}
int main(void) { return 0; }
"""
CXX = """#include <algorithm>
extern "C" int work(int *begin, int *end) {
    return *std::max_element(begin, end);
}
int main() {}
"""
RUST = """#[no_mangle] #[inline(never)]
pub fn work(numbers: &[u64]) -> u64 {
    numbers.iter().copied().max().unwrap_or(0)
}
fn main() { std::process::exit(work(&vec![1; std::env::args().count()]) as i32) }
"""
GO = """package main; import ("os"; "strings")
func work(b *strings.Builder, c byte) {
    b.WriteByte(c)
}
var f = work
func main() { f(new(strings.Builder), os.Args[0][0]) }
"""


def compile_program(folder, language):
    program = folder / "prog"
    if language == "c":
        return build(program, C, "-O2")
    if language == "cc":
        return build(program, CXX, "-O2", compiler="g++", language="cc")
    if language == "rs":
        (folder / "prog.rs").write_text(RUST)
        run("rustc", "-g", "-O", "-o", program, folder / "prog.rs")
        return program
    (folder / "prog.go").write_text(GO)
    cache = os.environ.get("GOCACHE", folder.parent / "go")
    run("env", "CGO_ENABLED=0", f"GOCACHE={cache}", "go", "build", "-o", program, folder / "prog.go")
    return program


def instructions(elf, function):
    start = elf.address(function)
    listing = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                  f"--stop-address={start + elf.size(function)}", elf.path)
    return [(elf.bias + int(address, 16), text) for address, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.M)]


@pytest.mark.parametrize("language, function, callee", [
    ("c", "work", "_mm_"), ("cc", "work", "max_element"), ("rs", "work", "max"), ("go", "main.work", "WriteByte")])
def test_inlined_library_code(request, tmp_path, language, function, callee):
    program = compile_program(tmp_path, language)
    db = request.getfixturevalue("db")  # only now, since it hides the home folder that rustup needs
    recording = Recording()
    event = recording.event()
    thread = recording.process("prog")
    for address, _ in instructions(thread.load(program), function):
        thread.sample(event, address)
    recording.write("perf.data")
    own_file = str(tmp_path / f"prog.{language}")
    with_line, in_library = one(db, "SELECT count(source_line), count(*) FROM samples WHERE source_file != ?", own_file)
    assert rows(db, "SELECT DISTINCT source_file, written_by FROM report_own_lines WHERE source_line") == [
        (own_file, "program")]
    charged = one(db, "SELECT sum(samples) FROM own_line_counts WHERE source_line = 3 AND callee NOT NULL")
    assert 3 <= with_line <= charged <= in_library
    assert callee in one(db, "SELECT callee FROM report_own_lines WHERE source_line = 3")
    assert one(db, "SELECT sum(samples) FROM report_own_lines") == one(db, "SELECT count(*) FROM samples")


def test_a_stack_leads_from_a_library_to_the_line_that_called_it(db, tmp_path):
    package = build(tmp_path / "third_party/package.o", "void packaged(void (*f)(void)) {\n f(); f(); }", "-c")
    source = "void packaged(void (*)(void));\nvoid back(void) {}\nint main(void) {\n packaged(back); }"
    recording = Recording()
    event = recording.event("cycles", BASIC | Field.CALLCHAIN)
    flat = recording.event("faults")
    thread = recording.process("prog")
    elf = thread.load(build(tmp_path / "prog", source, package))
    library = thread.load(build(tmp_path / "libbare.so", "void bare(void) {}", "-shared", "-g0"))

    def after_call(function):
        code = instructions(elf, function)
        return next(after for (_, text), (after, _) in zip(code, code[1:]) if "call" in text)

    main, packaged = after_call("main"), after_call("packaged")
    for period, chain in enumerate([[elf["back"], packaged, main], [library["bare"], packaged, main], [main - 5],
                                    [library["bare"], packaged], [library["bare"]]], 1):
        thread.sample(event, chain[0], callchain=[CONTEXT_USER, *chain], period=10**period)
    thread.sample(flat, packaged - 1)
    recording.write("perf.data")
    assert rows(db, "SELECT event, period, function, source_line, callee, written_by FROM report_own_lines") == [
        ("cycles", 100000, "bare", None, None, None), ("cycles", 10000, "packaged", 2, "bare", "package"),
        ("cycles", 1100, "main", 4, "packaged", "program"), ("cycles", 10, "back", 2, None, "program"),
        ("faults", 1, "packaged", 2, None, "package")]
    assert one(db, "SELECT self_percent FROM report_own_lines WHERE function = 'main'") == 0.9
