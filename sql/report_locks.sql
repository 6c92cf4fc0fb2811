-- The locks that threads wait for, like `perf lock contention`, and futexes. The owner with the longest total comes
-- first, with its callers together. Waits on a futex that is no lock, such as a condition's, come last.
--
--   owner TEXT  the member or global variable that the lock is
--   kind TEXT  such as spinlock, mutex, rwsem:W or futex
--   caller TEXT  the function that wanted the lock
--   waits INTEGER  how many waits were measured
--   wait_time INTEGER  their nanoseconds
--   max_wait INTEGER  the nanoseconds of the longest
--   unmeasured INTEGER  further waits, whose length is not known
--   locks INTEGER  how many different addresses were waited for
--   lock_address TEXT  the address, if there is only one
CREATE TEMP VIEW report_locks AS
WITH callers AS (
    SELECT owner, kind, caller, sum(waits) AS waits, sum(wait_time) AS wait_time, max(max_wait) AS max_wait,
           sum(unmeasured) AS unmeasured,
           iif(count(lock_address) = count(*), count(DISTINCT lock_address), NULL) AS locks,
           min(lock_address) AS lowest, kind IN ('futex:join', 'futex:condition', 'futex:barrier') IS 1 AS is_no_lock
    FROM dtprof_lock_counts
    -- With neither an owner nor a caller, only its address tells a lock from others.
    GROUP BY owner, kind, caller, iif(coalesce(owner, caller) IS NULL, lock_address, NULL)
)
SELECT owner, kind, caller, waits, wait_time, max_wait, unmeasured, locks,
       iif(locks = 1, hex_address(lowest), NULL) AS lock_address
FROM callers
ORDER BY is_no_lock, iif(owner IS NULL, wait_time, sum(wait_time) OVER (PARTITION BY owner, is_no_lock)) DESC, owner,
         wait_time DESC, kind, caller, lowest
LIMIT iif(EXISTS (SELECT 1 FROM dtprof_lock_counts WHERE waits > 0)
          OR (SELECT sum(name GLOB 'lock:contention_[be]*') >= 2 OR sum(name GLOB 'syscalls:sys_e*_futex*') >= 2
              FROM dtprof_events WHERE sample_period = 1), -1,
          dtprof_error('the recording has no lock events; record with `perf record -g -e lock:contention_begin,'
                       || 'lock:contention_end` (Linux 5.19 and later) or `-e syscalls:sys_enter_futex,'
                       || 'syscalls:sys_exit_futex`, with no -F or -c'));
