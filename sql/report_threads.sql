-- Samples by thread, like `perf report -s pid`, with when each ran and on what. A thread has a row for each of
-- its names.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   comm TEXT  the thread's name
--   pid INTEGER  the process
--   tid INTEGER  the thread
--   activity TEXT  a character for each row of `report_timeline`: `.` for no sample, else from 1 up to 9 for the busiest
--   symbol_percent REAL  the share of the thread's period that its hottest function has
--   dso TEXT  that function's binary
--   symbol TEXT  that function
CREATE TEMP VIEW report_threads AS
WITH totals AS MATERIALIZED (SELECT event, total(period) AS period FROM dtprof_thread_counts GROUP BY event)
SELECT event, round(100.0 * period / (SELECT period FROM totals WHERE event = counts.event), 2) AS percent, samples,
       period, comm, pid, tid, activity, round(100.0 * symbol_period / period, 2) AS symbol_percent, dso, symbol
FROM dtprof_thread_counts AS counts
ORDER BY event, period DESC, tid, first_time, comm;
