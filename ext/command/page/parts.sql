-- The queries of `dtprof html`. Each follows a line that names it and the part for each of whose rows it runs. Its
-- parameters are columns of that row, or of a row above it, and :most is how many functions and types to show.

-- PART header OF page
SELECT key, value FROM header WHERE key IN ('hostname', 'arch', 'cpu_description', 'os_release', 'command_line',
                                            'first_sample_time', 'last_sample_time', 'filters');

-- PART events OF page
SELECT event, name, sum(samples) AS samples, sum(period) AS period, count(*) OVER () AS event_count
FROM symbol_counts LEFT JOIN events USING (event)
GROUP BY event ORDER BY samples DESC, event LIMIT 8;

-- PART program OF events
SELECT comm FROM report_threads WHERE event = :event
  AND pid = (SELECT pid FROM report_threads WHERE event = :event AND pid > 0 GROUP BY pid HAVING sum(percent) > 95)
ORDER BY tid = pid DESC, period DESC LIMIT 1;

-- PART timeline OF events
WITH bins AS (
    SELECT *, start_time - min(start_time) OVER () AS start, dense_rank() OVER (PARTITION BY comm ORDER BY tid) AS nth
    FROM thread_time_counts WHERE event = :event AND start_time IS NOT NULL
), grouped AS ( -- many threads of one name share a lane
    SELECT *, iif(max(nth) OVER by_name > 8, NULL, tid) AS lane_tid, max(nth) OVER by_name AS namesakes
    FROM bins WINDOW by_name AS (PARTITION BY comm)
), lanes AS (
    SELECT *, sum(period) OVER (PARTITION BY comm, lane_tid) AS lane_period FROM grouped
), ranked AS ( -- and so do those with next to nothing, and all but the busiest 20
    SELECT *, iif(lane_period < :period / 500, 21, min(dense_rank() OVER by_share, 21)) AS lane
    FROM lanes WINDOW by_share AS (ORDER BY lane_period DESC, comm, lane_tid)
)
SELECT lane, lane > 20 AS is_rest, comm, lane_tid AS tid, namesakes, start / 1e9 AS start,
       (end_time - start_time) / 1e9 AS length, sum(samples) AS samples, sum(period) AS period
FROM ranked GROUP BY lane, start_time ORDER BY lane, start_time;

-- PART windows OF events
SELECT time_window, (end_time - start_time) / 1e9 AS length, symbol, dso,
       (start_time - (SELECT min(start_time) FROM thread_time_counts WHERE event = :event)) / 1e9 AS start,
       round(100.0 * symbol_period / busy_period, 2) AS percent
FROM time_counts WHERE event = :event AND start_time IS NOT NULL ORDER BY start_time;

-- PART flame OF events
SELECT flame_graph(replace(coalesce(comm, '[unknown]'), ';', ':') || ';' || folded, period, NULL, event) AS svg
FROM stack_counts WHERE event = :event;

-- PART owners OF events
SELECT percent, samples, owner, owner_function FROM report_owners
WHERE event = :event AND owner IS NOT NULL LIMIT 15;

-- PART fields OF owners
SELECT round(100.0 * sum(period) / sum(sum(period)) OVER (), 2) AS percent, type, field, type_reason
FROM owner_counts WHERE event = :event AND owner = :owner AND owner_function IS :owner_function
GROUP BY type, field, type_reason ORDER BY sum(period) DESC LIMIT 3;

-- PART ownerless OF events
SELECT percent, owner_reason AS reason, advice FROM report_owners WHERE event = :event AND owner IS NULL;

-- PART fields OF events
SELECT percent, samples, type, field, type_offset FROM report_fields
WHERE event = :event AND type IS NOT NULL LIMIT 20;

-- PART globals OF events
SELECT type, global_name FROM data_types WHERE event = :event AND field IS NULL AND global_name IS NOT NULL
GROUP BY 1, 2 ORDER BY sum(period) DESC LIMIT 20;

