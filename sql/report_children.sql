-- Functions with all that they call, like `perf report --children`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's period spent in the function and its callees
--   self_percent REAL  the share spent in the function itself
--   samples INTEGER  samples with the function on their stack
--   period INTEGER  the sum of their periods
--   self_period INTEGER  the period of the samples in the function itself
--   dso TEXT  the binary
--   symbol TEXT  the function
--   inlined TEXT  yes, or partly if some samples have it only as a function that was called
CREATE TEMP VIEW report_children AS
WITH totals AS MATERIALIZED (
    SELECT event, sum(self_period) AS total FROM dtprof_frame_counts GROUP BY event
    LIMIT iif(EXISTS (SELECT 1 FROM dtprof_frame_counts) OR NOT EXISTS (SELECT 1 FROM dtprof_samples), -1,
              dtprof_error('the recording has no call stacks; record with `perf record -g` or `--call-graph dwarf`'))
)
SELECT event, round(100.0 * period / total, 2) AS percent, round(100.0 * self_period / total, 2) AS self_percent,
       samples, period, self_period, dso, symbol,
       CASE inlined_samples WHEN 0 THEN NULL WHEN samples THEN 'yes' ELSE 'partly' END AS inlined
FROM totals CROSS JOIN dtprof_frame_counts USING (event)
ORDER BY event, period DESC, dso, symbol;
