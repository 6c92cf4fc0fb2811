-- The fields that collide in cache lines, with the function that writes one and the function that then misses on the
-- other. False sharing comes first: padding or moving a field cures it. True sharing needs another algorithm.
--
--   percent REAL  the share of the HITM and peer loads that have a known writer
--   sharing TEXT  `false sharing`, or `true sharing` if the two access the same bytes
--   objects TEXT  `one object` or `neighbouring objects`; NULL without types
--   written_field TEXT  such as `struct stats.hits`; without a type, the variable or the offset in the line
--   writer TEXT  the function that writes it
--   read_field TEXT  the field whose loads missed
--   reader TEXT  the function that reads it
--   hitm INTEGER  the reader's HITM loads that fall to this writer
--   peer INTEGER  the same for peer loads, on Arm
--   lines INTEGER  in how many cache lines the two collide
--   line_address INTEGER  the lowest of those
CREATE TEMP VIEW report_false_sharing AS
WITH pairs AS MATERIALIZED (
    SELECT sharing, objects,
           coalesce(writer_type || '.' || writer_field, writer_data_symbol, writer_type, '+' || writer_line_offset) AS written_field,
           writer_symbol AS writer,
           coalesce(reader_type || '.' || reader_field, reader_data_symbol, reader_type, '+' || reader_line_offset) AS read_field,
           reader_symbol AS reader, sum(hitm) AS hitm, sum(peer) AS peer,
           count(DISTINCT printf('%d %d', address_space, line_address)) AS lines, min(line_address) AS line_address
    FROM dtprof_cacheline_conflicts
    GROUP BY writer, reader, written_field, read_field, sharing, objects
)
SELECT round(100.0 * (hitm + peer) / (SELECT sum(hitm + peer) FROM pairs), 2) AS percent, * FROM pairs
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM dtprof_memory_note WHERE dtprof_error(note)
ORDER BY sharing, percent DESC, hitm DESC, peer DESC, written_field, writer, read_field, reader, objects;
