"""The heat map and the flame graph, as a browser draws them."""
import xml.etree.ElementTree as ElementTree

import pytest

from support.browser import chromium, complaints, show
from support.database import DEMO, one, open_recording

LAYOUT_SVG = "layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size)"
LONG_NAME = "table._M_t._M_impl._M_header.a_rather_long_member_name._M_storage.payload.second"
# name, offset, size, loads, stores
MEMBERS = [("table", 0, 24, 0, 0), (LONG_NAME, 0, 8, 900, 0), ("table.unused", 8, 16, 0, 0),
           ("is_ready", 24, 1, 40, 7), ("is_dirty", 24, 1, 0, 1234567), ("größe_" * 12, 25, 1, 5, 0),
           ("never_touched", 26, 2, 0, 0), ("buffer[]", 60, 200, 30, 30)]
TEXT_BOXES = """return [...document.querySelectorAll('text')].filter(text => text.textContent).map(text => {
    const box = text.getBoundingClientRect(), frame = text.ownerSVGElement;
    return {text: text.textContent, left: box.left, right: box.right, top: box.top, bottom: box.bottom,
            limit: frame.x.baseVal.value + frame.width.baseVal.value};
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def heat_map(db, members, line_size=64):
    db.execute("CREATE TEMP TABLE members(field, offset, size, loads, stores)")
    db.executemany("INSERT INTO members VALUES (?, ?, ?, ?, ?)", members)
    return one(db, "SELECT layout_svg('struct s', field, offset, size, loads, stores, ?) FROM members", line_size)


def test_a_member_is_drawn_at_its_place_with_its_counts(db):
    open_recording(db, DEMO / "perf.data", binaries=DEMO)
    picture = ElementTree.fromstring(one(db, f"SELECT {LAYOUT_SVG} FROM report_layout WHERE type = 'struct packet'"))
    strip = picture.find("{*}rect[@fill='none']")
    byte = int(strip.get("width")) / 128
    box, row = picture.findall("*[@data-field='flags']")
    assert list(row.itertext()) == ["flags: offset 3, size 1, 0 loads, 104 stores", "3", "104", "flags"]
    for outline in box.find("{*}rect[@stroke]"), row.find("{*}rect[@stroke]"):
        assert (int(outline.get("x")) - int(strip.get("x")), int(outline.get("width"))) == (3 * byte, byte)


def test_a_heat_map_of_odd_rows(db):
    hostile = "vector<T>\"&</text><script>"
    picture = ElementTree.fromstring(one(db, "SELECT layout_svg(?1, ?1, 1 << 40, 1 << 30, 100, 2, 64)", hostile))
    assert hostile in picture.itertext() and len(picture) < 40 and picture.find(".//{*}script") is None
    assert one(db, "SELECT layout_svg('s', 'a', 0, 1, 1, 1, 64) WHERE 0") is None


@pytest.mark.parametrize("line_size", [64, 128])
def test_every_label_of_a_heat_map_can_be_read(db, browser, tmp_path, line_size):
    (tmp_path / "heat.svg").write_text(heat_map(db, MEMBERS, line_size))
    show(browser, tmp_path / "heat.svg")
    labels = browser.execute_script(TEXT_BOXES)
    written = "".join(label["text"] for label in labels)
    assert [name for name, *_ in MEMBERS if name not in written] == []
    assert "not sampled: table.unused, never_touched" in written
    assert [label for label in labels if label["left"] < 0 or label["right"] > label["limit"]] == []
    assert [(a["text"], b["text"]) for i, a in enumerate(labels) for b in labels[:i]
            if a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]
            ] == []


@pytest.mark.parametrize("name, label", [
    ("std::panic::catch_unwind::<std::rt::lang_start_internal::{closure#0}, fn() -> isize>", "…panic::catch_unwind"),
    ("<std::collections::HashMap<K, V> as core::ops::index::Index<&Q>>::index", "…index::Index::index"),
    ("core::slice::<impl core::iter::Extend<T> for [T]>::copy_from", "…[T]::copy_from"),
    ("std::ostream::operator<<", "…ostream::operator<<"), ("a_very_long_name_of_a_c_function", "a_very_long_name_of…")])
def test_a_label_that_does_not_fit_keeps_the_function(db, browser, tmp_path, name, label):
    (tmp_path / "flame.svg").write_text(one(db, "SELECT flame_graph('main', 1)"))
    show(browser, tmp_path / "flame.svg")
    assert browser.execute_script("return fitName(arguments[0], 20)", name) == label


@pytest.mark.parametrize("width", [500, 1280])
def test_a_flame_graph_starts_on_the_first_screen_and_fits_its_labels(db, browser, tmp_path, width):
    method = "storage::engine::detail::Table<std::pair<long, long>, std::allocator<long> >::find"
    stacks = {f"main;{method}": 10, "main;work": 89, "main" + ";recurse" * 300: 1}
    db.execute("CREATE TEMP TABLE stacks(folded, period)")
    db.executemany("INSERT INTO stacks VALUES (?, ?)", stacks.items())
    (tmp_path / "flame.svg").write_text(one(db, "SELECT flame_graph(folded, period) FROM stacks"))
    show(browser, tmp_path / "flame.svg", width)
    labels = {label["text"]: label for label in browser.execute_script(TEXT_BOXES)}
    assert labels["work"]["bottom"] < 120
    assert [text for text, label in labels.items() if label["right"] > label["limit"]] == []
    (cut,) = [text for text in labels if text.endswith("find")]
    assert cut.startswith("…")

    browser.execute_script("document.elementFromPoint(...arguments).parentNode.dispatchEvent(new Event('click'))",
                           labels[cut]["left"] + 1, labels[cut]["top"] + 5)
    zoomed = [label["text"] for label in browser.execute_script(TEXT_BOXES) if label["right"] > label["left"]]
    assert zoomed[-3:] == ["all", "main", "storage::engine::detail::Table<std::pair<long, long>>::find"]
    assert complaints(browser) == []
