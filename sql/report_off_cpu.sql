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
WITH wakers AS (
    SELECT comm, pid, tid, start_time, state, folded, waker, waker_tid, min(stack_id) AS stack_id, min(caller) AS caller,
           sum(wait_time) AS wait_time, iif(count(waits) = count(*), sum(waits), NULL) AS waits,
           sum(unmeasured) AS unmeasured,
           max(max(max_wait)) OVER (PARTITION BY tid, start_time, comm, state, folded) AS longest
    FROM dtprof_off_cpu_counts
    GROUP BY tid, start_time, comm, state, folded, waker_tid, waker
), stacks AS MATERIALIZED (
    -- With a single max(), the bare columns are those of its row.
    SELECT comm, pid, tid, start_time, state, folded, waker, waker_tid, stack_id, caller, longest,
           sum(wait_time) AS wait_time, iif(count(waits) = count(*), sum(waits), NULL) AS waits,
           sum(unmeasured) AS unmeasured, max(iif(coalesce(waker, waker_tid) IS NULL, -1, wait_time)) AS waker_time
    FROM wakers
    GROUP BY tid, start_time, comm, state, folded
)
SELECT round(100.0 * wait_time / (SELECT total(wait_time) FROM stacks), 2) AS percent, wait_time, waits,
       iif(waits IS NULL, NULL, longest) AS max_wait, unmeasured, comm, pid, tid, state, caller, waker, waker_tid,
       round(100.0 * nullif(waker_time, -1) / wait_time, 2) AS waker_percent, stack_id,
       replace(coalesce(comm, ':' || tid), ';', ':') || coalesce(';' || folded, '') AS folded
FROM stacks
ORDER BY state IS 'I', wait_time DESC, tid, start_time, comm, state, stacks.folded
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_off_cpu_counts WHERE wait_time > 0), -1,
          dtprof_error('the recording shows no wait from start to end; record with `perf record -g --switch-events '
                       || '-e sched:sched_switch,sched:sched_waking`, with no -C, -F or -c, or with `--off-cpu`'));
