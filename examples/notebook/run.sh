#!/bin/sh
set -eu
here=$(dirname "$0")
/usr/bin/python3 "$here/explore.py"
