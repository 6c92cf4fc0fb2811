#include "command/shell.h"

#include "base/file.h"
#include "command/database.h"
#include "command/output.h"
#include "command/terminal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void add(word_list *words, const char *word)
{
    (void)vector_push(words, word);
    check_memory();
}

// The shell reads backslash escapes between double quotes.
static const char *load_command(void)
{
    LOCAL_TEXT(escaped);
    for (const char *letter = extension_path(); *letter; letter++)
        text_format(&escaped, "%s%c", strchr("\\\"", *letter) ? "\\" : "", *letter);
    return format_sql(".load \"%s\"", text_string(&escaped));
}

// `prefix` goes before each command, unless it is NULL.
static void add_opening(word_list *words, const struct arguments *arguments, const char *prefix)
{
    word_list commands = {0};
    word_list statements = opening_statements(arguments);
    add(&commands, load_command());
    vector_each (statement, &statements)
        add(&commands, *statement);
    add(&commands, format_sql(".mode column --wrap %d", (int)terminal_width() / 2));
    vector_each (command, &commands) {
        if (prefix)
            add(words, prefix);
        add(words, *command);
    }
}

__attribute__((noreturn)) static void become_shell(word_list *words)
{
    add(words, NULL);
    execvp(words->items[0], (char *const *)words->items);
    fail("cannot run sqlite3: %s; install the sqlite3 shell", file_error_text(errno));
}

void run_prompt(const struct arguments *arguments)
{
    word_list words = {0};
    add(&words, "sqlite3");
    add_opening(&words, arguments, "-cmd");
    if (isatty(STDIN_FILENO))
        puts("dtprof " DTPROF_VERSION ". To list the tables:  SELECT name, description FROM dtprof_tables;\n"
             "To see a report:  SELECT * FROM report_fields LIMIT 10;");
    fflush(stdout);
    become_shell(&words);
}

bool has_dot_commands(const char *script)
{
    for (const char *line = script; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (line[0] == '.' && line[1] >= 'a' && line[1] <= 'z')
            return true;
    }
    return false;
}

// The script is read from a nameless file, which leaves stdin for a recording, and no name to be quoted.
__attribute__((noreturn)) static void become_shell_reading(const struct arguments *arguments, const char *mode,
                                                           const char *script)
{
    int file = memfd_create("script", 0);
    if (file < 0 || !file_write_at(file, script, strlen(script), 0))
        fail("cannot pass the script to sqlite3: %s", file_error_text(errno));
    static const char *const start[] = {"sqlite3", "-batch", "-bail", "-init", "/dev/null", ":memory:"};
    word_list words = {0};
    for (size_t i = 0; i < LENGTH(start); i++)
        add(&words, start[i]);
    add_opening(&words, arguments, NULL);
    if (mode)
        add(&words, mode);
    add(&words, ".headers on");
    add(&words, format_sql(".read /proc/self/fd/%d", file));
    become_shell(&words);
}

void run_shell_script(const struct arguments *arguments, const char *script)
{
    static const char *const modes[] = {[FORMAT_TEXT] = NULL, [FORMAT_CSV] = ".mode csv", [FORMAT_JSON] = ".mode json"};
    become_shell_reading(arguments, modes[arguments->request.format], script);
}

bool uses_shell_functions(const char *sql)
{
    static const char *const names[] = {"writefile",       "readfile", "fsdir", "lsmode",
                                        "generate_series", "regexp",   "sha3",  "decimal",
                                        "ieee754",         "zipfile",  "sqlar", "collate uint"};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcasestr(sql, names[i]))
            return true;
    return false;
}

// Turns the JSON of one statement's rows back into rows. Columns go by position, since names may repeat.
static void print_array(const struct request *request, const char *array)
{
    LOCAL_TEXT(columns);
    LOCAL_QUERY(keys, request->database, "SELECT key FROM json_each(?, '$[0]')");
    sqlite3_bind_text(keys, 1, array, -1, SQLITE_STATIC);
    for (int i = 0; query_next(keys); i++)
        text_add(&columns, format_sql("%s(SELECT atom FROM json_each(r.value) LIMIT 1 OFFSET %d) AS \"%w\"",
                                      i ? ", " : "", i, column_text(keys, 0)));
    LOCAL_QUERY(rows, request->database, "SELECT %s FROM json_each(?) r", text_string(&columns));
    sqlite3_bind_text(rows, 1, array, -1, SQLITE_STATIC);
    print_rows(request, rows, ROWS_OF_QUERY);
}

void run_in_shell(const struct arguments *arguments, const char *sql)
{
    int ends[2];
    fflush(stdout);
    pid_t shell = pipe(ends) ? -1 : fork();
    if (shell < 0)
        fail("cannot run sqlite3: %s", file_error_text(errno));
    if (!shell) {
        dup2(ends[1], STDOUT_FILENO);
        close(ends[0]);
        become_shell_reading(arguments, ".mode json", sql);
    }
    close(ends[1]);
    FILE *rows = fdopen(ends[0], "r");
    LOCAL_TEXT(array);
    char *line AUTO_FREE = NULL;
    for (size_t capacity = 0; rows && getline(&line, &capacity, rows) > 0;) {
        text_add(&array, line);
        if (ends_with(line, "}]\n")) {
            print_array(&arguments->request, text_string(&array));
            text_truncate(&array, 0);
        }
    }
    int status = 0;
    if (!rows || fclose(rows) || waitpid(shell, &status, 0) < 0 || status) {
        finish_output();
        exit(EXIT_FAILED); // the shell has said why
    }
}
