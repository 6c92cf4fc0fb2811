-- Where each thread waits while it is off the CPU, and who wakes it. The longest total comes first, except that idle
-- kernel threads come last. `flame_graph(folded, wait_time)` draws it.
--
--   percent REAL  the share of all the time measured
--   wait_time INTEGER  nanoseconds from stopping until running again
--   waits INTEGER  how many waits were measured
--   max_wait INTEGER  the nanoseconds of the longest
--   unmeasured INTEGER  further waits, whose length is not known
--   comm TEXT  the thread's name
--   pid INTEGER  the process
--   tid INTEGER  the thread
--   state TEXT  R if it was preempted, S for sleeping, D for uninterruptible, I for idle
--   caller TEXT  the function that waits
--   waker TEXT  the name of the thread that ended the most of this time, or `[interrupt]`
--   waker_tid INTEGER  that thread
--   waker_percent REAL  its share of this time
--   stack_id INTEGER  a stack with these functions, in `frames`
--   folded TEXT  the thread's name, and then the stack: `comm;main;f;g`
CREATE TEMP VIEW report_off_cpu AS
SELECT round(100.0 * wait_time / (SELECT total(wait_time) FROM dtprof_off_cpu_totals), 2) AS percent, wait_time, waits,
       max_wait, unmeasured, comm, pid, tid, state, caller, waker, waker_tid,
       round(100.0 * waker_time / wait_time, 2) AS waker_percent, stack_id,
       replace(coalesce(comm, ':' || tid), ';', ':') || coalesce(';' || folded, '') AS folded
FROM dtprof_off_cpu_totals
ORDER BY rank
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_off_cpu_totals WHERE wait_time > 0), -1,
          dtprof_error('the recording shows no wait from start to end; record with `perf record -g --switch-events '
                       || '-e sched:sched_switch,sched:sched_waking`, with no -C, -F or -c, or with `--off-cpu`'));
