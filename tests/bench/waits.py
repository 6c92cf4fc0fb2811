"""The reports of waits, locks and allocations on real recordings of a million events, side by side with perf; and a
planted wait for a mutex against the program's own clock. Needs the right to record tracepoints."""
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cases import Rows, our_counts, overlap, perf_counts
from inputs import FOLDER, PERF
from measure import fastest_perf, median_run, perf_command, run_once, shell
from support.tools import build

EVENTS, WANTED_RATIO, LEAST_AGREEMENT, LARGEST_ERROR = 1_000_000, 10, 0.98, 0.05
SCHEDULER = "-e sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new"
FUTEXES = "-e syscalls:sys_enter_futex,syscalls:sys_exit_futex"

# Its threads contend for a pipe's mutex, for the table of descriptors and for the address space.
CONTENDER = """
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
static int ends[2], rounds;
static void *contend(void *unused)
{
    char bytes[2048] = "";
    for (int round = 0; round < rounds; round++) {
        if (write(ends[1], bytes, sizeof bytes) < 0 || read(ends[0], bytes, sizeof bytes) < 0)
            abort();
        close(dup(ends[0]));
        if (round % 16 == 0)
            munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return unused;
}
int main(int count, char **arguments)
{
    pthread_t threads[4];
    rounds = atoi(arguments[1]);
    if (pipe(ends))
        abort();
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], 0, contend, 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], 0);
}"""

# The main thread waits while another holds the mutex, and prints for how many nanoseconds in all.
PLANTED = """
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
struct Account { long balance; pthread_mutex_t guard; };
static atomic_int taken, returned;
static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}
static void *audit(void *argument)
{
    struct Account *account = argument;
    for (int round = 1; round <= 10; round++) {
        pthread_mutex_lock(&account->guard);
        taken = round;
        for (long end = now() + 50000000; now() < end;)
            continue;
        pthread_mutex_unlock(&account->guard);
        while (returned < round)
            sched_yield();
    }
    return 0;
}
__attribute__((noinline)) long deposit(struct Account *account)
{
    long start = now();
    pthread_mutex_lock(&account->guard);
    long waited = now() - start;
    account->balance++;
    pthread_mutex_unlock(&account->guard);
    return waited;
}
int main(void)
{
    struct Account *account = calloc(1, sizeof *account);
    pthread_t auditor;
    pthread_create(&auditor, 0, audit, account);
    long waited = 0;
    for (int round = 1; round <= 10; round++) {
        while (taken < round)
            sched_yield();
        waited += deposit(account);
        returned = round;
    }
    pthread_join(auditor, 0);
    printf("%ld", waited);
}"""


def record(path: Path, options: str, *command: object) -> str:
    return subprocess.run([PERF, "record", "-q", "-N", *options.split(), "-o", path, *map(str, command)], check=True,
                          text=True, capture_output=True).stdout


def ask(path: Path, query: str) -> Rows:
    return [line.split("\t") for line in run_once(shell(path, query)).output.splitlines()]


def event_count(path: Path) -> int:
    return int(ask(path, "SELECT count(*) FROM samples")[0][0])


def messaging(rounds: int) -> list[object]:
    return [PERF, "bench", "sched", "messaging", "-g", 4, "-l", rounds]


def ping_pong(rounds: int) -> list[object]:
    return [PERF, "bench", "sched", "pipe", "-l", rounds * 100]


def contention(rounds: int) -> list[object]:
    return [build(FOLDER / "contender", CONTENDER, "-pthread"), rounds * 100]


def same_latencies(rows: Rows, output: str) -> float:
    return overlap(our_counts(rows, 3, lambda row: row[2]),
                   perf_counts(output, r"^.*:(?P<key>\d+) +\|[^|]*\| +(?P<count>\d+) \|"))


def same_contentions(rows: Rows, output: str) -> float:
    """perf names a caller's row after the first kind that it meets there, so only the totals compare."""
    theirs = sum(map(int, re.findall(r"^ +(\d+) +[\d.]+ +[a-z]+ ", output, re.M)))
    return overlap(Counter(all=sum(int(row[3]) + int(row[6]) for row in rows)), Counter(all=theirs))


def same_allocations(rows: Rows, output: str) -> float:
    theirs = re.findall(r"^ \S+ +\| +(\d+)/\d+ +\| +(\d+)/\d+ +\| +(\d+) \|", output, re.M)
    return overlap(Counter({f"{row[5]} {row[4]}": int(row[3]) for row in rows}),
                   Counter({f"{allocated} {requested}": int(hits) for allocated, requested, hits in theirs}))


