#!/bin/sh
set -eu
here=$(dirname "$0")
dtprof -i "$here/perf.data" --binaries "$here" -n 3 fields
