#!/bin/sh
set -eu
here=$(dirname "$0")
dtprof -i "$here/../demo/perf.data" --binaries "$here/../demo" <<END
.import --csv '$here/owners.csv' owners
.read '$here/blame.sql'
END
