#!/bin/sh
set -eu
here=$(dirname "$0")
dtprof -i "$here/../demo/perf.data" --binaries "$here/../demo" -n 5 "$here/hot_writes.sql"
