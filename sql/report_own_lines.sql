-- Samples by the program's own source line. Library code is charged to the line that inlined it, or, in a recording with
-- call stacks, to the line that called it.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   self_percent REAL  the share spent in the line itself, and not in a library
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   dso TEXT  the binary
--   function TEXT  the function that has the line, whether it was inlined or not
--   source_file TEXT  its file
--   source_line INTEGER  the line
--   callee TEXT  the costliest library function that the line runs, if that is a twentieth of its period
--   written_by TEXT  program; or package or system, for samples with no line of the program's in sight
CREATE TEMP VIEW report_own_lines AS
WITH lines AS (
    -- SQLite takes `callee` from the row that has the max().
    SELECT event, dso, function, source_file, source_line, written_by, sum(samples) AS samples, sum(period) AS period,
           sum(iif(callee IS NULL, period, 0)) AS self_period, max(iif(callee IS NULL, -1, period)) AS callee_period,
           callee
    FROM dtprof_own_line_counts
    GROUP BY event, dso, function, source_file, source_line
)
SELECT event, round(100.0 * period / sum(period) OVER (PARTITION BY event), 2) AS percent,
       round(100.0 * self_period / sum(period) OVER (PARTITION BY event), 2) AS self_percent,
       samples, period, dso, function, source_file, source_line, iif(callee_period >= period / 20.0, callee, NULL) AS callee,
       written_by
FROM lines
ORDER BY event, period DESC, dso, function, source_file, source_line;
