"""`dtprof html`, in a browser. Expected figures are those with which the recordings were written."""
import csv
import io
import json
import re

import pytest

from support.browser import chromium, complaints, show
from support.command import ON_DEMO, dtprof, on_terminal
from support.database import connect, rows
from support.events import CONTEXT_USER
from support.recording import BASIC, Field, Recording
from support.tools import build

SOURCE = """
struct account { long id; char name[100]; long balance; } accounts[4];
long total;
__attribute__((noinline)) long balance_of(struct account *a) { return a->balance; /* </script><b> */ }
__attribute__((noinline)) void renumber(struct account *a, long id) { a->id = id; }
__attribute__((noinline)) void reset(void) { total = 0; }
int main(int count, char **words) { renumber(accounts, count); reset(); return balance_of(accounts + count); }
"""
MILLISECOND = 1_000_000
HOSTILE = ["</script><script>document.title='broken'</script>", "<img src=x onerror=alert(1)>", "<!--", "__proto__",
           "a\"b'c\\d&amp;]]>", "x" * 9000]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def make_page(path, *arguments):
    result = dtprof(*arguments, "html")
    assert result.returncode == 0, result.stderr
    path.write_text(result.stdout)
    return path


def write_bank(folder, source=SOURCE):
    """The main thread reads for the first 300 ms. Then a second one writes for 150, and resets for 50."""
    path = build(folder / "bank", source, "-O2")
    accesses = dict(rows(connect(), "SELECT symbol, min(address) FROM instructions(?) WHERE type IS NOT NULL "
                                    "AND symbol != 'main' GROUP BY 1", path))
    recording = Recording()
    event, other = recording.event("page-faults", BASIC | Field.CALLCHAIN), recording.event("cycles")
    reader = recording.process("bank")
    program = reader.load(path)
    writer = reader.spawn(101)
    writer.comm("writer")
    turns = [(reader, "balance_of")] * 300 + [(writer, "renumber")] * 150 + [(writer, "reset")] * 50
    for time, (thread, function) in enumerate(turns, 2000):
        ip = program.bias + accesses[function]
        thread.sample(event, ip, time=time * MILLISECOND, period=1, callchain=[CONTEXT_USER, ip, program["main"] + 9])
    reader.sample(other, program["main"], time=2100 * MILLISECOND)
    return recording.write(folder / "perf.data")


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    return make_page(folder / "bank.html", "-i", write_bank(folder))


def find(browser, selector, text=""):
    """The first element that can be seen, and holds the text."""
    return next(node for node in browser.find_elements("css selector", selector) if node.text and text in node.text)


def texts(browser, selector):
    return [" ".join(node.text.split()) for node in browser.find_elements("css selector", selector) if node.text]


def follow(browser, link):
    browser.execute_async_script("""const [link, done] = arguments;
        addEventListener('hashchange', () => done(), {once: true});
        link.click();""", link)


def is_in_view(browser, node):
    return browser.execute_script("""const box = arguments[0].getBoundingClientRect();
        const menu = document.querySelector('nav').getBoundingClientRect();
        return box.top >= menu.bottom && box.top < innerHeight""", node)


def test_each_part_shows_what_was_recorded(browser, bank):
    show(browser, bank)
    assert "500 samples of page-faults" in find(browser, "header").text
    assert texts(browser, "#part-summary tr")[:6] == [
        "60.0% balance_of bank", "30.0% renumber bank", "10.0% reset bank",
        "60.0% account.balance", "30.0% account.id", "10.0% total a global long"]
    assert texts(browser, ".timeline > .label, .timeline > .share")[1:] == ["bank 100", "60.0%", "writer 101", "40.0%"]
    spans = browser.execute_script("""return [...document.querySelectorAll('.bars')].map(lane =>
        [lane.firstChild.offsetLeft, lane.lastChild.offsetLeft + lane.lastChild.offsetWidth].map(
            x => x / lane.offsetWidth))""")
    assert spans == [pytest.approx([0, 0.6], abs=0.01), pytest.approx([0.6, 1], abs=0.01)]
    assert texts(browser, "#flames text") == "all bank writer main main balance_of renumber reset".split()
    assert "60.0% 300 account.balance 112" in texts(browser, "#part-fields tr")
    assert "return a->balance; /* </script><b> */" in find(browser, "#part-code .line").text
    assert complaints(browser) == []


@pytest.mark.parametrize("width", [400, 1280])
def test_links_lead_from_a_thread_to_an_instruction_and_back(browser, bank, width):
    show(browser, bank, width)
    follow(browser, find(browser, ".timeline a", "writer"))
    assert texts(browser, "p.chosen") == ["40.0% writer"] and "balance_of" not in texts(browser, "#flames text")
    find(browser, "#flames > svg", "renumber").click()
    follow(browser, find(browser, "p.chosen a"))
    assert texts(browser, ".pointed > summary") == ["30.0% renumber bank"]

    follow(browser, find(browser, "#part-fields a", "account.id"))
    assert is_in_view(browser, find(browser, ".heat .chosen", "150"))
    assert texts(browser, ".accesses h4") == ["Instructions that access id"]
    find(browser, ".heat .sampled text", "300").click()
    follow(browser, find(browser, ".accesses a", "balance_of+0x0"))
    instruction = find(browser, "tr.pointed")
    assert is_in_view(browser, instruction) and re.search(r"100.0%.*mov +0x70\(%rdi\)", instruction.text, re.S)

    follow(browser, find(browser, "#part-code a", "flame graph"))
    assert find(browser, "#part-flame .controls").text.endswith("60.0% of the graph")
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert complaints(browser) == []


