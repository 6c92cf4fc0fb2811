-- The instructions of each sampled function, hottest function first, with the field that each accesses, like
-- `perf annotate`. Add `WHERE symbol = '...'` to read only one.
--
--   event TEXT  the event
--   dso TEXT  the binary
--   symbol TEXT  the function
--   address INTEGER  the instruction's address in the binary
--   percent REAL  the share of the function's period that landed on it
--   samples INTEGER  how many samples landed on it
--   mnemonic TEXT  the instruction
--   operands TEXT  its operands
--   type TEXT  the type that it accesses
--   field TEXT  the member
--   type_reason TEXT  why an access has no type
--   blamed_percent REAL  its share of the period that is charged to the function's instructions
--   blamed_samples INTEGER  how many samples it caused
--   symbol_offset INTEGER  bytes from the start of the function
--   raw TEXT  the instruction word in hex or, where sizes vary, the bytes
--   target TEXT  what a call or jump leads to, as `function+0x1c`
--   source_file TEXT  the source file of the innermost inlined code
--   source_line INTEGER  its line
CREATE TEMP VIEW report_annotate AS
WITH counts AS MATERIALIZED (
    SELECT event, binary_id, symbol_address, address, blamed_binary_id, blamed_address, samples, period
    FROM dtprof_sample_counts
), hits AS MATERIALIZED (
    SELECT event, binary_id, address, symbol_address, sum(samples) AS samples, sum(period) AS period
    FROM counts GROUP BY 1, 2, 3
), blamed AS MATERIALIZED (
    SELECT b.*, i.symbol_address
    FROM (SELECT event, blamed_binary_id AS binary_id, blamed_address AS address, sum(samples) AS samples,
                 sum(period) AS period
          FROM counts GROUP BY 1, 2, 3) b
    CROSS JOIN dtprof_instructions i USING (binary_id, address)
), functions AS MATERIALIZED (
    SELECT event, binary_id, symbol_address, sum(landed) AS total, sum(caused) AS blamed_total
    FROM (SELECT event, binary_id, symbol_address, period AS landed, 0 AS caused FROM hits
          UNION ALL SELECT event, binary_id, symbol_address, 0, period FROM blamed)
    WHERE symbol_address IS NOT NULL
    GROUP BY 1, 2, 3
)
SELECT f.event, i.dso, i.symbol, i.address, coalesce(round(100.0 * h.period / f.total, 2), 0.0) AS percent,
       coalesce(h.samples, 0) AS samples, i.mnemonic, i.operands, i.type, i.field,
       iif(i.access IS NULL AND i.type_reason IS NOT 'patched code', NULL, i.type_reason) AS type_reason,
       coalesce(round(100.0 * b.period / f.blamed_total, 2), 0.0) AS blamed_percent,
       coalesce(b.samples, 0) AS blamed_samples, i.symbol_offset,
       iif(i.opcode IS NULL OR i.size > 4, nullif(lower(hex(i.raw)), ''), printf('%08x', i.opcode)) AS raw,
       i.target, i.source_file, i.source_line
FROM dtprof_instructions i
CROSS JOIN functions f ON f.binary_id = i.binary_id AND f.symbol_address = i.symbol_address
LEFT JOIN hits h ON h.event = f.event AND h.binary_id = i.binary_id AND h.address = i.address
LEFT JOIN blamed b ON b.event = f.event AND b.binary_id = i.binary_id AND b.address = i.address
ORDER BY f.event, f.total DESC, i.dso, i.symbol, i.address;
