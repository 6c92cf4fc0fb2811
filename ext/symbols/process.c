#include "symbols/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static bool read_process_file(int64_t pid, const char *name, struct text *contents)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/%s", pid, name);
    return file_read_all(path, 1 << 20, contents);
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool process_still_runs(const struct dso_set *set, int64_t pid)
{
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    LOCAL_TEXT(status);
    if (pid <= 0 || !dso_set_is_from_this_host(set) || !read_process_file(pid, "stat", &status))
        return false;
    const char *field = strrchr(text_string(&status), ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    double boot = seconds_on(CLOCK_REALTIME) - seconds_on(CLOCK_BOOTTIME);
    double start = boot + (double)strtoull(field, NULL, 10) / (double)sysconf(_SC_CLK_TCK);
    const double tick = 0.02; // by which a file's time may lag
    return set->file->is_stream || start <= (double)set->file->stamp.modified / 1e9 + tick;
}

// "NSpid:\t4242\t1" has one id for each namespace, the innermost last.
int64_t process_inner_pid(int64_t pid)
{
    LOCAL_TEXT(status);
    const char *line = read_process_file(pid, "status", &status) ? strstr(status.items, "\nNSpid:") : NULL;
    const char *last = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;
    return last ? strtoll(last, NULL, 10) : pid;
}
