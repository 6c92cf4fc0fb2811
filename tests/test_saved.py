"""Saved profiles give what their recordings give, through dtprof and through plain SQLite."""
import csv
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support import runs
from support.coresight import Options
from support.database import DEMO, EXTENSION, connect, one, open_recording, rows
from support.events import CONTEXT_USER
from support.mixed import write_mixed
from support.recording import Field, Recording
from support.saved import assert_same_as_live, outcome, save
from support.small_traces import etm_recording, pt_recording, spe_recording
from support.tools import run

NOT_SAVED = "was not saved in this file"


@pytest.fixture
def mixed(db, tmp_path):
    open_recording(db, write_mixed(tmp_path / "mixed.data", 900))
    return db


@pytest.fixture
def demo(db, tmp_path):
    shutil.copytree(DEMO, tmp_path / "demo")
    open_recording(db, "demo/perf.data", binaries="demo")
    return db


def test_every_table_and_report_is_the_same(mixed):
    assert re.fullmatch(r"saved.db: (\d+) bytes, saved from mixed.data with samples",
                        save(mixed, "saved.db", "samples=1"))[1] == str(os.path.getsize("saved.db"))
    assert one(mixed, "SELECT rows FROM saved_contents('saved.db') WHERE name = 'samples'") == 900
    assert_same_as_live(mixed, "saved.db")


def empty_recording():
    recording = Recording("x86_64")
    recording.event("cycles")
    recording.process("idle", 1)
    return recording


@pytest.mark.parametrize("make", [etm_recording, pt_recording, spe_recording, empty_recording])
def test_traces_and_an_empty_recording_are_the_same(db, tmp_path, make):
    open_recording(db, make().write(tmp_path / "perf.data"))
    save(db, "saved.db", "samples=1")
    assert_same_as_live(db, "saved.db")


def test_the_trace_of_a_real_program_is_the_same(db, tmp_path):
    runs.traced_run(tmp_path, 200).write_etm(tmp_path / "perf.data", Options(), quantum=500_000)
    open_recording(db, "perf.data")
    save(db, "saved.db")
    assert one(db, "SELECT count(*) FROM report_loops('saved.db')") > 0
    assert_same_as_live(db, "saved.db")


@pytest.mark.parametrize("name", ["ppc64le/page-faults", "ppc64le/cpu-clock-g", "ppc64le/kernel", "s390x/cpu-clock-g"])
def test_recordings_with_binaries_are_the_same(db, corpus, name):
    folder = (corpus / name).parent
    open_recording(db, corpus / f"{name}.data", symfs=folder / "symfs", kallsyms=folder / "kallsyms")
    save(db, "saved.db")
    assert_same_as_live(db, "saved.db")


def test_public_and_kernel_recordings_are_the_same(db, corpus):
    with open(corpus / "public" / "EXPECTED.tsv") as table:
        paths = [corpus / "public" / row["file"] for row in csv.DictReader(table, delimiter="\t")
                 if row["kind"] != "expected"]
    for path in paths + sorted(corpus.glob("x86_64-kernel/*.data")):
        open_recording(db, path)
        save(db, "saved.db")
        assert_same_as_live(db, "saved.db")


def test_it_needs_neither_the_recording_nor_the_binaries(demo):
    reports = rows(demo, "SELECT name FROM dtprof_tables WHERE kind = 'report'")
    live = {name: outcome(demo, f"SELECT * FROM {name}") for name in reports}
    save(demo, "saved.db")
    shutil.rmtree("demo")
    assert open_recording(demo, "saved.db").startswith("saved.db: saved profile of perf.data: ppc64le")
    assert {name: outcome(demo, f"SELECT * FROM {name}") for name in reports} == live
    assert len(live["report_layout"]) > 10 and len(live["report_annotate"]) > 100


def test_either_side_of_a_diff_may_be_saved(mixed, tmp_path):
    open_recording(mixed, write_mixed(tmp_path / "other.data", 500, seed=2), name="baseline")
    diffs = rows(mixed, "SELECT name FROM dtprof_tables WHERE name GLOB 'report*_diff'")
    live = [outcome(mixed, f"SELECT * FROM {name}") for name in diffs]
    assert len(rows(mixed, "SELECT * FROM report_diff")) > 10
    save(mixed, "current.db")
    save(mixed, "baseline.db", "recording=baseline")
    open_recording(mixed, "baseline.db", name="baseline")
    assert [outcome(mixed, f"SELECT * FROM {name}") for name in diffs] == live
    open_recording(mixed, "current.db")
    assert [outcome(mixed, f"SELECT * FROM {name}") for name in diffs] == live
    open_recording(mixed, "current.db", name="baseline")
    assert rows(mixed, "SELECT DISTINCT change FROM report_diff") == [0]