@dataclass(frozen=True)
class Case:
    name: str
    options: str
    workload: Callable[[int], list[object]]
    perf: str  # its arguments, with {} for the input
    agreement: Callable[[Rows, str], float] | None

    def make_input(self) -> Path:
        """Runs the workload for longer until there are enough events."""
        path, rounds = FOLDER / f"{self.name}.data", 50
        count = event_count(path) if path.exists() else 0
        while count < EVENTS and rounds < 100_000:
            record(path, "-m 128M " + self.options, *self.workload(rounds))
            count = event_count(path)
            rounds = int(rounds * min(3, 1.1 * EVENTS / (count + 1))) + 1
        return path


CASES = [
    Case("sched_latency", f"-a {SCHEDULER},sched:sched_stat_runtime", ping_pong, "sched -i {} latency -p",
         same_latencies),
    Case("off_cpu", f"-a -g {SCHEDULER}", ping_pong, "sched -i {} timehist -s", None),
    Case("locks", "-a -g -e lock:contention_begin,lock:contention_end", contention, "lock contention -i {}",
         same_contentions),
    Case("allocations", "-a -e kmem:kmalloc,kmem:kfree,kmem:kmem_cache_alloc,kmem:kmem_cache_free", messaging,
         "kmem -i {} --caller stat", same_allocations),
]


def compare(case: Case) -> bool:
    path = case.make_input()
    ours = shell(path, f"SELECT * FROM report_{case.name}")
    run_once(ours)  # so that both find the files in the page cache
    arguments = f"{case.perf} 2>&1"
    fastest = fastest_perf(path, arguments)
    if not fastest:
        print(f"| {case.name} | no perf can run `{case.perf}` |")
        return True
    theirs = perf_command(fastest[0], path, arguments)
    pairs = [(run_once(ours), run_once(theirs)) for _ in range(7)]
    dtprof, perf = (median_run(list(runs)) for runs in zip(*pairs))
    rows = [line.split("\t") for line in dtprof.output.splitlines()]
    agreement = case.agreement(rows, perf.output) if case.agreement else None
    print(f"| {case.name} | {event_count(path) / 1e6:.1f} M events, {path.stat().st_size / 1e6:.0f} MB "
          f"| {perf.seconds:.2f} s | {dtprof.seconds:.3f} s | {perf.seconds / dtprof.seconds:.1f} | {WANTED_RATIO} "
          f"| {perf.megabytes:.0f} MB | {dtprof.megabytes:.0f} MB | "
          f"{'' if agreement is None else f'{agreement:.2%}'} |", flush=True)
    return agreement is None or agreement >= LEAST_AGREEMENT


def check_planted_wait() -> bool:
    path, program = FOLDER / "planted.data", build(FOLDER / "planted", PLANTED, "-pthread")
    options = f"-m 64M --call-graph dwarf,2048 --switch-events {SCHEDULER} {FUTEXES}"
    waited = int(record(path, options, program))
    (owner,), *_ = ask(path, "SELECT owner FROM report_locks")
    print(f"The planted wait is for {owner}")
    is_right = owner == "Account.guard"
    # A thread that yields to other programs waits too, but only for a CPU.
    for report in "report_off_cpu WHERE state IS NOT 'R'", "report_locks":
        ((caller, wait_time),) = ask(path, f"SELECT caller, wait_time FROM {report} LIMIT 1")
        error = int(wait_time) / waited - 1
        print(f"{report.split()[0]} begins with {caller}, at {error:+.2%} from the program's clock")
        is_right &= caller == "deposit" and abs(error) <= LARGEST_ERROR
    return is_right


def main() -> bool:
    """False if an answer is wrong. As in the other cases, a ratio that falls short is only shown."""
    FOLDER.mkdir(exist_ok=True)
    try:
        record(FOLDER / "probe.data", f"{CASES[2].options} {FUTEXES}", "true")
    except subprocess.CalledProcessError:
        print("perf cannot record the kernel's tracepoints here: that needs root, tracefs and Linux 5.19")
        return True
    print("| Case | Input | perf | dtprof | Ratio | Wanted | perf's memory | dtprof's | Agreement |\n" + "|---" * 9 +
          "|")
    return all([*map(compare, CASES), check_planted_wait()])


if __name__ == "__main__":
    sys.exit(not main())