def test_a_part_that_the_recording_cannot_give_says_why(browser, bank, tmp_path):
    show(browser, bank)
    browser.execute_async_script("""addEventListener('hashchange', () => arguments[0]());
        const choice = document.querySelector('nav select');
        choice.selectedIndex = 1;
        choice.dispatchEvent(new Event('change'));""")
    assert "1 sample of cycles" in find(browser, "header").text
    assert "no call stacks" in find(browser, "#part-flame .absence").text
    assert "No sample is on a member" in find(browser, "#part-heat .absence").text

    recording = Recording()
    event, thread = recording.event(fields=Field.IP | Field.TID), recording.process("lost")
    thread.mmap(0x1000, 0x1000, "/gone")
    show(browser, make_page(tmp_path / "empty.html", "-i", recording.write(tmp_path / "empty.data")))
    assert "no samples" in find(browser, ".absence").text
    thread.sample(event, 0x1000)
    show(browser, make_page(tmp_path / "bare.html", "-i", recording.write(tmp_path / "bare.data")))
    assert "missing binary (1): /gone" in find(browser, ".problems").text
    assert "no times" in find(browser, "#part-timeline .absence").text
    assert "known function" in find(browser, "#part-code .absence").text
    assert complaints(browser) == []


def test_a_filtered_page_says_so(browser, bank, tmp_path):
    show(browser, make_page(tmp_path / "page.html", "-i", bank.with_name("perf.data"), "--time", "+0.35,+0.45"))
    assert "101 samples of page-faults" in find(browser, "header").text
    assert "time=+0.35,+0.45" in find(browser, ".filters").text
    assert texts(browser, ".timeline > .label")[1:] == ["writer 101"] and texts(browser, ".axis span")[0] == "350 ms"


def test_the_sql_that_is_shown_runs(browser, bank):
    show(browser, bank)
    statements = browser.execute_script("""return [...document.querySelectorAll('section')].map(section =>
        [...section.querySelectorAll('.sql pre')].map(node => node.textContent))""")
    assert len(statements) == 6 and all(statements)
    results = [dtprof("-i", bank.with_name("perf.data"), "--csv", sql) for section in statements for sql in section]
    assert [result.stderr for result in results if result.returncode] == []
    assert list(csv.reader(io.StringIO(results[0].stdout)))[1] == ["60.0", "300", "balance_of", "bank"]


def test_hostile_names_stay_text(browser, tmp_path):
    recording = Recording(hostname=HOSTILE[0])
    event, thread = recording.event(HOSTILE[1], BASIC | Field.CALLCHAIN), recording.process("<svg onload=f>", 1)
    thread.mmap(0x1000, 0x1000, "//anon")
    for index in range(len(HOSTILE)):
        thread.sample(event, 0x1000 + 16 * index, callchain=[CONTEXT_USER, 0x1000 + 16 * index])
    (tmp_path / "perf-1.map").write_text("".join(f"{0x1000 + 16 * i:x} 10 {name}\n" for i, name in enumerate(HOSTILE)))
    path = make_page(tmp_path / "page.html", "-i", recording.write(tmp_path / "perf.data"), "--binaries", tmp_path)
    show(browser, path, 400)
    assert browser.title == "Profile of <svg onload=f>"
    names = browser.execute_script("""return [...document.querySelectorAll('#part-code .item > summary > code')].map(
        node => node.title || node.textContent)""")
    assert sorted(names) == sorted(HOSTILE)
    assert browser.execute_script("return [document.scripts.length, document.images.length]") == [2, 0]
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert complaints(browser) == []


def test_the_policy_allows_no_other_script_and_no_other_file(browser, bank):
    bank.with_name("other.js").write_text("document.title = 'loaded'")
    tampered = bank.with_name("tampered.html")
    tampered.write_text(bank.read_text() + "<script>window.ran = true</script><script src='other.js'></script>")
    show(browser, tampered)
    assert (browser.title, browser.execute_script("return window.ran")) == ("Profile of bank", None)
    assert ["Content Security Policy" in complaint for complaint in complaints(browser)] == [True, True]


def test_only_source_files_are_quoted(tmp_path):
    """Debug information can name any file."""
    (tmp_path / "id_rsa").write_text("a secret\n" * 20)
    page = dtprof("-i", write_bank(tmp_path, f'#line 1 "{tmp_path}/id_rsa"' + SOURCE), "html").stdout
    assert "id_rsa" in page and "a secret" not in page


def test_a_saved_profile_gives_the_same_page(tmp_path):
    def results(page):
        return json.loads(re.search(r'id="data">(.*)</script>', page)[1])["events"]
    recording = write_bank(tmp_path)
    live = dtprof("-i", recording, "html").stdout
    dtprof("-i", recording, "save", tmp_path / "saved.db", check=True)
    (tmp_path / "bank").unlink()
    assert results(dtprof("-i", tmp_path / "saved.db", "html").stdout) == results(live)
    assert '"error"' not in live


def test_misuse_and_a_bad_recording_give_no_page(tmp_path):
    (tmp_path / "perf.data").write_text("not a recording")
    for arguments, status in ([*ON_DEMO, "html", "out.html"], 2), (["-i", tmp_path / "perf.data", "html"], 1):
        result = dtprof(*arguments)
        assert (result.returncode, result.stdout) == (status, "")
    assert ">profile.html" in "".join(on_terminal(*ON_DEMO, "html"))
