-- A profile for BOLT, in the text that `perf2bolt -pa` reads. Select `line` for one event and binary.
--
--   event TEXT  the event
--   dso TEXT  the binary
--   line TEXT  a line of the profile
CREATE TEMP VIEW report_bolt AS
WITH jumps AS MATERIALIZED (
    SELECT event, from_dso, from_address, to_dso, to_address, from_binary_id IS to_binary_id AS is_inside, branches,
           mispredicted
    FROM dtprof_branch_counts
    WHERE addr_from IS NOT NULL AND addr_to IS NOT NULL
      AND (kind IS NULL AND from_address IS NOT NULL OR kind IN ('jcc', 'jmp', 'call', 'return'))
), lines AS (
    SELECT event, from_dso AS dso, printf('B %x %s', from_address, iif(is_inside, printf('%x', to_address), 'X:0')) AS ends,
           branches AS count, coalesce(mispredicted, 0) AS mispredicted
    FROM jumps WHERE from_address IS NOT NULL
    UNION ALL
    SELECT event, to_dso, printf('B X:0 %x', to_address), branches, coalesce(mispredicted, 0)
    FROM jumps WHERE to_address IS NOT NULL AND NOT is_inside
    UNION ALL
    SELECT event, dso, printf('F %x %x', start_address, iif(goes_on, next_address, end_address)),
           iif(goes_on, fallthroughs, executions - fallthroughs), NULL
    FROM dtprof_range_counts CROSS JOIN (SELECT 0 AS goes_on UNION ALL SELECT 1) WHERE start_address IS NOT NULL
)
SELECT event, dso, ends || ' ' || sum(count) || coalesce(' ' || sum(mispredicted), '') AS line
FROM lines
WHERE count > 0
GROUP BY event, dso, ends
ORDER BY event, dso, ends;
