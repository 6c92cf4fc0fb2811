"""Runs each example as a user would."""
import os
import re
import subprocess
import sys

import pytest

from support.database import BUILD, EXTENSION, ROOT
from support.tools import needs_perf_record

# What each must print.
EXPECTED = {
    "code-owners": r"page-faults +storage +28\d\d ",
    "compare-builds": r"-\d{8,} .* find +after",
    "etm-field-counts": r"struct account +flags +500 +0",
    "false-sharing": r"stats.hits +count_hit +struct stats.limit +read_limit[^+]*padded\W+0",
    "fleet": r"left out: .*delta.db(.*\n)+.*struct account +refs +372",
    "notebook": r"struct packet\n(.*\n)*  ttl .* 3.59%",
    "orders": r"type_reason\n.*struct customer +56 +pays_on_account",
    "reorder-struct": r"the hot fields then take 1 of [2-4] lines(.*\n)+after\n(.*\n)+.*keep the order",
    "request-log": r"-\n/search +scan_index",
    "saved-report": r"123 +struct account +balance +store_balance",
}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("examples/*/run.sh")))
def test_example(name, tmp_path):
    script = ROOT / "examples" / name / "run.sh"
    if re.search(r"^perf record", script.read_text(), re.M):
        needs_perf_record()
    if name == "fleet":
        pytest.importorskip("distributed")
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "HOME": str(tmp_path),
                                "DTPROF_EXTENSION": str(EXTENSION), "PYTHON": sys.executable,
                                "PYTHONPATH": str(ROOT / "ext/python")}
    output = subprocess.run([script], cwd=tmp_path, env=environment, check=True, text=True,
                            stdout=subprocess.PIPE).stdout
    assert re.search(EXPECTED[name], output), output
