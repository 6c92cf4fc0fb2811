#!/bin/sh
set -eu
PYTHONPATH=$(dirname "$0")/../../tests /usr/bin/python3 - <<'END'
from pathlib import Path
from support.runs import traced_run
traced_run(Path(), 10).write_etm(Path("perf.data"))
END

dtprof "SELECT type, field, loads, stores FROM data_types WHERE type = 'struct account' ORDER BY type_offset"
dtprof "SELECT head, source_line, entries, trips FROM report_loops WHERE dso = 'traced' LIMIT 3"
dtprof "SELECT to_symbol, count(*) AS calls, avg(instructions) AS instructions FROM calls
        WHERE from_symbol = 'test_thread' GROUP BY to_symbol"
