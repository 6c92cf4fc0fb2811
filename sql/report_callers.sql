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
CREATE TEMP VIEW report_callers AS
WITH callees AS MATERIALIZED (
    SELECT event, dso, symbol, period, sum(self_period) OVER (PARTITION BY event) AS total FROM dtprof_frame_counts
)
SELECT c.event, round(100.0 * c.period / f.total, 2) AS percent, round(100.0 * c.period / f.period, 2) AS callee_percent,
       c.samples, c.period, caller, callee, caller_dso, callee_dso
FROM dtprof_call_counts c CROSS JOIN callees f ON f.event = c.event AND f.dso IS callee_dso AND f.symbol IS callee
ORDER BY c.event, f.period DESC, callee_dso, callee, c.period DESC, caller_dso, caller
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_frame_counts) OR NOT EXISTS (SELECT 1 FROM dtprof_samples), -1,
          dtprof_error('the recording has no call stacks; record with `perf record -g` or `--call-graph dwarf`'));
