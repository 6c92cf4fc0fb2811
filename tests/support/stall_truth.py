"""Which field made a program wait, according to the clock of this machine's processor.

The program has random loops. Each uses fields of four structs, and runs four times under four thread names. In each run
one struct's objects are spread over 256 MB and the others stay in the first-level cache, so the same code waits for
another field each time, and no rule that reads only the code can know which. A run is timed again with all four structs
cached, and left out if it waited for under 80% of its time. The rest is the program's own work, so 100% right cannot
be reached.
"""
import random
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .database import connect, rows
from .tools import run

LOOPS, STRUCTS, LEAST_WAIT = 12, 4, 0.8

Field = tuple[str, str]  # a type and its member

# One step for a struct. {p} is its current object, {f} the field, {S} its tag; `i` is a fresh random index.
USES = {
    "chase": "{p} = {p}->{f};",
    "sum": "total += {o}->{f};",
    "multiply": "total = total * 31 + {o}->{f};",
    "real": "real += {o}->{f};",
    "test": "if (__builtin_expect({o}->{f} == 77, 0)) rare();",
    "taken": "if (__builtin_expect({o}->{f} != 77, 0)) total += rare_value;",
    "update": "{o}->{f} += 2;",
    "atomic": "__atomic_fetch_add(&{o}->{f}, 2, __ATOMIC_RELAXED);",
    "getter": "total += get_{S}({o});",
    "byte": "total ^= {o}->{f};",
}
FIELD_TYPES = {"chase": "struct {S} *", "real": "double ", "byte": "unsigned char ", "test": "int ", "taken": "int "}

PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#define KEEP __attribute__((noinline))
enum { LARGE = 1 << 22, SMALL = 32, STEPS = 600000 };
volatile long sink, rare_value;
KEEP void rare(void) { sink++; }
static char *large, *small[4];
static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}
/* Every object starts with a pointer to another, in one random cycle. The rest is zero, and stays even. */
static char *ring(size_t count)
{
    char *pool = memset(aligned_alloc(64, count * 64), 0, count * 64);
    for (size_t i = 0; i < count; i++) *(char **)(pool + i * 64) = pool + i * 64;
    for (size_t i = count - 1; i > 0; i--) {
        char **a = (char **)(pool + i * 64), **b = (char **)(pool + random() % i * 64), *kept = *a;
        *a = *b, *b = kept;
    }
    return pool;
}
static double run(long (*loop)(void **, const unsigned long *, long), int slow, const char *name, long steps)
{
    void *pools[4];
    unsigned long masks[4];
    for (int k = 0; k < 4; k++) pools[k] = k == slow ? large : small[k], masks[k] = (k == slow ? LARGE : SMALL) - 1;
    prctl(PR_SET_NAME, name);
    double start = now();
    sink = loop(pools, masks, steps);
    double seconds = now() - start;
    prctl(PR_SET_NAME, "between");
    return seconds / steps;
}
"""


class Score(NamedTuple):
    right: float  # percent of a run's samples, averaged over the runs
    wrong: float
    first: int  # runs whose most sampled field is the slow one
    runs: int


def _write_loop(number: int, chance: random.Random) -> tuple[str, list[Field]]:
    declarations, setup, steps, fields = [], [], [], []
    for k in range(STRUCTS):
        use, tag, field = chance.choice(list(USES)), f"s{number}_{k}", f"f{chance.randrange(1000)}"
        member = FIELD_TYPES.get(use, "long ").format(S=tag) + field
        before = "" if use == "chase" else f"char before[{8 * chance.randrange(1, 7)}]; "
        declarations.append(f"struct {tag} {{ {before}{member}; }} __attribute__((aligned(64)));")
        if use == "getter":
            declarations.append(f"KEEP long get_{tag}(const struct {tag} *object) {{ return object->{field}; }}")
        setup.append(f"struct {tag} *p{k} = pools[{k}]; const unsigned long m{k} = masks[{k}];")
        steps.append(USES[use].format(p=f"p{k}", o=f"(p{k} + (i & m{k}))", f=field, S=tag))
        fields.append((f"struct {tag}", field))
    # Each index depends on the total, as a look-up's does on the one before, in half of the loops.
    feed = " + (total & 0x4000000000000000)" if chance.random() < 0.5 else ""
    ends = " + ".join(f"(long)p{k}" for k in range(STRUCTS))
    return "\n".join([
        *declarations, f"KEEP long loop{number}(void **pools, const unsigned long *masks, long steps)", "{", *setup,
        "unsigned long state = 1 + steps, total = 0; double real = 0;",
        f"while (steps--) {{ state = state * 6364136223846793005UL + 1{feed}; unsigned long i = state >> 33;",
        *steps, "}", f"return total + (long)real + {ends};", "}"]), fields


def write_program(path: Path, seed: int) -> dict[str, Field]:
    """Returns the slow field of each run, by its thread name. The program prints each run's share of waiting."""
    chance, source, calls, fields = random.Random(seed), [PRELUDE], [], {}
    for number in range(LOOPS):
        text, loop_fields = _write_loop(number, chance)
        source.append(text)
        calls.append(f'cached = run(loop{number}, -1, "between", STEPS);')
        for k, field in enumerate(loop_fields):
            name = f"run{number}_{k}"
            fields[name] = field
            calls.append(f'printf("{name} %f\\n", 1 - cached / run(loop{number}, {k}, "{name}", STEPS + {k + 1}));')
    source += ["int main(void)", "{", "double cached; large = ring(LARGE);",
               "for (int k = 0; k < 4; k++) small[k] = ring(SMALL);", *calls, "}"]
    path.write_text("\n".join(source))
    return fields


def score(recording: Path, truth: dict[str, Field]) -> Score:
    answers: dict[str, Counter[Field]] = defaultdict(Counter)
    with closing(connect()) as db:
        for name, type_name, field, count in rows(db, "SELECT comm, type, field, samples FROM sample_counts(?)",
                                                  recording):
            answers[name][type_name, field] += count
    right = wrong = 0.0
    first = 0
    for name, slow in truth.items():
        total = answers[name].total() or 1
        named = Counter({key: count for key, count in answers[name].items() if key[1]})
        right += named[slow] / total
        wrong += (named.total() - named[slow]) / total
        first += named[slow] > 0 and named[slow] == max(named.values())
    return Score(100 * right / len(truth), 100 * wrong / len(truth), first, len(truth))


def measure(folder: Path, seed: int, compiler: list[str], perf: str) -> Score:
    """Records the program with a timer, as on any virtual machine."""
    fields = write_program(folder / "stalls.c", seed)
    run(*compiler, "-g", "-o", folder / "stalls", folder / "stalls.c")
    output = run(perf, "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "10000", "-o", folder / "stalls.data",
                 folder / "stalls")
    waiting = [name for name, wait in map(str.split, output.splitlines()) if float(wait) >= LEAST_WAIT]
    return score(folder / "stalls.data", {name: fields[name] for name in waiting})
