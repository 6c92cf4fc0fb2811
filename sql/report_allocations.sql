-- The kernel's slab allocations by call site, like `perf kmem stat --caller`. The most bytes come first.
--
--   caller TEXT  the function that allocates
--   caller_offset INTEGER  bytes from its start to the call site
--   dso TEXT  the kernel or a module
--   allocations INTEGER  how many succeeded
--   bytes_requested INTEGER  the bytes asked for
--   bytes_allocated INTEGER  the bytes given, after rounding up
--   waste_percent REAL  the share of those that was not asked for
--   failures INTEGER  how many gave NULL
--   flags TEXT  the GFP flags, in the kernel's words; different sets have a comma between them
--   call_site TEXT  where the allocator returns to, at run time
CREATE TEMP VIEW report_allocations AS
SELECT symbol AS caller, symbol_offset AS caller_offset, dso, sum(allocations) AS allocations,
       sum(bytes_requested) AS bytes_requested, sum(bytes_allocated) AS bytes_allocated,
       round(100 - 100.0 * sum(bytes_requested) / sum(bytes_allocated), 2) AS waste_percent, sum(failures) AS failures,
       group_concat(DISTINCT flags) AS flags, hex_address(call_site) AS call_site
FROM dtprof_allocation_counts a
GROUP BY a.call_site, dso
ORDER BY 6 DESC, a.call_site, dso
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_allocation_counts)
          OR EXISTS (SELECT 1 FROM dtprof_events WHERE name GLOB 'kmem:kmalloc*' OR name GLOB 'kmem:kmem_cache_alloc*'),
          -1, dtprof_error('the recording has no allocations; record with `perf kmem record`, or '
                           || '`perf record -e kmem:kmalloc,kmem:kmem_cache_alloc`'));
