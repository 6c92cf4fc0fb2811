"""Counting steps quickly through a thread's like samples, and must still notice each thing that changes among them."""
import random
import sqlite3
from collections import Counter

import pytest

from support.database import open_recording, rows
from support.events import BASIC, CONTEXT_USER, Field
from support.recording import Recording

PLAIN = Field.IP | Field.TID | Field.TIME
CODE = 0x400000
RENAMED, REMAPPED, EXECUTED = (2_000_000_000 + step for step in (1003, 2005, 3007))


def truth_at(time):
    comm = "third" if time >= EXECUTED else "second" if time >= RENAMED else "first"
    return comm, "c.so" if time >= EXECUTED else "b.so" if time >= REMAPPED else "a.so"


@pytest.mark.parametrize("fields", [BASIC, BASIC | Field.CALLCHAIN, PLAIN | Field.ID, PLAIN | Field.ID | Field.ADDR])
def test_what_changes_within_a_run_is_counted_apart(db, tmp_path, fields):
    """The changes were written by another CPU, so no record of theirs lies between the samples."""
    recording, choose = Recording(), random.Random(1)
    events = [recording.event(name, fields, period=7) for name in ("cycles", "instructions")]
    main, other = recording.process("first"), recording.process("other", 200)
    main.mmap(CODE, 0x1000, "/a.so")
    other.mmap(CODE, 0x1000, "/other.so")
    main.comm("second", time=RENAMED)
    main.mmap(CODE, 0x1000, "/b.so", time=REMAPPED)
    main.exec("third", time=EXECUTED)
    main.mmap(CODE, 0x1000, "/c.so", time=EXECUTED)
    expected = Counter()
    for index in range(4000):
        # Time also runs backwards, as it does where one CPU's buffer follows another's.
        time = 2_000_000_000 + (index + 1500) % 4000
        event, thread = events[index % 97 > 80], other if index % 61 > 55 else main
        exact, period = index % 43 > 35, choose.randrange(1, 99) if fields & Field.PERIOD else 7
        thread.sample(event, CODE + 8, time=time, exact=exact, period=period,
                      callchain=[CONTEXT_USER] + [CODE + 8] * choose.randrange(1, 5))
        key = (event.name, *(truth_at(time) if thread is main else ("other", "other.so")))
        expected.update({(*key, "samples"): 1, (*key, "exact_samples"): exact, (*key, "period"): period})
    open_recording(db, recording.write(tmp_path / "perf.data"))
    found = {(*key, sums): total for sums in ("samples", "exact_samples", "period")
             for *key, total in rows(db, f"SELECT event, comm, dso, {sums} FROM symbol_counts")}
    assert found == dict(expected)


def test_a_sample_too_short_for_its_chain_is_not_stepped_over(db, tmp_path):
    recording = Recording()
    event, thread = recording.event("cycles", BASIC | Field.CALLCHAIN), recording.process("first")
    for _ in range(9):
        thread.sample(event, CODE, callchain=[CONTEXT_USER, CODE])
    whole = recording.records[-3]
    recording.records[-3] = whole[:-24] + recording.pack.words(3) + whole[-16:]
    open_recording(db, recording.write(tmp_path / "perf.data"))
    with pytest.raises(sqlite3.OperationalError, match="too short for its fields"):
        rows(db, "SELECT * FROM symbol_counts")
