-- Samples by the field that they access, like `perf report -s type,typeoff`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   exact_samples INTEGER  how many of them are exact; the others may have skidded from an earlier instruction
--   period INTEGER  the sum of their periods
--   type TEXT  the type accessed
--   type_offset INTEGER  the offset accessed
--   field TEXT  the member there, or a scalar's global variable
--   type_reason TEXT  why there is no type
CREATE TEMP VIEW report_fields AS
SELECT event, round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY event), 2) AS percent,
       sum(samples) AS samples, sum(exact_samples) AS exact_samples, sum(period) AS period,
       type, type_offset, coalesce(field, global_name) AS field, type_reason
FROM dtprof_data_types
GROUP BY event, type, type_offset, field, type_reason, global_name
ORDER BY event, period DESC, type, type_offset, field, type_reason;
