#include "command/formats.h"

#include <math.h>

static void print_line(struct text *line)
{
    check_memory();
    fwrite_unlocked(line->items, 1, line->count, stdout);
    text_truncate(line, 0);
}

static void add_blob(struct text *line, sqlite3_stmt *statement, int column)
{
    const void *bytes = sqlite3_column_blob(statement, column);
    text_add_hex(line, bytes, sqlite3_column_bytes(statement, column));
}

static void add_csv_text(struct text *line, const char *text)
{
    bool is_formula = *text && strchr("=+-@\t\r", *text);
    bool needs_quotes = !*text || is_formula || text[strcspn(text, "\",;' \t\r\n")];
    if (!needs_quotes) {
        text_add(line, text);
        return;
    }
    text_add(line, is_formula ? "\"'" : "\"");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        text_append(line, text, quote + 1 - text);
        text_add(line, "\"");
    }
    text_add(line, text);
    text_add(line, "\"");
}

static void add_csv_value(struct text *line, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_TEXT)
        add_csv_text(line, column_text(statement, column));
    else if (type == SQLITE_BLOB)
        add_blob(line, statement, column);
    else if (type != SQLITE_NULL)
        text_add(line, column_text(statement, column));
}

void print_csv(sqlite3_stmt *statement)
{
    LOCAL_TEXT(line);
    bool has_row = query_next(statement);
    int count = sqlite3_column_count(statement);
    for (int i = 0; i < count; i++) {
        add_csv_text(&line, sqlite3_column_name(statement, i));
        text_add(&line, i + 1 < count ? "," : "\n");
    }
    print_line(&line);
    for (; has_row; has_row = query_next(statement)) {
        for (int i = 0; i < count; i++) {
            add_csv_value(&line, statement, i);
            text_append(&line, i + 1 < count ? "," : "\n", 1);
        }
        print_line(&line);
    }
}

void add_json_string(struct text *out, const char *text, const char *also_escaped)
{
    LOCAL_TEXT(valid);
    add_printable_lines(&valid, text);
    char special[16] = "\"\\\t\n";
    strncat(special, also_escaped, sizeof special - 1 - strlen(special));
    text_add(out, "\"");
    for (text = text_string(&valid); *text; text++) {
        size_t size = strcspn(text, special);
        text_append(out, text, size);
        text += size;
        if (!*text)
            break;
        text_format(out, *text == '"' || *text == '\\' ? "\\%c" : "\\u%04x", *text);
    }
    text_add(out, "\"");
}

static void add_json_value(struct text *line, sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: text_add(line, "null"); break;
    case SQLITE_TEXT: add_json_string(line, column_text(statement, column), ""); break;
    case SQLITE_BLOB:
        text_add(line, "\"");
        add_blob(line, statement, column);
        text_add(line, "\"");
        break;
    case SQLITE_FLOAT:
        if (isinf(sqlite3_column_double(statement, column))) {
            text_add(line, sqlite3_column_double(statement, column) < 0 ? "-1e999" : "1e999");
            break;
        }
        __attribute__((fallthrough));
    default: text_add(line, column_text(statement, column));
    }
}

static bool has_json_rows;

void print_json(sqlite3_stmt *statement)
{
    LOCAL_TEXT(line);
    LOCAL_VECTOR(const char *, keys);
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        add_json_string(&line, sqlite3_column_name(statement, i), "");
        (void)vector_push(&keys, format_sql("%s%s:", i ? "," : "", text_string(&line)));
        text_truncate(&line, 0);
    }
    while (query_next(statement)) {
        text_add(&line, has_json_rows ? ",\n{" : "[{");
        for (size_t i = 0; i < keys.count; i++) {
            text_add(&line, keys.items[i]);
            add_json_value(&line, statement, (int)i);
        }
        text_add(&line, "}");
        print_line(&line);
        has_json_rows = true;
    }
}

void finish_json(void)
{
    puts(has_json_rows ? "]" : "[]");
}
