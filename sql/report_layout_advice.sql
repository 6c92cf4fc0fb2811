-- For each sampled struct: its holes, its hot members, and an order that puts them on fewer cache lines.
--
--   type TEXT  the struct or class
--   loads INTEGER  samples that read it, of all events together
--   stores INTEGER  samples that write it
--   advice TEXT  what to do; no order is advised from fewer than 100 samples
--   lines_before INTEGER  the cache lines that its hot members touch
--   lines_after INTEGER  the same in the advised order; NULL if none is better
--   type_size INTEGER  its size in bytes
--   size_after INTEGER  its size in the advised order
--   holes INTEGER  how many gaps its members leave
--   hole_bytes INTEGER  their size
--   hot_fields TEXT  the members with at least 1% of its accesses
--   written_fields TEXT  the hot members that are often written
--   read_beside_written TEXT  the read-mostly hot members that share a line with one of those
--   member_order TEXT  the advised order
--   member_offsets TEXT  the offsets in that order; `byte:bit` for a bit-field
CREATE TEMP VIEW report_layout_advice AS
SELECT type, loads, stores, summary AS advice, lines_before, lines_after, type_size, size_after, holes, hole_bytes,
       hot_fields, written_fields, read_beside_written, member_order, member_offsets
FROM dtprof_layout_advice
ORDER BY loads + stores DESC, type, type_id;
