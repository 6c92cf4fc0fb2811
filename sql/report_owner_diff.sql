-- Owners in the current runs against those named `baseline`. They are matched by name.
--
--   event TEXT  the event's plain name, or its full name where two have the same plain one
--   percent REAL  the share of the event's period now
--   baseline_percent REAL  the share in the baseline
--   period INTEGER  the period now, as a mean over the runs
--   baseline_period INTEGER  the same in the baseline
--   change INTEGER  the first less the second
--   samples INTEGER  how many samples there are now, in all runs together
--   baseline_samples INTEGER  how many there were
--   owner TEXT  the member, as `Type.member`, or the variable
--   owner_function TEXT  the function that has it, if it is a local variable
--   owner_reason TEXT  why there is no owner
--   change_percent REAL  the change, as a share of the baseline's total period
--   low_percent REAL  the low end of its interval
--   high_percent REAL  the high end
--   significant INTEGER  1 if the interval leaves out zero
--   basis TEXT  what the interval rests on, or why the event is not compared
CREATE TEMP VIEW report_owner_diff AS
SELECT event, round(percent, 2) AS percent, round(baseline_percent, 2) AS baseline_percent,
       period, baseline_period, change, samples, baseline_samples,
       name AS owner, detail AS owner_function, reason AS owner_reason,
       round(change_percent, 2) AS change_percent, round(low_percent, 2) AS low_percent,
       round(high_percent, 2) AS high_percent, significant, basis
FROM dtprof_differences
WHERE kind = 'owner' AND dtprof_error(iif(event IS NULL, basis, NULL)) IS NULL
ORDER BY event, abs(change) DESC, owner, owner_function, owner_reason;
