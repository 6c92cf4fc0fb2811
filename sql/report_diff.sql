-- Functions in the current recording against the one named `baseline`, like `perf diff`. They are matched by name,
-- with clones such as `.isra.0` folded, even if the program's file was renamed.
--
--   event TEXT  the event's plain name, by which events are matched
--   percent REAL  the share of the event's period now
--   baseline_percent REAL  the share in the baseline
--   period INTEGER  the period now
--   baseline_period INTEGER  the period in the baseline
--   change INTEGER  the first less the second
--   samples INTEGER  how many samples there are now
--   baseline_samples INTEGER  how many there were
--   symbol TEXT  the function
--   dso TEXT  its binary
CREATE TEMP VIEW report_diff AS
WITH both AS (
    SELECT 1 AS is_current, e.name AS event, dso, base_symbol(symbol) AS symbol, samples, period
    FROM dtprof_symbol_counts JOIN dtprof_events e USING (event)
    UNION ALL
    SELECT 0, e.name, dso, base_symbol(symbol) AS symbol, samples, period
    FROM dtprof_symbol_counts('baseline') JOIN dtprof_events('baseline') e USING (event)
), sums AS (
    SELECT event, symbol, coalesce(min(iif(is_current, dso, NULL)), min(dso)) AS dso,
           sum(is_current * period) AS period, sum((NOT is_current) * period) AS baseline_period,
           sum(is_current * samples) AS samples, sum((NOT is_current) * samples) AS baseline_samples
    FROM both
    GROUP BY event, symbol, iif(symbol IS NULL, dso, NULL)
)
SELECT event, round(100.0 * period / sum(period) OVER (PARTITION BY event), 2) AS percent,
       round(100.0 * baseline_period / sum(baseline_period) OVER (PARTITION BY event), 2) AS baseline_percent,
       period, baseline_period, period - baseline_period AS change, samples, baseline_samples, symbol, dso
FROM sums
ORDER BY event, abs(change) DESC, symbol, dso;
