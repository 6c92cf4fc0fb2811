-- A profile for AutoFDO, in the text that `create_gcov --profiler=text` reads: ranges, single addresses and branches,
-- each list after its length, by file offset. Select `line` for one event and binary.
--
--   event TEXT  the event
--   dso TEXT  the binary
--   line TEXT  a line of the profile
CREATE TEMP VIEW report_autofdo AS
WITH bases AS MATERIALIZED (
    SELECT binary_id, min(base_address) AS base FROM dtprof_binaries GROUP BY binary_id
), entries AS MATERIALIZED (
    SELECT event, dso, 1 AS list, start_address - base AS first, end_address - base AS second, sum(executions) AS count
    FROM dtprof_range_counts JOIN bases USING (binary_id)
    WHERE start_address IS NOT NULL
    GROUP BY event, dso, first, second
    UNION ALL
    SELECT event, from_dso, 3, from_address - base AS first,
           -- AutoFDO counts a function's calls at its start, which a call to a local entry skips.
           iif(to_binary_id = from_binary_id, iif(addr_to = to_symbol, to_symbol_address, to_address) - base, 0) AS second,
           sum(branches)
    FROM dtprof_branch_counts JOIN bases ON binary_id = from_binary_id
    WHERE from_address IS NOT NULL AND (kind IS NULL AND addr_to IS NOT NULL OR kind IN ('jcc', 'jmp', 'call', 'return'))
    GROUP BY event, from_dso, first, second
)
SELECT event, dso, line
FROM (SELECT event, dso, list, first, second, printf(iif(list = 1, '%x-%x:%d', '%x->%x:%d'), first, second, count) AS line
      FROM entries
      UNION ALL
      SELECT event, dso, counted, NULL, NULL, CAST(sum(list = counted) AS TEXT)
      FROM entries CROSS JOIN (SELECT 1 AS counted UNION ALL SELECT 2 UNION ALL SELECT 3)
      GROUP BY event, dso, counted)
ORDER BY event, dso, list, first, second;
