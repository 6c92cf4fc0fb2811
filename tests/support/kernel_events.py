"""Recordings of the kernel's scheduler, lock, futex and kmem tracepoints, with the formats of Linux 6.12.

    kernel = KernelEvents("sched:sched_switch")
    kernel.switch(1000, 0, first, second, state=1)
"""
import struct
from collections.abc import Sequence
from typing import Any

from .events import BASIC, Field
from .recording import FEATURE_TRACING_DATA, Recording, Thread
from .tracepoints import format_fields, tracing_data

KERNEL = 0xffffffff81000000
SLEEPING, UNINTERRUPTIBLE, ZOMBIE, IDLE, PREEMPTED = 1, 2, 0x20, 0x80, 0x100
SPIN, READ, WRITE, REAL_TIME, MUTEX = 1, 2, 4, 8, 32
HARD_INTERRUPT = 8
ID_INDEX = 69

_STATES = ('"prev_state=%s%s", (REC->prev_state & ((((0x00000000 | 0x00000001 | 0x0000007e) + 1) << 1) - 1)) ? '
           '__print_flags(REC->prev_state & ((((0x00000000 | 0x00000001 | 0x0000007e) + 1) << 1) - 1), "|", '
           '{ 0x00000001, "S" }, { 0x00000002, "D" }, { 0x00000004, "T" }, { 0x00000008, "t" }, { 0x00000010, "X" }, '
           '{ 0x00000020, "Z" }, { 0x00000040, "P" }, { 0x00000080, "I" }) : "R", REC->prev_state & 256 ? "+" : ""')
_LOCK_FLAGS = ('"%p (flags=%s)", REC->lock_addr, __print_flags(REC->flags, "|", { (1U << 0), "SPIN" }, '
               '{ (1U << 1), "READ" }, { (1U << 2), "WRITE" }, { (1U << 3), "RT" }, { (1U << 5), "MUTEX" } )')
_GFP_FLAGS = ('"gfp_flags=%s", (REC->gfp_flags) ? __print_flags(REC->gfp_flags, "|", '
              '{( unsigned long)((( gfp_t)(((((1UL))) << (10))|((((1UL))) << (11)))) | (( gfp_t)((((1UL))) << (6))) | '
              '(( gfp_t)((((1UL))) << (7)))), "GFP_KERNEL"}, '
              '{( unsigned long)(( gfp_t)((((1UL))) << (6))), "__GFP_IO"}, '
              '{( unsigned long)(( gfp_t)((((1UL))) << (8))), "__GFP_ZERO"} ) : "none"')
_WAKING = "char comm[16]:16s, pid_t pid:i, int prio:i, int target_cpu:i"
_ALLOCATION = ("unsigned long call_site:Q, const void * ptr:Q, size_t bytes_req:Q, size_t bytes_alloc:Q, "
               "unsigned long gfp_flags:Q, int node:i")
# Each field's declaration and struct code, and the print format.
FORMATS = {
    "sched:sched_switch": ("char prev_comm[16]:16s, pid_t prev_pid:i, int prev_prio:i, long prev_state:q, "
                           "char next_comm[16]:16s, pid_t next_pid:i, int next_prio:i", _STATES),
    "sched:sched_waking": (_WAKING, '""'),
    "sched:sched_wakeup": (_WAKING, '""'),
    "sched:sched_wakeup_new": (_WAKING, '""'),
    "lock:contention_begin": ("void * lock_addr:Q, unsigned int flags:I", _LOCK_FLAGS),
    "lock:contention_end": ("void * lock_addr:Q, int ret:i", '""'),
    "syscalls:sys_enter_futex": ("int __syscall_nr:i, int padding:i, u32 * uaddr:Q, int op:Q, u32 val:Q", '""'),
    "syscalls:sys_exit_futex": ("int __syscall_nr:i, int padding:i, long ret:q", '""'),
    "kmem:kmalloc": (_ALLOCATION, _GFP_FLAGS),
    "kmem:kmalloc_node": (_ALLOCATION, _GFP_FLAGS),
    "kmem:kmem_cache_alloc": (_ALLOCATION, _GFP_FLAGS),
    "kmem:kfree": ("unsigned long call_site:Q, const void * ptr:Q", '""'),
}
_COMMON = ("unsigned short common_type:H, unsigned char common_flags:B, unsigned char common_preempt_count:B, "
           "int common_pid:i")


