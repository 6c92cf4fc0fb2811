-- Accesses to another NUMA node's memory or caches, by the type accessed.
--
--   event TEXT  the event
--   percent REAL  the share of the event's remote samples
--   remote_samples INTEGER  how many samples were remote
--   remote_ram INTEGER  how many of those came from memory; the others came from a cache, or from somewhere not said
--   remote_weight INTEGER  the sum of their weights
--   samples INTEGER  all memory samples on the type
--   remote_percent REAL  the share of those that were remote
--   type TEXT  the type accessed
CREATE TEMP VIEW report_remote_types AS
SELECT event, round(100.0 * remote_samples / sum(remote_samples) OVER (PARTITION BY event), 2) AS percent,
       remote_samples, remote_ram, remote_weight, samples, round(100.0 * remote_samples / samples, 2) AS remote_percent,
       type
FROM (SELECT event, type, sum(samples) AS samples, sum(samples) FILTER (WHERE mem_remote) AS remote_samples,
             sum(iif(mem_remote AND mem_level = 'RAM', samples, 0)) AS remote_ram,
             sum(total_weight) FILTER (WHERE mem_remote) AS remote_weight
      FROM dtprof_memory_counts
      GROUP BY event, type)
WHERE remote_samples > 0
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM dtprof_memory_note WHERE dtprof_error(note)
ORDER BY event, remote_samples DESC, type;