@pytest.mark.parametrize("query", [
    "SELECT symbol, count(*), sum(period) FROM samples WHERE comm IN ('first', '007') AND time > 9 GROUP BY 1",
    "SELECT id FROM samples WHERE cpu = 1 OR symbol GLOB 'load*' AND tid = 2 ORDER BY id",
    "SELECT f.symbol, sum(s.period) FROM stack_counts s CROSS JOIN frames f USING (stack_id) GROUP BY 1",
    "SELECT mnemonic, count(*) FROM samples CROSS JOIN instructions USING (binary_id, address) GROUP BY 1",
    "SELECT function, count(*) FROM frames f CROSS JOIN inlines i ON i.binary_id = f.binary_id "
    "AND i.address = f.call_address GROUP BY 1",
    "SELECT d.field, m.field FROM data_types d LEFT JOIN type_members m USING (type_id) ORDER BY 1, 2",
    "SELECT d.field, m.field FROM data_types d JOIN type_members m USING (type) ORDER BY 1, 2",
    "SELECT address, m.field FROM instructions JOIN type_members m USING (member_id) ORDER BY 1, 2",
    "SELECT * FROM type_members WHERE type IN (SELECT type FROM data_types) ORDER BY member_id",
    "SELECT * FROM report_annotate WHERE symbol = (SELECT max(symbol) FROM report_symbols)"])
def test_queries_give_the_same(mixed, query):
    live = rows(mixed, query)
    save(mixed, "saved.db", "samples=1")
    open_recording(mixed, "saved.db")
    assert live and rows(mixed, query) == live


def test_what_was_left_out_says_so(demo):
    cold = one(demo, "SELECT min(type) FROM type_members WHERE type NOT IN "
                     "(SELECT type FROM instructions WHERE type IS NOT NULL) AND type GLOB '*_IO_*'")
    save(demo, "saved.db")
    save(demo, "more.db", "table=type_members", "table=symbols")
    assert_same_as_live(demo, "more.db")
    open_recording(demo, "saved.db")
    for query, remedy in [("count(*) FROM samples", "samples=1"), ("* FROM branches", "samples=1"),
                          ("* FROM symbols", "table=symbols"), ("count(*) FROM type_members", "table=type_members"),
                          (f"* FROM type_members WHERE type = '{cold}'", "table=type_members"),
                          (f"* FROM type_members WHERE type IN ('struct node', '{cold}')", "table=type_members"),
                          ("* FROM type_members WHERE type_id > 0", "table=type_members"),
                          ("symbol_at(4096)", "the recording itself")]:
        assert re.search(f"saved.db: .*{NOT_SAVED}; .*{remedy}", outcome(demo, f"SELECT {query}")), query
    assert rows(demo, "SELECT field FROM type_members WHERE type = 'struct node'")
    assert rows(demo, "SELECT field FROM type_members('more.db') WHERE type = ?", cold)


def test_plain_sqlite_reads_the_counts_of_a_large_profile_and_its_hottest_details(db, tmp_path):
    recording = Recording("x86_64")
    event, thread = recording.event("cycles", Field.IP | Field.TID | Field.CALLCHAIN), recording.process("busy", 1)
    names = [f"{number:x}_{'f' * 150}" for number in range(19000)]
    (tmp_path / "perf-1.map").write_text("".join(f"{0x10000 + 16 * n:x} 10 {name}\n" for n, name in enumerate(names)))
    thread.mmap(0x10000, 0x100000, "//anon")
    for number in [*range(len(names)), 12345, 12345]:
        ip = 0x10000 + 16 * number
        thread.sample(event, ip, callchain=[CONTEXT_USER, ip, 0x10008 + number % 5 * 16])
    open_recording(db, recording.write(tmp_path / "perf.data"), binaries=tmp_path)
    assert "show only their hottest rows" in save(db, "saved.db")
    assert one(db, "SELECT count(*) FROM frames('saved.db')") == 2 * len(names)
    with closing(sqlite3.connect("saved.db")) as plain:
        assert one(plain, "PRAGMA integrity_check") == "ok"
        assert rows(plain, "SELECT symbol, samples FROM report_symbols")[0] == (names[12345], 3)
        for table in ("sample_counts", "place_counts", "symbol_counts", "stack_counts", "report_lines"):
            assert one(plain, f"SELECT count(*), sum(samples) FROM {table}") == (len(names), len(names) + 2)
        assert one(plain, "SELECT folded FROM stack_counts WHERE samples = 3") == f"{names[0]};{names[12345]}"
        frames = rows(plain, "SELECT symbol FROM frames")
        assert names[12345] in frames and len(frames) < 1000
        assert one(plain, "SELECT rows, plain_rows FROM saved_contents WHERE name = 'frames'") == (38000, len(frames))
        assert "samples has no rows here; save the recording with samples=1" in outcome(plain, "SELECT ip FROM samples")


