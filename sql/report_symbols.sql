-- Samples by function, like `perf report -s dso,sym`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   dso TEXT  the binary
--   symbol TEXT  the function
CREATE TEMP VIEW report_symbols AS
-- A window function would take half as long again.
WITH totals AS MATERIALIZED (SELECT event, sum(period) AS period FROM dtprof_symbol_totals GROUP BY event)
SELECT event, round(100.0 * period / (SELECT period FROM totals WHERE event = counts.event), 2) AS percent,
       samples, period, dso, symbol
FROM dtprof_symbol_totals AS counts
ORDER BY event, period DESC, dso, symbol;
