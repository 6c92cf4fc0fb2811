#include "command/arguments.h"

#include "command/exports/exports.h"

#include <getopt.h>
#include <math.h>

static const char usage_of_commands[] = "Usage: dtprof [OPTION]... [WHAT [SUBJECT]]\n"
                                        "       dtprof record [PERF'S OPTION]... -- COMMAND\n"
                                        "\n"
                                        "WHAT is one of these; without it, dtprof gives a SQL prompt.\n"
                                        "  record -- COMMAND   run perf record with the best options for this machine\n"
                                        "  summary             hot functions, fields and owners, on one screen\n"
                                        "  symbols, fields, owners, lines, children, threads, timeline, mem, c2c, ...\n"
                                        "                      the report of that name, or else the table\n"
                                        "  annotate FUNCTION, callers FUNCTION, layout TYPE, fields TYPE, ...\n"
                                        "                      the same, for one subject\n"
                                        "  report -s KEYS      samples by perf's sort keys, such as comm,dso\n"
                                        "  diff OLD NEW        what changed; also type_diff, owner_diff, total_diff\n"
                                        "  save FILE           keep the profile as a SQLite database\n"
                                        "  list, help REPORT   all reports and tables; the columns of one\n"
                                        "  'SELECT ...'        a query\n"
                                        "  FILE.sql            a file of queries, or a changed copy of a report\n";

static const char usage_of_options[] = "\n"
                                       "  -i, --input FILE       the recording, saved profile or ELF file (perf.data)\n"
                                       "      --baseline FILE    what a diff compares with; both repeat for more runs\n"
                                       "      --fail-above PCT   fail if a diff is slower by this share of the total\n"
                                       "      --symfs DIR        the recorded machine's files, under their own paths\n"
                                       "      --binaries DIR     binaries and debug files, at any depth (may repeat)\n"
                                       "      --source DIR       source files, for annotate and html (may repeat)\n"
                                       "  -k, --vmlinux FILE     the recorded kernel\n"
                                       "      --kallsyms FILE    its symbols\n"
                                       "      --buildid-dir DIR  perf's build-id cache (default: ~/.debug)\n"
                                       "      --debuginfod       ask the servers in DEBUGINFOD_URLS\n"
                                       "      --partial          read a recording that was cut off\n"
                                       "      --no-inline        leave inlined functions out of stacks\n"
                                       "  -o, --option KEY=VALUE any option of dtprof_open\n"
                                       "\n"
                                       "      --time FROM,TO     only samples between these times, in seconds\n"
                                       "      --pid LIST, --tid LIST, --comm LIST, -C, --cpu LIST, -e, --event LIST\n"
                                       "                         only these processes, threads, names, CPUs or events\n"
                                       "\n"
                                       "  -n, --limit N          show the first N rows of a report or table\n"
                                       "  -s, --sort KEYS        for report\n"
                                       "      --raw              for annotate: show each instruction's bytes or word\n"
                                       "      --samples          for save: keep each sample too\n"
                                       "      --csv, --json      print in that format\n"
                                       "      --no-pager\n"
                                       "  -h, --help\n"
                                       "      --version\n"
                                       "\n"
                                       "Exit status: 0 on success, 1 if the recording or the query failed,\n"
                                       "2 for wrong usage, 3 if --fail-above found something slower.\n";

void print_usage(void)
{
    fputs(usage_of_commands, stdout);
    for (const struct export *export = all_exports; export->name; export ++)
        printf("  %-19s %s\n", export->name, export->description);
    fputs(usage_of_options, stdout);
}

enum option_code {
    OPTION_WORD = 1, // getopt's code for what is no option
    OPTION_SETTING = 256,
    OPTION_BASELINE,
    OPTION_BUILDID_DIR,
    OPTION_COMM,
    OPTION_CSV,
    OPTION_FAIL_ABOVE,
    OPTION_JSON,
    OPTION_NO_INLINE,
    OPTION_NO_PAGER,
    OPTION_RAW,
    OPTION_SAMPLES,
    OPTION_SOURCE,
    OPTION_VERSION,
};

