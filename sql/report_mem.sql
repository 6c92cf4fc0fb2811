-- Memory samples by where their data came from and by function, like `perf mem report -s mem,sym`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's weight, or of its samples if they have none
--   samples INTEGER  how many samples
--   total_weight INTEGER  the sum of their weights, usually cycles of latency
--   mean_weight REAL  for each sample
--   mem_op TEXT  load or store
--   mem_level TEXT  as in `samples`
--   mem_hit INTEGER  0 if it missed at that level
--   mem_remote INTEGER  1 if the data came from another NUMA node
--   dso TEXT  the binary
--   symbol TEXT  the function
CREATE TEMP VIEW report_mem AS
WITH totals AS MATERIALIZED (
    SELECT event, sum(total_weight) AS weight, sum(samples) AS samples FROM dtprof_memory_totals GROUP BY event
)
SELECT event, round(coalesce(100.0 * total_weight / (SELECT weight FROM totals WHERE event = counts.event),
                             100.0 * samples / (SELECT samples FROM totals WHERE event = counts.event)), 2) AS percent,
       samples, total_weight, round(1.0 * total_weight / samples, 1) AS mean_weight,
       mem_op, mem_level, mem_hit, mem_remote, dso, symbol
FROM dtprof_memory_totals AS counts
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM dtprof_memory_note WHERE dtprof_error(note)
ORDER BY event, total_weight DESC, samples DESC, dso, symbol, mem_op, mem_level, mem_hit, mem_remote;