def _parse(fields: str, offset: int) -> tuple[str, str]:
    """The lines of the format, and the layout for `struct`."""
    lines, layout = "", ""
    for declaration, code in (field.split(":") for field in fields.split(", ")):
        lines += format_fields((declaration, offset + struct.calcsize("<" + layout), struct.calcsize(code),
                                int(code in "iq")))
        layout += code
    return lines, layout


class KernelEvents:
    def __init__(self, *names: str, machine: str = "x86_64", stacks: bool = False,
                 print_formats: dict[str, str] | None = None, **attributes: Any):
        """`attributes` go to each event."""
        self.recording = Recording(machine)
        self.recording.time = 0
        fields = attributes.pop("fields", BASIC) | Field.RAW | (Field.CALLCHAIN if stacks else 0)
        self.events, self.layouts, formats = {}, {}, []
        for number, name in enumerate(names, 300):
            self.events[name] = self.recording.event(name, fields, type=2, config=number, **attributes)
            (common, _), (own, layout) = _parse(_COMMON, 0), _parse(FORMATS[name][0], 8)
            self.layouts[name] = "HBBi" + layout
            system, short_name = name.split(":")
            print_format = (print_formats or {}).get(name, FORMATS[name][1])
            formats.append((system, f"name: {short_name}\nID: {number}\nformat:\n{common}\n{own}\n"
                                    f"print fmt: {print_format}\n"))
        self.recording.features[FEATURE_TRACING_DATA] = tracing_data(formats, self.recording.pack)
        self.idle = Thread(self.recording, 0, 0)

    def process(self, comm: str, pid: int) -> Thread:
        return self.recording.process(comm, pid, time=1)

    def record_on(self, *cpus: int) -> None:
        """Writes the index of ids, which says that each event was opened on these CPUs, or with -1 on any. Its own
        id is the first's."""
        entries = [word for event in self.recording.events for n, cpu in enumerate(cpus)
                   for word in (event.id + 1000 * n, n, cpu, -1)]
        self.recording.raw(ID_INDEX, self.recording.pack.words(len(entries) // 4, *entries))

    def fire(self, name: str, time: int, cpu: int, thread: Thread, *values: Any, stack: Sequence[int] = (),
             context: int = 0, ip: int = KERNEL) -> None:
        event = self.events[name]
        raw = self.recording.pack(self.layouts[name], event.config, context, 0, thread.tid, *values)
        thread.sample(event, ip, time=time, cpu=cpu, raw=raw, callchain=stack)

    def switch(self, time: int, cpu: int, stopping: Thread, starting: Thread, state: int = SLEEPING,
               host_offset: int = 0, **more: Any) -> None:
        """In a pid namespace, the host's tids are higher by `host_offset`."""
        first, second = (thread.tid and thread.tid + host_offset for thread in (stopping, starting))
        self.fire("sched:sched_switch", time, cpu, stopping, b"", first, 120, state, b"", second, 120, **more)

    def wake(self, time: int, cpu: int, waker: Thread, tid: int, name: str = "sched:sched_waking", **more: Any) -> None:
        self.fire(name, time, cpu, waker, b"", tid, 120, cpu, **more)

    def begin(self, time: int, cpu: int, thread: Thread, lock: int, flags: int, **more: Any) -> None:
        self.fire("lock:contention_begin", time, cpu, thread, lock, flags, **more)

    def end(self, time: int, cpu: int, thread: Thread, lock: int) -> None:
        self.fire("lock:contention_end", time, cpu, thread, lock, 0)

    def futex(self, start: int, end: int, thread: Thread, address: int, operation: int, value: int = 2, result: int = 0,
              **more: Any) -> None:
        self.fire("syscalls:sys_enter_futex", start, 0, thread, 202, 0, address, operation, value, **more)
        self.fire("syscalls:sys_exit_futex", end, 1, thread, 202, 0, result)
