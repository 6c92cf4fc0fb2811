-- Each function with its callers, the costliest function first, like `perf report -g caller`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period spent under this call
--   callee_percent REAL  the share of the callee's period that comes from this caller
--   samples INTEGER  samples with the call on their stack
--   period INTEGER  the sum of their periods
--   caller TEXT  the calling function
--   callee TEXT  the function called
--   caller_dso TEXT  the caller's binary
--   callee_dso TEXT  the callee's binary
--   inlined TEXT  yes if the callee was inlined into this caller, or partly if some samples have a real call
CREATE TEMP VIEW report_callers AS
WITH totals AS MATERIALIZED (
    SELECT event, sum(self_period) AS total FROM dtprof_frame_counts GROUP BY event
    LIMIT iif(EXISTS (SELECT 1 FROM dtprof_frame_counts) OR NOT EXISTS (SELECT 1 FROM dtprof_samples), -1,
              dtprof_error('the recording has no call stacks; record with `perf record -g` or `--call-graph dwarf`'))
)
SELECT event, round(100.0 * period / total, 2) AS percent, round(100.0 * period / callee_period, 2) AS callee_percent,
       samples, period, caller, callee, caller_dso, callee_dso,
       CASE inlined_samples WHEN 0 THEN NULL WHEN samples THEN 'yes' ELSE 'partly' END AS inlined
FROM totals CROSS JOIN dtprof_call_counts USING (event)
ORDER BY event, callee_period DESC, callee_dso, callee, period DESC, caller_dso, caller;
