-- Samples by source line, like `perf report -s srcline`. `report_own_lines` charges library code to the program's lines.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   dso TEXT  the binary
--   symbol TEXT  the function
--   source_file TEXT  the file of the innermost inlined code
--   source_line INTEGER  its line
CREATE TEMP VIEW report_lines AS
WITH totals AS MATERIALIZED (SELECT event, sum(period) AS period FROM dtprof_line_counts GROUP BY event)
SELECT event, round(100.0 * period / (SELECT period FROM totals WHERE event = counts.event), 2) AS percent,
       samples, period, dso, symbol, source_file, source_line
FROM dtprof_line_counts AS counts
ORDER BY event, period DESC, dso, symbol, source_file, source_line;
