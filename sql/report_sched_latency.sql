-- How long each thread waits for a CPU once it is woken or preempted, like `perf sched latency -p`. The longest total
-- comes first.
--
--   comm TEXT  the thread's last name
--   pid INTEGER  the process
--   tid INTEGER  the thread
--   waits INTEGER  how many waits were measured
--   wait_time INTEGER  their nanoseconds
--   mean_wait INTEGER  their mean
--   max_wait INTEGER  the nanoseconds of the longest
--   max_wait_start INTEGER  the time at which it began
--   unmeasured INTEGER  further waits, whose length is not known, as when the waking was not recorded
CREATE TEMP VIEW report_sched_latency AS
SELECT comm, pid, tid, waits, wait_time, wait_time / waits AS mean_wait, max_wait, max_wait_start, unmeasured
FROM dtprof_latency_counts
ORDER BY wait_time DESC, tid, start_time
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_latency_counts WHERE waits > 0), -1,
          dtprof_error('the recording shows no wait for a CPU from start to end; record with `perf sched record`, or '
                       || '`perf record -a -e sched:sched_switch,sched:sched_waking`, with no -C, -F or -c'));
