"""The `dtprof` command as scripts use it, and installing it."""
import csv
import io
import json
import shlex
import subprocess

import pytest

import test_diffs
from support.command import COMMAND, ON_DEMO, dtprof, on_terminal
from support.database import BUILD, DEMO, ROOT, open_recording, rows
from support.mixed import write_mixed
from support.recording import BASIC, Field, Recording
from support.tools import build, needs_perf_record, run

HOSTILE = ["=1+1", "+a", "-[NSObject init]", "@sum", 'say "a", then \\b', "wide 日本語", "x" * 9000]


def write_named(folder, names):
    """A sample in a JIT function of each name."""
    recording = Recording()
    event, thread = recording.event(), recording.process("jit", 1)
    thread.mmap(0x1000, 0x1000, "//anon")
    for index in range(len(names)):
        thread.sample(event, 0x1000 + 16 * index)
    (folder / "perf-1.map").write_text("".join(f"{0x1000 + 16 * i:x} 10 {name}\n" for i, name in enumerate(names)))
    return ["-i", recording.write(folder / "perf.data"), "--binaries", folder]


def test_formats(tmp_path):
    assert dtprof(*ON_DEMO, "-n", "1",
                  "types").stdout.splitlines()[1].split()[2:] == ["633", "633", "633", "struct", "packet"]
    assert json.loads(dtprof(*ON_DEMO, "--json", "type-tree").stdout)[0]["name"] == "struct packet"
    assert dtprof(*ON_DEMO, "--csv", "SELECT count(*) AS n FROM samples").stdout.split() == ["n", "2867"]
    assert dtprof(*ON_DEMO, input="SELECT count(*) FROM samples;").stdout.split()[-1] == "2867"
    assert dtprof(*ON_DEMO, "--json", input="SELECT count(*) AS n FROM samples;").stdout == '[{"n":2867}]\n'
    assert "ttl" in dtprof("-i", DEMO / "workload", "layout", "packet").stdout
    assert dtprof("-i", "-", "events", stdin=open(DEMO / "perf.data")).stdout.count("page-faults") == 3
    assert "struct packet" in dtprof(*ON_DEMO, "heatmap").stdout
    assert "type_tree" in dtprof("list").stdout
    assert "exact_samples" in dtprof("help", "fields").stdout
    odd = write_mixed(tmp_path / "it's \"odd\".data", 10)
    (tmp_path / "|it's \"my\".sql").write_text("\ufeff-- mine\r\nSELECT 1;\r\nSELECT count(*) FROM samples;\r\n")
    assert dtprof("-i", odd, "|it's \"my\".sql", cwd=tmp_path).stdout.split()[-1] == "10"
    assert dtprof("-i", odd, "-- a = b\nSELECT count(*) FROM samples").stdout.split()[-1] == "10"
    assert "red grew" in dtprof("-i", odd, "--baseline", odd, "flame").stdout


def test_text_has_every_row_and_column(db, tmp_path):
    """More rows than are aligned at once."""
    path = write_mixed(tmp_path / "perf.data", 12_000)
    open_recording(db, path)
    lines = dtprof("samples").stdout.splitlines()
    assert lines[0].split() == rows(db, "SELECT name FROM dtprof_columns WHERE table_name = 'samples'")
    expected = rows(db, "SELECT id, ip FROM samples")
    assert len(lines) == 1 + len(expected)
    for line, (number, ip) in zip(lines[1:], expected):
        assert line.split()[0] == str(number) and hex(ip % 2**64) in line.split()


@pytest.mark.parametrize("condition", ["1", "symbol REGEXP '.'"], ids=["in the command", "in the shell"])
def test_names_stay_text(tmp_path, condition):
    query = f"SELECT symbol, -1 AS number, NULL AS nothing_, 0.5 AS number2 FROM samples WHERE {condition}"
    arguments = [*write_named(tmp_path, HOSTILE), query]
    assert json.loads(dtprof(*arguments, "--json").stdout) == [
        {"symbol": name, "number": -1, "nothing_": None, "number2": 0.5} for name in HOSTILE]
    assert list(csv.reader(io.StringIO(dtprof(*arguments, "--csv").stdout)))[1:] == [
        ["'" + name if name[0] in "=+-@" else name, "-1", "", "0.5"] for name in HOSTILE]
    lines = dtprof(*arguments).stdout.splitlines()[2:]
    assert len(lines) == len(HOSTILE) and all(line.startswith(name) for line, name in zip(lines, HOSTILE))
    assert len(lines[0]) < 200


@pytest.mark.parametrize("what, expected", [
    ("switches", []),
    ("SELECT 1 FROM generate_series(1, 0)", []),
    ("CREATE TABLE t(a); SELECT 1 AS a; SELECT 2 AS b", [{"a": 1}, {"b": 2}]),
    ("SELECT x'00ff' AS a, 9e999 AS b, 'a' || char(10, 27) || cast(x'ff' AS TEXT) AS c",
     [{"a": "00ff", "b": float("inf"), "c": "a\n\\x1b\\xff"}]),
])
def test_json_is_always_json(what, expected):
    assert json.loads(dtprof(*ON_DEMO, "--json", what).stdout) == expected


