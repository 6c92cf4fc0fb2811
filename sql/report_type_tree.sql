-- Each type with its fields below it, and a group's events side by side, like
-- `perf report -s type,typeoff --hierarchy --group`.
--
--   events TEXT  the events of the group that have samples
--   percents TEXT  the row's share of each, in the same order
--   name TEXT  the type, or a field indented below it
--   event TEXT  the first of the events
--   percent REAL  the row's share of that one, by which rows are sorted
--   samples INTEGER  how many samples it has of that one
--   depth INTEGER  0 for a type, 1 for a field
--   type TEXT  the type accessed
--   type_offset INTEGER  the offset accessed
--   field TEXT  the member there, or a scalar's global variable
CREATE TEMP VIEW report_type_tree AS
WITH fields AS MATERIALIZED (
    SELECT event, coalesce(type, '(' || type_reason || ')') AS title, type, type_offset,
           coalesce(field, global_name) AS field, sum(samples) AS samples, sum(period) AS period
    FROM dtprof_data_types
    GROUP BY 1, 2, 3, 4, 5
), members AS MATERIALIZED (
    SELECT event, group_leader, event_index, sum(period) AS total,
           first_value(event) OVER (PARTITION BY group_leader ORDER BY event_index) AS first_event
    FROM fields JOIN dtprof_events USING (event)
    GROUP BY event
), nodes AS MATERIALIZED (
    SELECT event, title, type, 0 AS depth, NULL AS type_offset, NULL AS field, sum(samples) AS samples, sum(period) AS period
    FROM fields GROUP BY event, title
    UNION ALL
    SELECT event, title, type, 1, type_offset, field, samples, period FROM fields WHERE field IS NOT NULL
), shapes AS (
    SELECT DISTINCT group_leader, title, type, depth, type_offset, field FROM nodes JOIN members USING (event)
), cells AS (
    SELECT s.*, m.event, m.first_event, m.event_index, coalesce(n.samples, 0) AS samples,
           100.0 * coalesce(n.period, 0) / m.total AS share
    FROM shapes s JOIN members m USING (group_leader)
    LEFT JOIN nodes n ON n.event = m.event AND n.title = s.title AND n.depth = s.depth
                     AND n.type_offset IS s.type_offset AND n.field IS s.field
), lines AS (
    SELECT *, group_concat(event, ', ') OVER side_by_side AS events,
           group_concat(printf('%6.2f', share), ' ') OVER side_by_side AS percents
    FROM cells
    WINDOW side_by_side AS (PARTITION BY group_leader, title, depth, type_offset, field ORDER BY event_index
                            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT events, percents, iif(depth, printf('    +%d %s', type_offset, field), title) AS name,
       event, round(share, 2) AS percent, samples, depth, type, type_offset, field
FROM lines
WHERE event = first_event
ORDER BY event_index, max(share) OVER (PARTITION BY event, title) DESC, title, depth, share DESC, type_offset;
