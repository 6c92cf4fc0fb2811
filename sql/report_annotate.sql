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
    SELECT event, binary_id, address, blamed_binary_id, blamed_address, symbol_address, dso, symbol,
           sum(samples) AS samples, sum(period) AS period
    FROM dtprof_sample_counts GROUP BY 1, 2, 3, 4, 5
), marks AS MATERIALIZED (
    SELECT event, binary_id, address, symbol_address, dso, symbol, sum(landed) AS landed, sum(landed_period) AS landed_period,
           sum(caused) AS caused, sum(caused_period) AS caused_period
    FROM (SELECT event, binary_id, address, symbol_address, dso, symbol, samples AS landed, period AS landed_period,
                 0 AS caused, 0 AS caused_period
          FROM counts
          UNION ALL
          SELECT event, i.binary_id, i.address, i.symbol_address, i.dso, i.symbol, 0, 0, samples, period
          FROM counts CROSS JOIN dtprof_instructions i ON i.binary_id = blamed_binary_id AND i.address = blamed_address)
    GROUP BY binary_id, address, event
), functions AS MATERIALIZED (
    -- The rows come in this order, and by address within a function. Sorting them all would double the time.
    SELECT event, binary_id, symbol_address, sum(landed_period) AS total, sum(caused_period) AS blamed_total
    FROM marks WHERE symbol_address IS NOT NULL
    GROUP BY 1, 2, 3
    ORDER BY event, total DESC, min(dso), min(symbol), symbol_address, binary_id
)
SELECT f.event, i.dso, i.symbol, i.address, coalesce(round(100.0 * m.landed_period / f.total, 2), 0.0) AS percent,
       coalesce(m.landed, 0) AS samples, i.mnemonic, i.operands,
       iif(i.access IS NULL, NULL, i.type) AS type, iif(i.access IS NULL, NULL, i.field) AS field,
       iif(i.access IS NOT NULL OR (i.raw IS NULL AND i.type_reason = 'patched code'), i.type_reason, NULL) AS type_reason,
       coalesce(round(100.0 * m.caused_period / f.blamed_total, 2), 0.0) AS blamed_percent,
       coalesce(m.caused, 0) AS blamed_samples, i.symbol_offset,
       iif(i.opcode IS NULL OR i.size > 4, nullif(lower(hex(i.raw)), ''), printf('%08x', i.opcode)) AS raw,
       i.target, i.source_file, i.source_line
FROM functions f
CROSS JOIN dtprof_instructions i ON i.binary_id = f.binary_id AND i.symbol_address = f.symbol_address
LEFT JOIN marks m ON m.address = i.address AND m.binary_id = f.binary_id AND m.event = f.event;
