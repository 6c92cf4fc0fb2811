-- Hot loops and their trip counts. A loop runs from the target of a backward jump within one function to the last such
-- jump. From a trace the figures are exact; from branch stacks, `trips` is an estimate.
--
--   event TEXT  the event
--   percent REAL  the share of the event's backward jumps
--   back_branches INTEGER  how often it jumped back to its head
--   iterations INTEGER  how often its head ran
--   entries INTEGER  how often it was entered from outside
--   trips REAL  iterations for each entry; NULL if no entry was seen
--   dso TEXT  the binary
--   symbol TEXT  the function
--   head TEXT  its first instruction
--   head_address INTEGER  the same as an address in the binary
--   tail_address INTEGER  its last jump back
--   source_file TEXT  the head's source file
--   source_line INTEGER  its line
CREATE TEMP VIEW report_loops AS
WITH jumps AS MATERIALIZED (
    SELECT event, to_binary_id AS binary_id, to_symbol_address AS function, from_address, to_address, branches,
           kind != 'call' AND from_binary_id = to_binary_id AND from_symbol_address = to_symbol_address AS is_local,
           to_dso, to_symbol, addr_to, to_source_file, to_source_line
    FROM dtprof_branch_counts
    WHERE kind IN ('jcc', 'jmp', 'call')
), ranges AS MATERIALIZED (
    SELECT event, binary_id, symbol_address AS function, start_address, end_address, next_address, executions,
           fallthroughs
    FROM dtprof_range_counts
), loops AS MATERIALIZED (
    SELECT event, binary_id, function, to_address AS head, max(from_address) AS tail, sum(branches) AS back_branches,
           to_dso, to_symbol, addr_to, to_source_file, to_source_line
    FROM jumps
    WHERE is_local AND to_address <= from_address
    GROUP BY event, binary_id, to_address
), arrivals AS (
    SELECT l.event, l.binary_id, head, iif(is_local AND from_address BETWEEN head AND tail, 0, branches) AS entries,
           iif(to_address = head, branches, 0) AS iterations
    FROM loops l CROSS JOIN jumps j USING (event, binary_id, function)
    WHERE to_address BETWEEN head AND tail
    UNION ALL
    SELECT l.event, l.binary_id, head, iif(next_address = head, fallthroughs, executions),
           iif(next_address = head, fallthroughs, executions)
    FROM loops l CROSS JOIN ranges r USING (event, binary_id, function)
    WHERE start_address < head AND (end_address >= head OR next_address = head)
)
SELECT event, round(100.0 * back_branches / sum(back_branches) OVER (PARTITION BY event), 2) AS percent,
       back_branches, iterations, entries, round(1.0 * iterations / entries, 1) AS trips, to_dso AS dso,
       to_symbol AS symbol, addr_to AS head, loops.head AS head_address, tail AS tail_address,
       to_source_file AS source_file, to_source_line AS source_line
FROM (SELECT event, binary_id, head, sum(entries) AS entries, sum(iterations) AS iterations
      FROM arrivals GROUP BY event, binary_id, head)
JOIN loops USING (event, binary_id, head)
ORDER BY event, back_branches DESC, dso, head_address;
