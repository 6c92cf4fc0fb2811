-- Writes tables.md from the descriptors: make reference
SELECT '# Tables and reports

The tables `dtprof_tables` and `dtprof_columns` hold this page. [The reference](reference.md) has the rules that all
tables follow.';
SELECT printf('
## %s

%s

| Column | Type | Meaning |
|---|---|---|
%s', name, description,
              (SELECT group_concat(printf('| `%s` | %s | %s |', c.name, type, replace(c.description, '|', '\|')), char(10))
               FROM dtprof_columns c WHERE table_name = t.name))
FROM dtprof_tables t
ORDER BY kind DESC, name;
