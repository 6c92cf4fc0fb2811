-- The 1,000 cache lines that moved between cores most often, like the first table of `perf c2c report`, which stops at
-- 0.1%. `cachelines` has the rest.
--
--   percent REAL  the share of all HITM and peer loads
--   contention INTEGER  `hitm` plus `peer`
--   address_space INTEGER  as in `cachelines`
--   pid INTEGER  its process
--   line_address INTEGER  the line
--   hitm INTEGER  loads that found it modified in another core's cache
--   local_hitm INTEGER  those where that core is on the same node
--   remote_hitm INTEGER  those where it is on another
--   peer INTEGER  loads served by another core's cache, on Arm
--   loads INTEGER  all its sampled loads
--   stores INTEGER  all its sampled stores
--   cpus INTEGER  how many CPUs accessed it
--   threads INTEGER  how many threads
--   type TEXT  the type of its most contended access
--   data_symbol TEXT  the global variable there
CREATE TEMP VIEW report_c2c AS
SELECT round(percent, 2) AS percent, hitm + peer AS contention, address_space, pid, line_address, hitm, local_hitm,
       remote_hitm, peer, loads, stores, cpus, threads, type, data_symbol
FROM dtprof_cachelines
WHERE contended = 1 AND rank <= 1000
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM dtprof_memory_note WHERE dtprof_error(note)
ORDER BY contention DESC, address_space, line_address;