def test_a_file_may_use_the_shell(tmp_path):
    (tmp_path / "mine.csv").write_text("name\nload_ttl\n")
    (tmp_path / "q.sql").write_text(".import --csv mine.csv mine\n"
                                    "SELECT count(*) AS n FROM samples JOIN mine ON name = symbol;\n")
    expected = [line.split("\t") for line in (DEMO / "expected.tsv").read_text().splitlines()]
    count = next(row[expected[0].index("count")] for row in expected if "load_ttl" in row)
    assert dtprof(*ON_DEMO, "--csv", "q.sql", cwd=tmp_path).stdout.split() == ["n", count]
    dtprof(*ON_DEMO, "SELECT writefile('out', 'written')", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "written"


@pytest.mark.parametrize("arguments, status, message", [
    (["--colour"], 2, "unknown option"),
    (["-i"], 2, "needs a value"),
    (["nonesuch"], 2, "no report or table"),
    (["feilds"], 2, "did you mean fields"),
    (["-n", "x", "types"], 2, "needs a number"),
    (["absent.sql"], 2, "cannot read"),
    (["record"], 2, "record -- COMMAND"),
    (["-n1", "record"], 2, "before its options"),
    (["diff"], 2, "OLD NEW"),
    (["types", "--fail-above", "5"], 2, "goes with diff"),
    ([*ON_DEMO, *ON_DEMO, "types"], 2, "several runs"),
    ([*ON_DEMO, "--json", "flame"], 2, "format of its own"),
    ([*ON_DEMO, "header", "x"], 2, "no subject"),
    ([*ON_DEMO, "report", "-s", "symbl"], 2, "did you mean symbol"),
    (["types"], 1, "perf.data: cannot open"),
    (["SELECT nonesuch"], 1, "no such column"),
    (["SELECT nonesuch FROM generate_series"], 1, "no such column"),
    (["-o", "a=b", "types"], 1, "unknown option"),
    ([*ON_DEMO, "flame"], 1, "no call stacks"),
    ([*ON_DEMO, "annotate", "load_tll"], 1, "did you mean load_ttl"),
    ([*ON_DEMO, "layout", "Packte"], 1, "did you mean struct packet"),
])
def test_exit_status(tmp_path, arguments, status, message):
    result = dtprof(*arguments, cwd=tmp_path)
    assert result.returncode == status and message in result.stderr


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([COMMAND, *ON_DEMO, "samples"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_problems_go_to_a_stderr_that_is_no_terminal():
    result = dtprof("-i", DEMO / "perf.data", "--csv", "symbols")
    assert "dtprof: missing binary: " in result.stderr and "missing binary" not in result.stdout


@pytest.mark.parametrize("subject, expected", [
    ("find", ["find"]),
    ("push", ["a::Stack<int>::push", "b::Stack<long>::push.cold", "<c::Queue<T> as c::Put>::push"]),
    ("Stack::push", ["a::Stack<int>::push", "b::Stack<long>::push.cold"]),
    ("Stack<...>::push", ["a::Stack<int>::push", "b::Stack<long>::push.cold"]),
    ("Stack<int>::push", ["a::Stack<int>::push"]),
    ("Queue::push", ["<c::Queue<T> as c::Put>::push"]),
    ("*ush_*", ["push_back"]),
])
def test_a_subject_needs_no_namespace(tmp_path, subject, expected):
    names = ["find", "a::find", "a::Stack<int>::push", "b::Stack<long>::push.cold", "<c::Queue<T> as c::Put>::push",
             "push_back", "repush"]
    found = json.loads(dtprof(*write_named(tmp_path, names), "--json", "symbols", subject).stdout)
    assert {row["symbol"] for row in found} == set(expected)


def test_flags_and_sort_keys_are_where_and_group_by(db, tmp_path):
    open_recording(db, write_mixed(tmp_path / "perf.data", 300))
    for keys, columns in [("comm,sym", "comm, symbol"), ("cpu,typeoff", "cpu, type, type_offset, field")]:
        found = json.loads(dtprof("report", "-s", keys, "--json", "-C", "1-2", "--pid=1,3", "-e", "cycles").stdout)
        assert {tuple(row.values())[2:] for row in found} == set(rows(
            db, f"""SELECT count(*), sum(period), {columns} FROM samples
                    WHERE cpu IN (1, 2) AND pid <> 2 AND event = 'cycles' GROUP BY {columns}"""))


def test_fail_above_is_an_exit_status(db, tmp_path):
    program = build(tmp_path / "program", test_diffs.SOURCE)

    def runs(flag, counts):
        return [word for number in range(5) for word in (flag, test_diffs.record(
            f"{flag}-{counts['f0']}-{number}.data".lstrip("-"), program, counts | {"f2": 1000 + number}))]

    same, slower = {"f0": 4000, "f1": 5000}, {"f0": 5000, "f1": 5000}
    baseline = runs("--baseline", same)
    assert dtprof(*baseline, *runs("-i", same), "diff", "--fail-above", "5").returncode == 0
    assert dtprof(*baseline, *runs("-i", slower), "diff", "--fail-above=11%").returncode == 0
    result = dtprof(*baseline, *runs("-i", slower), "--json", "diff", "--fail-above", "5")
    assert result.returncode == 3 and "f0 is slower by 10.0%" in result.stderr and "f1" not in result.stderr
    assert json.loads(result.stdout)[0]["change"] == 1000
    assert json.loads(dtprof("--json", "diff", "baseline-4000-0.data", "i-5000-0.data").stdout)[0]["change"] == 1000
    shown = on_terminal(*baseline, *runs("-i", slower), "diff", "--fail-above", "5", height=3, PAGER="true")
    assert "f0 is slower" in shown[-1] and len(shown) > 5
    assert ["worse", "f0"] == on_terminal(*baseline, *runs("-i", slower), "diff")[3].split()[3::2]


@pytest.mark.parametrize("what", ["flame", "folded"])
def test_stacks_are_compared_only_with_a_mode_in_common(tmp_path, what):
    def write(name, **attributes):
        recording = Recording()
        event = recording.event(name, BASIC | Field.CALLCHAIN, **attributes)
        recording.process("program").sample(event, 0x1000, callchain=[0x1000])
        return recording.write(tmp_path / f"{name}.data")

    user, precise = write("cycles:u", flags=["exclude_kernel"]), write("cycles:ppu", flags=["exclude_kernel"])
    assert dtprof("-i", user, "--baseline", precise, what).returncode == 0
    result = dtprof("-i", user, "--baseline", write("cycles:k", flags=["exclude_user"]), what)
    assert result.returncode == 1 and "the same -e" in result.stderr


def test_save(tmp_path):
    assert dtprof(*ON_DEMO, "save", "kept.db", cwd=tmp_path).returncode == 0
    for arguments in (["summary"], ["fields"], ["annotate", "load_ttl"], ["layout", "packet"]):
        assert on_terminal("-i", tmp_path / "kept.db", *arguments)[-8:] == on_terminal(*ON_DEMO, *arguments)[-8:]
    assert "not saved" in dtprof("-i", tmp_path / "kept.db", "samples").stderr
    dtprof(*ON_DEMO, "save", "kept.db", "--samples", cwd=tmp_path)
    assert dtprof("-i", tmp_path / "kept.db", "samples").stdout.count("\n") == 1 + 2867


def test_record_prints_what_it_runs(tmp_path):
    perf = tmp_path / "perf"
    perf.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit 7\n')
    perf.chmod(0o755)
    needs_perf_record()
    result = dtprof("record", "-F", "50", "--", "sh", "-c", "echo it's -e", env={"PERF": perf})
    given = result.stdout.splitlines()
    assert result.returncode == 7 and shlex.split(result.stderr) == [str(perf), *given]
    assert given[-4:] == ["--", "sh", "-c", "echo it's -e"] and given.count("-F") == 1
    assert {"-e", "--call-graph", "--buildid-all"} <= set(given)


def test_a_recording_is_read_after_a_rebuild(db, tmp_path):
    needs_perf_record()
    source = "volatile long sink; __attribute__((noinline)) void %s(void) { while (++sink < 1e8); }\n" \
             "int main(void) { %s(); return 0; }"
    program = build(tmp_path / "program", source % ("before", "before"))
    assert dtprof("record", "-q", "--", program).returncode == 0
    build(program, source % ("after", "after"))
    assert json.loads(dtprof("--json", "summary").stdout)[0]["name"] == "before"
    assert json.loads(dtprof("--json", "callers", "before").stdout)[0]["caller"] == "main"


@pytest.mark.parametrize("line, expected", [("fie", ["fields"]), ("summ", ["summary"]), ("--kall", ["--kallsyms"]),
                                            ("--binaries . annotate load_tt", ["load_ttl"]),
                                            ("--binaries . layout pack", ["packet"])])
def test_completion(line, expected):
    words = [str(COMMAND), *line.split()]
    script = f"""source {ROOT}/ext/command/completion.sh
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _dtprof {shlex.join([words[0], words[-1], words[-2]])}; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", script, cwd=DEMO).split() == expected


@pytest.mark.parametrize("settings", [["PREFIX={}"], ["DESTDIR={}", "PREFIX=/usr"]])
def test_install_and_uninstall(tmp_path, settings):
    make = ["env", "-u", "MAKEFLAGS", "make", "-s", "-C", ROOT, f"BUILD={BUILD}",
            *(setting.format(tmp_path) for setting in settings)]
    run(*make, "install")
    (command,) = tmp_path.rglob("bin/dtprof")
    demo = command.parent.parent / "share/doc/dtprof/examples/demo"
    assert "struct packet" in run(command, "--binaries", ".", "types", cwd=demo)
    run(*make, "uninstall")
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink() or path.is_file()]
