-- Instructions per cycle by function. It needs both events: `perf record -e '{cycles,instructions}:S'`.
--
--   pmu TEXT  the kind of core, which matters on a hybrid machine
--   percent REAL  the function's share of the cycles
--   ipc REAL  instructions per cycle
--   instructions INTEGER  the period of the instructions event
--   cycles INTEGER  the period of the cycles event
--   dso TEXT  the binary
--   symbol TEXT  the function
CREATE TEMP VIEW report_ipc AS
WITH pairs AS MATERIALIZED (
    SELECT event, pmu, name = 'instructions' AS is_instructions, min(event_index)
    FROM dtprof_events WHERE name IN ('cycles', 'cpu-cycles', 'instructions')
    GROUP BY pmu, is_instructions
), functions AS MATERIALIZED (
    SELECT pmu, dso, symbol, sum(is_instructions * period) AS instructions, sum((NOT is_instructions) * period) AS cycles
    FROM dtprof_symbol_totals CROSS JOIN pairs USING (event)
    GROUP BY symbol, dso, pmu
), totals AS MATERIALIZED (
    SELECT pmu, sum(cycles) AS cycles FROM functions GROUP BY pmu
)
SELECT pmu, round(100.0 * cycles / (SELECT cycles FROM totals WHERE pmu IS functions.pmu), 2) AS percent,
       round(1.0 * instructions / cycles, 2) AS ipc, instructions, cycles, dso, symbol
FROM functions
WHERE (SELECT count(DISTINCT is_instructions) FROM pairs) = 2
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL,
       dtprof_error('the recording lacks cycles or instructions; record with `perf record -e ''{cycles,instructions}:S''`')
WHERE (SELECT count(DISTINCT is_instructions) FROM pairs) < 2
ORDER BY pmu, cycles DESC, dso, symbol;
