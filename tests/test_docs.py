"""The manual stays true."""
import re
import shutil

import pytest

from support.database import BUILD, DEMO, EXTENSION, ROOT
from support.tools import run

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")])
TIMER_PAGES = [ROOT / "README.md", ROOT / "docs/skid.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_sql_blocks_run_and_links_lead_somewhere(page, tmp_path):
    """A page's blocks run in order, in a copy of an example's folder. A ```text block right after one is its output."""
    text = page.read_text()
    folder = shutil.copytree(ROOT / "examples/orders" if page in TIMER_PAGES else DEMO, tmp_path / "demo")
    blocks = re.findall(r"^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.M | re.S)
    script = "".join(sql.replace(".load dtprof\n", "") for sql, _ in blocks)
    output = run("env", f"HOME={tmp_path}", "sqlite3", "-bail", "-column", "-header", cwd=folder,
                 stdin=f".load {EXTENSION}\nSELECT 1 WHERE dtprof_defaults('binaries=.');\n{script}")
    for _, shown in blocks:
        assert " ".join(shown.split()) in " ".join(output.split())
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_table_reference_is_current():
    """`make reference` writes it."""
    assert run("sqlite3", ":memory:", f".load {EXTENSION}", ".read docs/tables.sql",
               cwd=ROOT) == (ROOT / "docs/tables.md").read_text()


def test_the_man_page_has_every_option():
    page = (ROOT / "docs/dtprof.1").read_text().replace("\\-", "-")
    assert [option for option in re.findall(r"--[a-z-]+", run(BUILD / "bin/dtprof", "--help"))
            if option not in page] == []
