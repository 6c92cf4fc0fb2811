-- Every member of each sampled type, in order, with its samples and the holes, like `perf annotate --data-type` and
-- pahole together.
--
--   event TEXT  the event
--   type TEXT  the struct, union or class
--   type_offset INTEGER  where the member starts
--   field_size INTEGER  its size in bytes
--   field TEXT  its path
--   field_type TEXT  its type
--   cacheline INTEGER  the line in which it starts
--   percent REAL  its share of the type's period
--   samples INTEGER  how many samples; those of a nested member are in that member's own row
--   loads INTEGER  how many of them read it
--   stores INTEGER  how many write it
--   hole_after INTEGER  unused bytes after it
--   type_id INTEGER  tells apart types of one name
CREATE TEMP VIEW report_layout AS
WITH hits AS MATERIALIZED (
    -- An access that could be to several of a type's own members, such as `{a|b}`, gets a row of its own.
    SELECT event, type, type_id, member_id, iif(member_id IS NULL, field, NULL) AS candidates,
           min(type_offset) AS type_offset, min(cacheline) AS cacheline,
           sum(samples) AS samples, sum(period) AS period, sum(loads) AS loads, sum(stores) AS stores
    FROM dtprof_data_types
    WHERE field IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
), types AS MATERIALIZED (
    SELECT event, type, type_id, sum(period) AS total FROM hits GROUP BY 1, 2, 3
), lines AS (
    SELECT t.*, m.ordinal, m.type_offset, m.field_size, m.field, m.field_type, m.cacheline, m.hole_after,
           h.samples, h.period, h.loads, h.stores
    FROM types t
    CROSS JOIN dtprof_type_members m ON m.type_id = t.type_id
    LEFT JOIN hits h ON h.event = t.event AND h.member_id = m.member_id
    UNION ALL
    SELECT t.*, NULL, h.type_offset, NULL, h.candidates, NULL, h.cacheline, NULL, h.samples, h.period, h.loads, h.stores
    FROM types t JOIN hits h USING (event, type_id)
    WHERE h.member_id IS NULL
)
SELECT event, type, type_offset, field_size, field, field_type, cacheline,
       round(100.0 * coalesce(period, 0) / total, 2) AS percent, coalesce(samples, 0) AS samples,
       coalesce(loads, 0) AS loads, coalesce(stores, 0) AS stores, hole_after, type_id
FROM lines
ORDER BY event, total DESC, type, type_id, ordinal NULLS LAST, type_offset, field;
