-- As in a CODEOWNERS file, the last pattern that matches wins.
WITH files AS (
    SELECT event, coalesce(symbol_file, dso) AS file, sum(period) AS period FROM sample_counts GROUP BY 1, 2
)
SELECT event, (SELECT owner FROM owners WHERE file GLOB pattern ORDER BY rowid DESC LIMIT 1) AS owner,
       sum(period) AS period, round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY event), 2) AS percent
FROM files
GROUP BY 1, 2
ORDER BY event, period DESC;