def test_filters_are_kept_and_cannot_be_changed(mixed):
    open_recording(mixed, "mixed.data", comm="first", skid=0)
    live = rows(mixed, "SELECT * FROM report_symbols")
    save(mixed, "saved.db")
    for options in ({}, {"comm": "first"}, {"skid": 0, "binaries": ".", "threads": 1}):
        assert open_recording(mixed, "saved.db", **options).endswith("saved with comm=first skid=0")
        assert rows(mixed, "SELECT * FROM report_symbols") == live


def test_each_option_is_refused_unless_it_cannot_change_rows(mixed):
    harmless = {"symfs", "vmlinux", "kallsyms", "guest_kallsyms", "buildid_dir", "binaries", "debuginfod", "partial",
                "name", "run", "keep_going", "threads"}
    values = {"skid": 0, "inline": 0, "time": "1,2", "cacheline_size": 16}
    keys = outcome(mixed, "SELECT dtprof_defaults('what=1')").partition("one of ")[2].split(", ")
    save(mixed, "saved.db")
    assert len(keys) > 20
    for key in set(keys) - harmless:
        setting = f"{key}={values.get(key, 7)}"
        assert f"{setting} cannot be applied" in outcome(mixed, "SELECT dtprof_open('saved.db', ?)", setting)


def test_warnings_are_given_again(db, tmp_path):
    save(db, "saved.db", f"recording={write_mixed(tmp_path / 'perf.data', 100)}")
    result = subprocess.run(["sqlite3", ":memory:", ".log stdout", f".load {EXTENSION}",
                             "SELECT count(*) FROM report_symbols('saved.db')"], capture_output=True, text=True)
    assert result.stdout.count("dtprof: missing binary: /lib/missing.so") == 1


