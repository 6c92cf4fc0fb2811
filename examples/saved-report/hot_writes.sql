-- The fields that are written most, with the functions that write them.
CREATE TEMP VIEW hot_writes AS
SELECT event, sum(samples) AS samples, type, field, group_concat(DISTINCT symbol) AS writers
FROM sample_counts
WHERE access IN ('store', 'load-store') AND field IS NOT NULL
GROUP BY event, type, field
ORDER BY event, samples DESC;
