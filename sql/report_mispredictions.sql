-- The branches that were mispredicted most often. Only taken branches are recorded, so one that was wrongly predicted
-- to be taken does not count.
--
--   event TEXT  the event
--   percent REAL  the share of the event's mispredictions
--   mispredicted INTEGER  how often it was mispredicted
--   branches INTEGER  how often it was taken
--   miss_percent REAL  the first as a share of the second
--   targets INTEGER  how many different targets it had
--   kind TEXT  as in `branches`
--   dso TEXT  the binary
--   addr_from TEXT  the branch
--   source_file TEXT  its source file
--   source_line INTEGER  its line
CREATE TEMP VIEW report_mispredictions AS
SELECT event, round(100.0 * sum(mispredicted) / sum(sum(mispredicted)) OVER (PARTITION BY event), 2) AS percent,
       sum(mispredicted) AS mispredicted, sum(branches) AS branches,
       round(100.0 * sum(mispredicted) / sum(branches), 2) AS miss_percent, count(DISTINCT addr_to) AS targets,
       kind, from_dso AS dso, addr_from, from_source_file AS source_file, from_source_line AS source_line
FROM dtprof_branch_counts
GROUP BY event, from_binary_id, from_address, from_dso, addr_from, kind, from_source_file, from_source_line
HAVING sum(mispredicted) > 0
ORDER BY event, mispredicted DESC, dso, addr_from, kind;
