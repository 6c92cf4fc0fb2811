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
--   cacheline_size INTEGER  the size of a line, for `layout_svg`
CREATE TEMP VIEW report_layout AS
WITH hits AS MATERIALIZED (
    -- An access that could be to several members, such as `u.{a|b}`, gets a row of its own below their union.
    SELECT event, type, type_id, member_id, iif(instr(field, '{'), field, NULL) AS candidates,
           min(type_offset) AS type_offset, max(field_size) AS field_size, min(cacheline) AS cacheline,
           sum(samples) AS samples, sum(period) AS period, sum(loads) AS loads, sum(stores) AS stores
    FROM dtprof_data_types
    WHERE field IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
), types AS MATERIALIZED (
    SELECT event, type, type_id, sum(period) AS total FROM hits GROUP BY 1, 2, 3
), members AS MATERIALIZED (
    SELECT t.*, m.member_id, m.ordinal, m.type_offset, m.field_size, m.field, m.field_type, m.cacheline, m.hole_after,
           m.cacheline_size
    FROM types t CROSS JOIN dtprof_type_members m ON m.type_id = t.type_id
), member_hits AS MATERIALIZED (
    -- With this test in the join below, SQLite scans all hits for each member.
    SELECT * FROM hits WHERE candidates IS NULL
), lines AS (
    SELECT m.*, h.samples, h.period, h.loads, h.stores
    FROM members m LEFT JOIN member_hits h ON h.event = m.event AND h.member_id = m.member_id
    UNION ALL
    SELECT t.*, NULL, m.ordinal + 0.5, h.type_offset, h.field_size, h.candidates, NULL, h.cacheline, NULL, NULL,
           h.samples, h.period, h.loads, h.stores
    FROM types t JOIN hits h USING (event, type_id)
    LEFT JOIN members m ON m.event = h.event AND m.member_id = h.member_id
    WHERE h.candidates IS NOT NULL
)
SELECT event, type, type_offset, field_size, field, field_type, cacheline,
       round(100.0 * coalesce(period, 0) / total, 2) AS percent, coalesce(samples, 0) AS samples,
       coalesce(loads, 0) AS loads, coalesce(stores, 0) AS stores, hole_after, type_id,
       max(cacheline_size) OVER (PARTITION BY event, type) AS cacheline_size
FROM lines
ORDER BY event, total DESC, type, type_id, ordinal NULLS LAST, type_offset, field;
