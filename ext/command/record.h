// `dtprof record`: perf record, with the best options that this machine allows.
#pragma once

// `words` are those after `record`. Options before `--` go to perf, and replace the ones that would be chosen.
__attribute__((noreturn)) void run_record(int count, char **words);
