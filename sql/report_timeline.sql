-- When the recording was busy, and with what, in up to 25 equal windows. Give one to the option `time` to look closer.
-- A clock's samples of idle CPUs count only in `samples`.
--
--   event TEXT  the event
--   time TEXT  the window, in seconds since the first sample
--   percent REAL  its share of the event's period
--   samples INTEGER  how many samples
--   cpus REAL  for `cpu-clock` and `task-clock`, how many CPUs were busy on average
--   bar TEXT  `percent`, drawn against the greatest
--   comm TEXT  the name of the busiest thread
--   tid INTEGER  that thread
--   symbol_percent REAL  the share of the window that the hottest function has, over all threads
--   dso TEXT  that function's binary
--   symbol TEXT  that function
CREATE TEMP VIEW report_timeline AS
SELECT event, time_window AS time, round(100.0 * busy_period / total(busy_period) OVER of_event, 2) AS percent, samples,
       round(cpus, 2) AS cpus,
       substr('##########', 1, iif(busy_period, max(1, round(10.0 * busy_period / max(busy_period) OVER of_event)), 0))
           AS bar,
       comm, tid, round(100.0 * symbol_period / busy_period, 2) AS symbol_percent, dso, symbol
FROM dtprof_time_counts
WINDOW of_event AS (PARTITION BY event)
ORDER BY event, start_time
LIMIT iif((SELECT count(start_time) > 0 OR count(*) = 0 FROM dtprof_time_counts), -1,
          dtprof_error('the samples have no times; record with `perf record -T`'));
