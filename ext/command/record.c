#include "command/record.h"

#include "base/file.h"
#include "command/request.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FREQUENCY = 999, KIBIBYTE = 1024, MEBIBYTE = 1024 * KIBIBYTE };

// The kernel says what can be sampled: a hypervisor may hide the PMU or its precise mode, and perf_event_paranoid the
// kernel.
static bool can_sample(uint32_t type, uint64_t config, unsigned precision, bool includes_kernel)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = type,
                                         .config = config,
                                         .sample_period = 1000000,
                                         .sample_type = PERF_SAMPLE_IP,
                                         .disabled = true,
                                         .precise_ip = precision,
                                         .exclude_kernel = !includes_kernel,
                                         .exclude_hv = !includes_kernel};
    int event AUTO_CLOSE = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return event >= 0;
}

static const char *best_event(bool sees_kernel)
{
    for (int precision = 2; precision >= 0; precision--)
        if (can_sample(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, precision, sees_kernel)) {
            const char *modifiers = format_sql("%s%.*s", sees_kernel ? "" : "u", precision, "pp");
            return format_sql("cycles%s%s", *modifiers ? ":" : "", modifiers);
        }
    if (!can_sample(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, false))
        fail("this user may not record: %s; run `sudo sysctl kernel.perf_event_paranoid=2`, or in a container allow "
             "the perf_event_open call",
             strerror(errno));
    return sees_kernel ? "cpu-clock" : "cpu-clock:u";
}

// POWER's ABI always keeps a chain of frames. Elsewhere most code has none, so the stack is copied and unwound later.
static const char *best_stacks(void)
{
#if defined(__powerpc__)
    return "fp";
#else
    return "dwarf,16384";
#endif
}

// Copied stacks soon fill perf's usual 512 KiB for each CPU. More counts against the limit on locked memory.
static const char *best_buffer(void)
{
    struct rlimit lockable = {0};
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    uint64_t budget = lockable.rlim_cur < 256ULL * MEBIBYTE ? lockable.rlim_cur : 256ULL * MEBIBYTE;
    uint64_t each = budget / (uint64_t)sysconf(_SC_NPROCESSORS_CONF);
    for (int size = 4; size >= 1; size /= 2)
        if (each >= (uint64_t)size * MEBIBYTE)
            return format_sql("%dM", size);
    return NULL;
}

// An option is chosen unless the user gave one that starts with any of `rivals`.
struct recording_choice {
    const char *option, *value;
    const char *rivals[8];
};

static bool has_rival(const struct recording_choice *choice, char **given, int count)
{
    for (int i = 0; i < count; i++)
        for (const char *const *rival = choice->rivals; *rival; rival++)
            if (starts_with(given[i], *rival))
                return true;
    return false;
}

static void add_choices(word_list *line, char **given, int count)
{
    bool sees_kernel = can_sample(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, true);
    // Events that the user names may be tracepoints or traces, for which a rate, copied stacks or a clock are wrong.
    const struct recording_choice choices[] = {
        {"-e", best_event(sees_kernel), {"-e", "--event"}},
        {"-F", format_sql("%d", FREQUENCY), {"-e", "--event", "-F", "--freq", "-c", "--count"}},
        {"--call-graph", best_stacks(), {"-e", "--event", "-g", "--call-graph"}},
        // Newer kernels refuse stacks that could hold their own frames, even for an event of user code.
        {"--user-callchains", sees_kernel ? NULL : "", {"--user-callchains", "--kernel-callchains"}},
        {"-m", best_buffer(), {"-m", "--mmap-pages"}},
        {"-k", "mono", {"-e", "--event", "-k", "--clockid"}}, // the clock of jitdumps and of most logs
        {"-o", "perf.data", {"-o", "--output"}},              // or perf would write it to a stdout that is a pipe
        {"--sample-cpu", "", {"--per-thread"}},
        // This keeps each binary in ~/.debug, so that the recording can still be read after a rebuild.
        {"--buildid-all", "", {"--buildid", "--no-buildid", "-B", "-N"}},
    };
    for (size_t i = 0; i < LENGTH(choices); i++) {
        if (!choices[i].value || has_rival(&choices[i], given, count))
            continue;
        (void)vector_push(line, choices[i].option);
        if (*choices[i].value)
            (void)vector_push(line, choices[i].value);
    }
}

// So that it can be pasted into a shell.
static void print_command(const word_list *line)
{
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    vector_each (item, line) {
        const char *word = printable(*item);
        bool needs_quotes = !*word || word[strspn(word, safe)];
        fputs(needs_quotes ? "'" : "", stderr);
        for (; *word; word++)
            fprintf(stderr, *word == '\'' ? "'\\''" : "%c", *word);
        fprintf(stderr, "%s%c", needs_quotes ? "'" : "", item == vector_last(line) ? '\n' : ' ');
    }
}

void run_record(int count, char **words)
{
    if (!count || same_text(words[0], "-h") || same_text(words[0], "--help") || same_text(words[count - 1], "--"))
        fail_as_misused("write `dtprof record -- COMMAND`; options before the -- go to perf record, as in "
                        "`dtprof record -o FILE -p PID -- sleep 10`");
    int option_count = 0;
    while (*words[0] == '-' && option_count < count && !same_text(words[option_count], "--"))
        option_count++;
    word_list line = {0};
    (void)vector_push(&line, getenv("PERF") ? getenv("PERF") : "perf");
    (void)vector_push(&line, "record");
    add_choices(&line, words, option_count);
    for (int i = 0; i < count; i++)
        (void)vector_push(&line, words[i]);
    print_command(&line);
    (void)vector_push(&line, NULL);
    check_memory();
    execvp(line.items[0], (char *const *)line.items);
    fail("cannot run %s: %s; install linux-perf, or name it in PERF", line.items[0], file_error_text(errno));
}
