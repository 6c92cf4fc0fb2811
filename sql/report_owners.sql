-- Samples by the program's own member or variable that holds the memory: whose container, whose lock, whose array.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period
--   samples INTEGER  how many samples
--   period INTEGER  the sum of their periods
--   owner TEXT  the member, as `Type.member`, or the variable
--   owner_function TEXT  the function that has it, if it is a local variable
--   owner_reason TEXT  why there is no owner
--   advice TEXT  how to record so that there is one
CREATE TEMP VIEW report_owners AS
SELECT event, round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY event), 2) AS percent,
       sum(samples) AS samples, sum(period) AS period, owner, owner_function, owner_reason,
       CASE owner_reason
           WHEN 'no stack' THEN 'record with --call-graph dwarf, or -g for a kernel'
           WHEN 'caller not known' THEN 'record with --call-graph dwarf, and keep the callers'' binaries'
           WHEN 'several owners' THEN 'record with -d, which tells globals apart; or see the code in report_annotate'
       END AS advice
FROM dtprof_owner_counts
GROUP BY event, owner, owner_function, owner_reason
ORDER BY event, period DESC, owner, owner_function, owner_reason;