def test_only_a_saved_profile_or_an_empty_file_is_replaced(demo, tmp_path):
    os.link("demo/perf.data", "hard")
    os.symlink("demo/workload", "soft")
    os.symlink("nowhere", "dangling")
    os.mkfifo("pipe")
    with closing(sqlite3.connect("own.db")) as own:
        own.execute("CREATE TABLE notes(text)")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for path in ("demo/perf.data", "demo/workload", "hard", "soft", "own.db", "demo", "pipe"):
        assert "is not a saved profile" in outcome(demo, "SELECT dtprof_save(?)", path), path
    for path in ("dangling", "absent/saved.db", "hard/saved.db"):
        assert f"{path}: cannot write" in outcome(demo, "SELECT dtprof_save(?)", path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before

    (tmp_path / "empty").touch(0o640)
    os.symlink("empty", "link")
    save(demo, "link")
    assert NOT_SAVED in outcome(demo, "SELECT count(*) FROM samples('empty')")
    save(demo, "link", "samples=1")
    assert one(demo, "SELECT count(*) FROM samples('empty')") == one(demo, "SELECT count(*) FROM samples")
    assert os.path.islink("link") and os.stat("empty").st_mode & 0o777 == 0o640
    assert "a saved profile already" in outcome(demo, "SELECT dtprof_save('empty', 'recording=empty')")
    assert not list(tmp_path.glob(".dtprof*"))


@pytest.mark.parametrize("mode, mask, expected", [(0o640, 0o022, 0o600), (0o644, 0o022, 0o644), (0o644, 0o077, 0o600)])
def test_it_is_as_private_as_the_recording(mixed, mode, mask, expected):
    os.chmod("mixed.data", mode)
    earlier = os.umask(mask)
    try:
        save(mixed, "saved.db")
    finally:
        os.umask(earlier)
    assert os.stat("saved.db").st_mode & 0o777 == expected


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_that_is_cut_short_leaves_the_old_file_or_none(mixed, tmp_path, is_killed):
    """Past its limit on the size of files, a process is killed, or its writes fail as on a full disk."""
    save(mixed, "old.db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def limit_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    for name, size in [("old.db", 2000), ("old.db", os.path.getsize("old.db") - 3000), ("new.db", 100_000)]:
        result = subprocess.run(["sqlite3", ":memory:", f".load {EXTENSION}",
                                 f"SELECT dtprof_save('{name}', 'recording=mixed.data')"],
                                preexec_fn=limit_files, capture_output=True, text=True)
        assert result.returncode == -signal.SIGXFSZ if is_killed else f"{name}: cannot write" in result.stderr
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_system_with_no_nameless_files(mixed, tmp_path):
    source = tmp_path / "like_nfs.c"
    source.write_text("""#define _GNU_SOURCE
        #include <errno.h>
        #include <fcntl.h>
        int open(const char *path, int flags, ...) __attribute__((alias("refuse")));
        int refuse(const char *path, int flags, int mode) {
            errno = EOPNOTSUPP;
            return (flags & O_TMPFILE) == O_TMPFILE ? -1 : openat(AT_FDCWD, path, flags, mode);
        }""")
    run("gcc", "-w", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", source, "-o", tmp_path / "like_nfs.so")
    os.mkdir("share")
    saving = ["sqlite3", ":memory:", f".load {EXTENSION}",
              "SELECT dtprof_save('share/saved.db', 'recording=mixed.data')"]
    assert subprocess.run(["env", "LD_PRELOAD=./like_nfs.so", "TMPDIR=absent", *saving]).returncode
    run("env", "LD_PRELOAD=./like_nfs.so", "TMPDIR=share", *saving, saving[-1])
    assert os.listdir("share") == ["saved.db"]
    assert_same_as_live(mixed, "share/saved.db")


def test_an_interrupted_save_leaves_nothing(mixed):
    for steps in (1, 30, 1000):
        calls = iter(range(steps))
        mixed.set_progress_handler(lambda: next(calls, None) is None, 50)
        assert outcome(mixed, "SELECT dtprof_save('saved.db')") == "interrupted"
        assert os.listdir() == ["mixed.data"]
    mixed.set_progress_handler(None, 0)
    save(mixed, "saved.db")
    assert_same_as_live(mixed, "saved.db")


def test_a_damaged_recording_is_not_saved(mixed):
    os.truncate("mixed.data", 5000)
    for keep_going in (0, 1):
        mixed.execute("SELECT dtprof_defaults(?)", [f"keep_going={keep_going}"])
        assert "mixed.data" in outcome(mixed, "SELECT dtprof_save('saved.db', 'recording=./mixed.data')")
        assert os.listdir() == ["mixed.data"]


def test_the_host_has_its_say(mixed):
    mixed.execute("CREATE TABLE symbol_counts(hides)")
    mixed.execute("CREATE VIEW saver AS SELECT dtprof_save('saved.db')")
    assert "unsafe use" in outcome(mixed, "SELECT * FROM saver")
    for refused in ("sample_counts", "round"):
        mixed.set_authorizer(lambda _, *names: sqlite3.SQLITE_DENY if refused in names else sqlite3.SQLITE_OK)
        assert re.search("prohibited|not authorized", outcome(mixed, "SELECT dtprof_save('saved.db')"))
        assert not os.path.exists("saved.db")

    # A host that allows no writing to its own databases.
    writes = {sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_INSERT, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_TRANSACTION}
    mixed.execute("PRAGMA query_only = 1")
    mixed.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action in writes else sqlite3.SQLITE_OK)
    save(mixed, "saved.db")
    open_recording(mixed, "saved.db", name="kept")
    mixed.execute("SELECT dtprof_lock()")
    assert one(mixed, "SELECT sum(samples) FROM dtprof_symbol_counts('kept')") == 900
    assert "dtprof_lock()" in outcome(mixed, "SELECT dtprof_save('other.db')")


def test_the_encoding_of_the_hosts_database_does_not_matter(mixed):
    with closing(connect()) as wide:
        wide.execute("PRAGMA encoding = 'UTF-16be'")
        save(wide, "saved.db", "recording=mixed.data")
    assert_same_as_live(mixed, "saved.db")


@pytest.mark.parametrize("arguments, message", [
    ("", "needs the path"), ("NULL", "needs the path"), ("'a', 'samples=yes'", "bad option 'samples=yes'"),
    ("'a', NULL", "bad option 'NULL'"), ("'a', 'table=nothing'", "bad option table=nothing"),
    ("'a', 'recording=absent'", "absent: cannot open")])
def test_bad_arguments(mixed, arguments, message):
    assert message in outcome(mixed, f"SELECT dtprof_save({arguments})")


@pytest.mark.parametrize("option", ["skid", "inline"])
def test_what_was_saved_switched_off_cannot_be_switched_on(db, option):
    open_recording(db, DEMO / "perf.data", **{option: 0})
    db.execute("SELECT dtprof_save('off.db')")
    assert f"{option}=0" in open_recording(db, "off.db")
    with pytest.raises(sqlite3.OperationalError, match=f"{option}=1 cannot be applied"):
        open_recording(db, "off.db", **{option: 1})
