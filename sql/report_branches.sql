-- Taken branches by source and target, like `perf report -F overhead,comm,dso,addr_from,addr_to`.
--
--   event TEXT  the event
--   percent REAL  the share of the event's branches
--   branches INTEGER  how many were taken
--   comm TEXT  the thread's name
--   dso TEXT  the binary of the branch
--   addr_from TEXT  the branch
--   addr_to TEXT  its target
--   to_dso TEXT  the binary of the target
--   to_mode TEXT  `kernel` if the target is in the kernel, else `user`
CREATE TEMP VIEW report_branches AS
SELECT event, round(100.0 * sum(branches) / sum(sum(branches)) OVER (PARTITION BY event), 2) AS percent,
       sum(branches) AS branches, comm, from_dso AS dso, addr_from, addr_to, to_dso, to_mode
FROM dtprof_branch_counts
GROUP BY event, comm, from_dso, addr_from, addr_to, to_dso, to_mode
ORDER BY event, branches DESC, comm, dso, addr_from, addr_to
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_branch_counts) OR NOT EXISTS (SELECT 1 FROM dtprof_samples), -1,
          dtprof_error('the recording has no branches; they need a processor with branch stacks (`perf record -b`) or trace'));