-- PART untyped OF events
SELECT percent, type_reason AS reason FROM report_types WHERE event = :event AND type IS NULL;

-- PART types OF events
WITH hot AS MATERIALIZED (
    SELECT type_id, round(100.0 * sum(period) / :period, 2) AS share FROM data_types
    WHERE event = :event AND field IS NOT NULL GROUP BY type_id ORDER BY sum(period) DESC, type_id LIMIT :most
)
SELECT type, type_id, share AS percent,
       layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size) AS svg
FROM report_layout CROSS JOIN hot USING (type_id) WHERE event = :event
GROUP BY type_id ORDER BY share DESC, type;

-- PART advice OF types
SELECT type_size, summary, member_order FROM layout_advice WHERE type_id = :type_id;

-- PART accesses OF types
WITH hot AS MATERIALIZED (
    SELECT field, blamed_binary_id AS binary_id, blamed_address AS address, sum(samples) AS samples,
           round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY field), 2) AS percent,
           row_number() OVER (PARTITION BY field ORDER BY sum(period) DESC) AS rank
    FROM sample_counts WHERE event = :event AND type_id = :type_id AND field IS NOT NULL
    GROUP BY 1, 2, 3
)
SELECT h.field, percent, samples, dso, symbol, hex_address(symbol_address) AS start, symbol_offset, mnemonic, operands,
       source_file, source_line
FROM hot h CROSS JOIN instructions USING (binary_id, address)
WHERE rank <= 6 ORDER BY samples DESC, rank;

-- PART functions OF events
WITH copies AS ( -- static functions and overloads may share a name, and then the hottest is the one that is listed
    SELECT dso, symbol, binary_id, symbol_address, sum(samples) AS samples, sum(period) AS period FROM symbol_counts
    WHERE event = :event AND symbol IS NOT NULL GROUP BY 1, 2, 3, 4
)
SELECT round(100.0 * sum(period) / :period, 2) AS percent, sum(samples) AS samples, symbol, dso, count(*) AS copies,
       round(100.0 * max(period) / sum(period), 2) AS copy_percent, binary_id, symbol_address,
       hex_address(symbol_address) AS start
FROM copies GROUP BY dso, symbol ORDER BY sum(period) DESC, dso, symbol LIMIT :most;

-- PART code OF functions
WITH code AS MATERIALIZED (
    SELECT address, symbol_offset, mnemonic, operands, target, type, field, source_file, source_line FROM instructions
    WHERE binary_id = :binary_id AND symbol_address = :symbol_address
), landed AS MATERIALIZED (
    SELECT address, sum(period) AS period FROM place_counts
    WHERE event = :event AND binary_id = :binary_id AND symbol_address = :symbol_address GROUP BY 1
), caused AS MATERIALIZED (
    SELECT blamed_address AS address, sum(period) AS period FROM sample_counts
    WHERE event = :event AND blamed_binary_id = :binary_id
      AND blamed_address BETWEEN (SELECT min(address) FROM code) AND (SELECT max(address) FROM code)
    GROUP BY 1
), shares AS (
    SELECT code.*, coalesce(round(100.0 * landed.period / sum(landed.period) OVER (), 2), 0) AS percent,
           coalesce(round(100.0 * caused.period / sum(caused.period) OVER (), 2), 0) AS blamed_percent
    FROM code LEFT JOIN landed USING (address) LEFT JOIN caused USING (address)
), listing AS (
    SELECT *, row_number() OVER in_order AS position, count(*) OVER () AS instructions,
           max(max(percent, blamed_percent)) OVER (in_order ROWS BETWEEN 3 PRECEDING AND 5 FOLLOWING) AS nearby
    FROM shares WINDOW in_order AS (ORDER BY address)
)
SELECT position, instructions, percent, blamed_percent, symbol_offset, mnemonic, operands, target, type, field,
       source_file, source_line
FROM listing WHERE instructions <= 40 OR nearby >= 0.5 -- leaves out the cold parts of a long function
ORDER BY position;
