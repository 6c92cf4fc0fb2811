-- Fields in the current recording against the one named `baseline`. They are matched by name, so the layout may differ.
--
--   event TEXT  the event's plain name, by which events are matched
--   percent REAL  the share of the event's period now
--   baseline_percent REAL  the share in the baseline
--   period INTEGER  the period now
--   baseline_period INTEGER  the period in the baseline
--   change INTEGER  the first less the second
--   samples INTEGER  how many samples there are now
--   baseline_samples INTEGER  how many there were
--   type TEXT  the type accessed
--   field TEXT  the member
--   type_reason TEXT  why there is no type
CREATE TEMP VIEW report_type_diff AS
WITH both AS (
    SELECT 1 AS is_current, e.name AS event, d.type, field, type_reason, samples, period
    FROM dtprof_data_types d JOIN dtprof_events e USING (event)
    UNION ALL
    SELECT 0, e.name, d.type, field, type_reason, samples, period
    FROM dtprof_data_types('baseline') d JOIN dtprof_events('baseline') e USING (event)
), sums AS (
    SELECT event, type, field, type_reason, sum(is_current * period) AS period, sum((NOT is_current) * period) AS baseline_period,
           sum(is_current * samples) AS samples, sum((NOT is_current) * samples) AS baseline_samples
    FROM both
    GROUP BY event, type, field, type_reason
)
SELECT event, round(100.0 * period / sum(period) OVER (PARTITION BY event), 2) AS percent,
       round(100.0 * baseline_period / sum(baseline_period) OVER (PARTITION BY event), 2) AS baseline_percent,
       period, baseline_period, period - baseline_period AS change, samples, baseline_samples, type, field, type_reason
FROM sums
ORDER BY event, abs(change) DESC, type, field, type_reason;
