#!/bin/sh
set -eu
PYTHONPATH=$(dirname "$0")/../../tests /usr/bin/python3 - <<'END'
from pathlib import Path
from support.runs import sharing_run
sharing_run(Path(), "power", "fields", 1000).write(Path("plain.data"))
sharing_run(Path(), "power", "fields", 1000, padded=True).write(Path("padded.data"))
END

dtprof -i plain.data 'SELECT hex_address(line_address) AS line, hitm, loads, stores, threads, type FROM report_c2c'
dtprof -i plain.data 'SELECT sharing, hitm, written_field, writer, read_field, reader FROM report_false_sharing'
dtprof -i padded.data 'SELECT count(*) AS "conflicts when padded" FROM report_false_sharing'
