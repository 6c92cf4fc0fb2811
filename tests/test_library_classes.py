"""Classes that only another binary of the recording describes."""
from support.database import one, open_recording, rows
from support.recording import Recording
from support.tools import build

WIDGET = "struct Widget { Widget(); virtual ~Widget(); long id; int %s; };"
PROGRAM = WIDGET % "clicks" + """
struct Button : Widget { long label; };
extern "C" int click(Widget *widget) { return widget->clicks; }
extern "C" int press(Button *button) { return button->clicks; }
extern "C" long label(Button *button) { return button->label; }
int main() { delete new Button; }
"""
QUERY = "SELECT symbol, type, field FROM samples(?) ORDER BY symbol"


def record(folder, name, *others):
    recording = Recording()
    event = recording.event("page-faults")
    thread = recording.process("program")
    program = thread.load(folder / "program")
    for other in others:
        thread.load(other)
    for function in ["click", "label", "press"]:
        thread.sample(event, program[function])
    return recording.write(folder / name)


def test_a_class_is_taken_from_the_library_that_a_recording_maps(db, tmp_path):
    def build_cpp(name, source, *flags):
        return build(tmp_path / name, source, "-O2", "-fcf-protection=none", *flags, compiler="g++", language="cc")
    library = build_cpp("libwidget.so", WIDGET % "clicks" + "Widget::Widget() {} Widget::~Widget() {}",
                        "-shared", "-fPIC")
    unrelated = build_cpp("unrelated.so", "struct Widget { long a, b; int other; } widget;", "-shared", "-fPIC")
    build_cpp("program", PROGRAM, library)
    with_library, without = record(tmp_path, "with.data", unrelated, library), record(tmp_path, "no.data", unrelated)

    # Both recordings share the program's analysis, and neither changes the other's answers.
    for _ in range(2):
        assert rows(db, QUERY, without) == [("click", None, None), ("label", "struct Button", "label"),
                                            ("press", None, None)]
        assert rows(db, QUERY, with_library) == [
            ("click", "struct Widget", "clicks"), ("label", "struct Button", "label"),
            ("press", "struct Button", "clicks")]
    ids = "SELECT type_id, member_id FROM samples(?) WHERE symbol = 'label'"
    assert one(db, ids, without) == one(db, ids, with_library)
    open_recording(db, with_library)
    assert rows(db, "SELECT field, type_offset FROM report_layout WHERE type = 'struct Button' AND samples") == [
        ("clicks", 16), ("label", 24)]
