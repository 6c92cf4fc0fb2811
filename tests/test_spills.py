"""A pointer keeps its type on its way through the stack."""
from support.database import rows
from support.tools import build

MOST_SLOTS = 472  # docs/types.md


def test_pointers_that_are_passed_on_use_up_no_stack_slots(db, tmp_path):
    calls = "".join(f"mov {8 * i}(%%rbp), %%rdi; call sink;" for i in range(MOST_SLOTS + 50))
    program = build(tmp_path / "program", """struct item { long first, second; };
        void sink(void) {}
        void spill(struct item *item, void *many) {
            __asm__ volatile("mov %%rdi, %%rbx; mov %%rsi, %%rbp;" "CALLS"
                             "mov %%rbx, -64(%%rsp); xor %%ebx, %%ebx; mov -64(%%rsp), %%rax; reloaded: incq 8(%%rax)"
                             :: "D"(item), "S"(many) : "rax", "rbx", "rbp");
        }
        int main(void) { return 0; }""".replace("CALLS", calls))
    assert rows(db, "SELECT type, field FROM instructions(?) WHERE symbol = 'reloaded' AND access = 'load-store'",
                program) == [("struct item", "second")]
