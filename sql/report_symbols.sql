-- Samples by function, like `perf report -s dso,sym`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   dso TEXT  the binary
--   symbol TEXT  the function
CREATE TEMP VIEW report_symbols AS
SELECT event, round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY event), 2) AS percent,
       sum(samples) AS samples, sum(period) AS period, dso, symbol
FROM dtprof_symbol_counts
GROUP BY event, dso, symbol
ORDER BY event, period DESC, dso, symbol;
