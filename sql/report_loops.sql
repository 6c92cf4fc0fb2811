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
SELECT event, round(100.0 * back_branches / sum(back_branches) OVER (PARTITION BY event), 2) AS percent,
       back_branches, iterations, entries, round(1.0 * iterations / entries, 1) AS trips, dso, symbol, head,
       address AS head_address, tail_address, source_file, source_line
FROM dtprof_loop_counts
ORDER BY event, back_branches DESC, dso, head_address;
