"""Cut and damaged copies of recordings and binaries give rows or a clear error, soon and in little memory.
DTPROF_DAMAGE_ROUNDS sets how many copies each test makes."""
import os
import random
import re
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from support.database import BUILD, DEMO, EXTENSION, ROOT
from support.elf import Elf
from support.mixed import write_mixed
from support.recording import Recording
from support.tools import build, run

ROUNDS = int(os.environ.get("DTPROF_DAMAGE_ROUNDS", 60))
IS_SANITIZED = b"__asan_init" in EXTENSION.read_bytes()
LIMIT = [] if IS_SANITIZED else ["prlimit", f"--as={2 << 30}"]


def damaged(contents, generator, regions):
    """Only bytes in `regions`, which are (start, size), are changed."""
    if generator.random() < 0.15:
        return contents[:generator.randrange(len(contents))]
    copy = bytearray(contents)
    for _ in range(generator.choice([1, 1, 3, 20])):
        start, size = generator.choice(regions)
        patch = generator.choice(
            [generator.randbytes(1),
             generator.randbytes(1),
             generator.randbytes(4), b"\xff" * 8,
             bytes(8)])
        at = max(0, min(start + generator.randrange(size), len(copy) - len(patch)))
        copy[at:at + len(patch)] = patch
    return copy


def check(path, *options):
    tables = [
        name for name in re.findall(r"^## (\w+)", (ROOT / "docs/tables.md").read_text(), re.M) if "report_" not in name
    ]
    arguments = ", ".join(f"'{argument}'" for argument in (path, *options))
    query = f"SELECT dtprof_open({arguments}), dtprof_open({arguments}, 'name=baseline');" + "".join(
        f"SELECT * FROM {table} LIMIT 300;" for table in tables)
    result = subprocess.run([*LIMIT, BUILD / "tests/hosts/host", "time", EXTENSION, "", query], capture_output=True,
                            text=True, errors="replace", timeout=30 if IS_SANITIZED else 5)
    is_clear = result.returncode == 1 and re.fullmatch(f"the first query: .*{re.escape(path.name)}: .*\n",
                                                       result.stderr)
    assert (result.returncode == 0 and not result.stderr) or is_clear, result.stderr


def damage_recordings(tmp_path, paths, *options):
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        contents = generator.choice(paths).read_bytes()
        regions = [(0, 600), (0, 8000), (0, len(contents)), (len(contents) - 4000, 4000)]
        (tmp_path / "damaged.data").write_bytes(damaged(contents, generator, regions))
        check(tmp_path / "damaged.data", f"partial={seed % 2}", *options)


def damage_binaries(tmp_path, recording, folder):
    originals = sorted(path for path in folder.rglob("*")
                       if path.is_file() and path.read_bytes().startswith(b"\x7fELF"))
    (tmp_path / "damaged").mkdir()
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        original = generator.choice(originals + [path for path in originals if path.name == "workload"] * 3)
        with open(original, "rb") as stream:
            elf = ELFFile(stream)
            regions = [(0, 600), (elf["e_shoff"], elf["e_shnum"] * elf["e_shentsize"])] * 4 + [
                (section["sh_offset"], section["sh_size"]) for section in elf.iter_sections()
                for _ in range(3 if "debug" in section.name else 1) if section["sh_size"]]
        copy = tmp_path / "damaged" / original.name
        copy.write_bytes(damaged(original.read_bytes(), generator, regions))
        check(recording, f"binaries={copy.parent}")
        copy.unlink()


def test_own_recordings(tmp_path):
    damage_recordings(tmp_path, [DEMO / "perf.data", write_mixed(tmp_path / "mixed.data", 50)], f"binaries={DEMO}")


def test_own_binary(tmp_path):
    damage_binaries(tmp_path, write_mixed(tmp_path / "mixed.data", 200), DEMO)


@pytest.mark.parametrize("packs", [False, True])
def test_own_split_units(tmp_path, packs):
    source = "struct s { long a, b; }; int main(int n, struct s *p) { return p->b; }"
    program = build(tmp_path / "made" / "prog", source, "-gsplit-dwarf", "-gdwarf-4", "-w")
    recording = Recording()
    event = recording.event()
    thread = recording.process("prog")
    thread.sample(event, thread.load(program)["main"])
    (split,) = program.parent.glob("*.dwo")
    (tmp_path / "kept").mkdir()
    if packs:
        run("dwp", "-o", tmp_path / "kept/prog.dwp", split)
    split.rename(tmp_path / ("gone" if packs else f"kept/{split.name}"))
    damage_binaries(tmp_path, recording.write(tmp_path / "perf.data"), tmp_path / "kept")


@pytest.mark.parametrize("folder", ["public", "ppc64le", "s390x"])
def test_corpus_recordings(tmp_path, corpus, folder):
    paths = sorted(path for path in (corpus / folder).rglob("*")
                   if path.is_file() and path.read_bytes()[:8] in (b"PERFILE2", b"2ELIFREP"))
    damage_recordings(tmp_path, paths, f"binaries={corpus / folder}")


@pytest.mark.parametrize("folder", ["ppc64le", "s390x"])
def test_corpus_binaries(tmp_path, corpus, folder):
    damage_binaries(tmp_path, corpus / folder / "cpu-clock-g.data", corpus / folder / "symfs")


def test_a_function_past_the_size_limit_is_refused(tmp_path):
    program = build(tmp_path / "huge", """struct pair { long a, b; };
        long huge(struct pair *p) { asm volatile(".fill 1100000, 1, 0x90" ::: "memory"); return p->b; }
        int main(void) {}""", compiler="x86_64-linux-gnu-gcc")
    end = Elf(program).address("huge") + Elf(program).size("huge")
    query = f"SELECT dtprof_error(type_reason) FROM instructions('{program}') WHERE address = {end - 5}"
    result = subprocess.run([*LIMIT, BUILD / "tests/hosts/host", "time", EXTENSION, "", query], capture_output=True,
                            text=True, timeout=30)
    assert result.stderr == "the first query: function not analysed\n"
