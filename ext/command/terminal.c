#include "command/terminal.h"

#include "command/shortening.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80, NARROWEST = 20, WIDEST = 10000, MOST_PROBLEMS = 8, MOST_PROBLEMS_ON_SCREEN = 3 };

static struct winsize window(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size;
}

size_t terminal_width(void)
{
    if (!isatty(STDOUT_FILENO))
        return 0;
    const char *columns = getenv("COLUMNS");
    size_t width = columns && *columns ? strtoul(columns, NULL, 10) : window().ws_col;
    return width >= NARROWEST && width <= WIDEST ? width : USUAL_WIDTH;
}

size_t terminal_height(void)
{
    return window().ws_row;
}

// Output is held back until it is known to need the pager.
static struct {
    FILE *screen, *pager;
    struct text held;
    size_t held_lines;
} paging;

static const char *pager_command(void)
{
    const char *command = getenv("DTPROF_PAGER");
    if (!command)
        command = getenv("PAGER");
    return command ? command : "less -FRSX 2>/dev/null || cat";
}

static void start_pager(void)
{
    paging.pager = popen(pager_command(), "w"); // NOLINT(cert-env33-c): the user's own command
    if (!paging.pager)
        fail("cannot start the pager: %s; use --no-pager", strerror(errno));
    // The pager has the keyboard now, and ends the command by quitting.
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    fputs(text_string(&paging.held), paging.pager);
}

static ssize_t write_paged(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    if (paging.pager) {
        if (fwrite(bytes, 1, size, paging.pager) < size || fflush(paging.pager)) {
            pclose(paging.pager);
            _exit(EXIT_OK);
        }
        return (ssize_t)size;
    }
    text_append(&paging.held, bytes, size);
    for (size_t i = 0; i < size; i++)
        paging.held_lines += bytes[i] == '\n';
    if (paging.held_lines >= terminal_height())
        start_pager();
    return (ssize_t)size;
}

void page_output(void)
{
    if (!terminal_height() || !*pager_command() || same_text(getenv("TERM"), "dumb"))
        return;
    FILE *paged = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_paged});
    if (!paged)
        fail("out of memory");
    paging.screen = stdout;
    stdout = paged;
}

void finish_output(void)
{
    if (paging.screen) {
        fclose(stdout);
        stdout = paging.screen;
        paging.screen = NULL;
        if (paging.pager)
            pclose(paging.pager);
        else
            fputs(text_string(&paging.held), stdout);
    }
    if (fflush(stdout) || ferror(stdout)) {
        fprintf(stderr, "dtprof: cannot write the output: %s\n", strerror(errno));
        exit(EXIT_FAILED);
    }
}

static bool reports_problems = true;

static void take_log_line(void *context, int code, const char *line)
{
    (void)context;
    static int count;
    if (code != SQLITE_WARNING || !starts_with(line, "dtprof: ") || !reports_problems)
        return;
    // On the screen they go with the output, or the pager would scroll them away.
    bool shares_screen = terminal_width() && isatty(STDERR_FILENO);
    int most = shares_screen ? MOST_PROBLEMS_ON_SCREEN : MOST_PROBLEMS;
    if (++count > most + 1)
        return;
    if (count > most)
        line = "dtprof: there are more; see `dtprof problems`";
    if (shares_screen)
        print_wrapped("", line, strlen("dtprof: "), terminal_width());
    else
        fprintf(stderr, "%s\n", line);
}

void report_problems_when_met(void)
{
    sqlite3_config(SQLITE_CONFIG_LOG, take_log_line, NULL);
}

void stop_reporting_problems(void)
{
    reports_problems = false;
}