// OPTION_SETTING passes the option to dtprof_open under the same name.
static const struct option long_options[] = {
    {"baseline", required_argument, NULL, OPTION_BASELINE},
    {"binaries", required_argument, NULL, OPTION_SETTING},
    {"buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR},
    {"comm", required_argument, NULL, OPTION_COMM},
    {"comms", required_argument, NULL, OPTION_COMM},
    {"cpu", required_argument, NULL, 'C'},
    {"csv", no_argument, NULL, OPTION_CSV},
    {"debuginfod", no_argument, NULL, OPTION_SETTING},
    {"event", required_argument, NULL, 'e'},
    {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
    {"help", no_argument, NULL, 'h'},
    {"input", required_argument, NULL, 'i'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"kallsyms", required_argument, NULL, OPTION_SETTING},
    {"limit", required_argument, NULL, 'n'},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    {"no-pager", no_argument, NULL, OPTION_NO_PAGER},
    {"option", required_argument, NULL, 'o'},
    {"partial", no_argument, NULL, OPTION_SETTING},
    {"pid", required_argument, NULL, OPTION_SETTING},
    {"raw", no_argument, NULL, OPTION_RAW},
    {"samples", no_argument, NULL, OPTION_SAMPLES},
    {"sort", required_argument, NULL, 's'},
    {"source", required_argument, NULL, OPTION_SOURCE},
    {"stdio", no_argument, NULL, OPTION_NO_PAGER},
    {"symfs", required_argument, NULL, OPTION_SETTING},
    {"tid", required_argument, NULL, OPTION_SETTING},
    {"time", required_argument, NULL, OPTION_SETTING},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"vmlinux", required_argument, NULL, 'k'},
    {0},
};

static void add_word(word_list *list, const char *word)
{
    (void)vector_push(list, word);
    check_memory();
}

static void add_setting(struct arguments *arguments, const char *key, const char *value)
{
    add_word(&arguments->settings, format_sql("%s=%s", key, value));
}

static void add_recording(word_list *list, const char *path)
{
    add_word(list, same_text(path, "-") ? "/dev/stdin" : path);
}

static int64_t parse_limit(const char *text)
{
    if (!*text || text[strspn(text, "0123456789")])
        fail_as_misused("--limit needs a number");
    return strtoll(text, NULL, 10);
}

static double parse_percent(const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && !same_text(end, "%")) || !isfinite(percent) || percent < 0)
        fail_as_misused("--fail-above needs a percentage, such as 5");
    return percent;
}

static void take_option(struct arguments *arguments, int code, const char *name)
{
    struct request *request = &arguments->request;
    switch (code) {
    case 'h': print_usage(); exit(EXIT_OK);
    case OPTION_VERSION: puts("dtprof " DTPROF_VERSION); exit(EXIT_OK);
    case 'i': add_recording(&arguments->inputs, optarg); break;
    case OPTION_BASELINE: add_recording(&arguments->baselines, optarg); break;
    case 'o': add_word(&arguments->settings, optarg); break;
    case OPTION_SETTING: add_setting(arguments, name, optarg ? optarg : "1"); break;
    case 'C': add_setting(arguments, "cpu", optarg); break;
    case 'e': add_setting(arguments, "event", optarg); break;
    case 'k': add_setting(arguments, "vmlinux", optarg); break;
    case OPTION_COMM: add_setting(arguments, "comm", optarg); break;
    case OPTION_BUILDID_DIR: add_setting(arguments, "buildid_dir", optarg); break;
    case OPTION_NO_INLINE: add_setting(arguments, "inline", "0"); break;
    case 'n': request->limit = parse_limit(optarg); break;
    case 's': request->sort_keys = optarg; break;
    case OPTION_CSV: request->format = FORMAT_CSV; break;
    case OPTION_JSON: request->format = FORMAT_JSON; break;
    case OPTION_FAIL_ABOVE: request->fail_above = parse_percent(optarg); break;
    case OPTION_RAW: request->shows_raw_words = true; break;
    case OPTION_SAMPLES: request->saves_samples = true; break;
    case OPTION_SOURCE: add_word(&request->source_folders, optarg); break;
    case OPTION_NO_PAGER: arguments->wants_pager = false; break;
    }
}

// A query may begin with a comment, which looks like an option.
static bool is_commented_query(const char *word)
{
    return word && starts_with(word, "--") && word[strcspn(word, "= \t\n")] != '=' && strchr(word, '\n');
}

// What is left after the options: WHAT, and then its subject or, as in `perf diff`, the old and the new recording.
static void take_words(struct arguments *arguments, const word_list *words)
{
    if (!words->count)
        return;
    arguments->what = words->items[0];
    if (words->count == 3 && ends_with(arguments->what, "diff")) {
        add_recording(&arguments->baselines, words->items[1]);
        add_recording(&arguments->inputs, words->items[2]);
        return;
    }
    if (words->count > 2)
        fail_as_misused("give one report, query or file, and at most one subject");
    static const char *const with_report[] = {"mem", "c2c"}; // perf has `mem report`
    if (words->count == 2 && !(equals_one_of(arguments->what, with_report) && same_text(words->items[1], "report")))
        arguments->request.subject = words->items[1];
}

void arguments_parse(struct arguments *arguments, int count, char **words)
{
    *arguments = (struct arguments){.wants_pager = true, .request = {.limit = -1, .fail_above = -1}};
    word_list others = {0};
    opterr = 0;
    for (;;) {
        const char *word = words[optind];
        if (is_commented_query(word)) {
            add_word(&others, words[optind++]);
            continue;
        }
        int index = 0;
        int code = getopt_long(count, words, "-:hi:o:n:s:e:k:C:", long_options, &index);
        if (code == -1)
            break;
        if (code == ':')
            fail_as_misused("%s needs a value", word);
        if (code == '?')
            fail_as_misused("unknown option %s", word);
        if (code == OPTION_WORD)
            add_word(&others, optarg);
        else
            take_option(arguments, code, long_options[index].name);
    }
    while (optind < count)
        add_word(&others, words[optind++]);
    take_words(arguments, &others);
    arguments->request.has_baseline = arguments->baselines.count > 0;
    vector_free(&others);
}
