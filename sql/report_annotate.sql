-- The instructions of each sampled function, hottest function first, with the field that each accesses, like
-- `perf annotate`. Add `WHERE symbol = '...'` to read only one.
--
--   event TEXT  the event
--   dso TEXT  the binary
--   symbol TEXT  the function
--   address INTEGER  the instruction's address in the binary
--   percent REAL  its share of the function's period
--   samples INTEGER  how many samples it has
--   mnemonic TEXT  the instruction
--   operands TEXT  its operands
--   type TEXT  the type that it accesses
--   field TEXT  the member
--   type_reason TEXT  why an access has no type
CREATE TEMP VIEW report_annotate AS
WITH hits AS MATERIALIZED (
    SELECT event, binary_id, symbol_address, address, sum(samples) AS samples, sum(period) AS period
    FROM dtprof_sample_counts
    WHERE symbol_address IS NOT NULL
    GROUP BY 1, 2, 3, 4
), functions AS MATERIALIZED (
    SELECT event, binary_id, symbol_address, sum(period) AS total FROM hits GROUP BY 1, 2, 3
)
SELECT f.event, i.dso, i.symbol, i.address, round(100.0 * coalesce(h.period, 0) / f.total, 2) AS percent,
       coalesce(h.samples, 0) AS samples, i.mnemonic, i.operands, i.type, i.field,
       iif(i.access IS NULL, NULL, i.type_reason) AS type_reason
FROM dtprof_instructions i
CROSS JOIN functions f ON f.binary_id = i.binary_id AND f.symbol_address = i.symbol_address
LEFT JOIN hits h ON h.event = f.event AND h.binary_id = i.binary_id AND h.address = i.address
ORDER BY f.event, f.total DESC, i.dso, i.symbol, i.address;
