#include "command/page/parts.h"

#include "command/formats.h"
#include "command/source_text.h"

enum { USUAL_MOST = 12, LONGEST_NAME = 31 };

static const char listed_parts[] = {
#include "parts.sql.inc"
};

// A row that inner parts are run for.
struct outer_row {
    sqlite3_stmt *statement;
    const struct outer_row *outer;
};

// No `<` is left, so no text can end the script that holds it.
void add_json_text(struct text *json, const char *text)
{
    if (text)
        add_json_string(json, text, "<");
    else
        text_add(json, "null");
}

static void add_comma(struct text *json)
{
    if (json->count && !strchr("[{", *vector_last(json)))
        text_add(json, ",");
}

void add_json_key(struct text *json, const char *key)
{
    add_comma(json);
    add_json_text(json, key);
    text_add(json, ":");
}

// Or -1.
static int column_named(sqlite3_stmt *statement, const char *name)
{
    for (int column = 0; column < sqlite3_column_count(statement); column++)
        if (same_text(sqlite3_column_name(statement, column), name))
            return column;
    return -1;
}

static void bind_parameters(const struct request *request, sqlite3_stmt *statement, const struct outer_row *outer)
{
    for (int parameter = 1; parameter <= sqlite3_bind_parameter_count(statement); parameter++) {
        const char *name = sqlite3_bind_parameter_name(statement, parameter) + 1;
        const struct outer_row *row = outer;
        while (row && column_named(row->statement, name) < 0)
            row = row->outer;
        if (row)
            sqlite3_bind_value(statement, parameter,
                               sqlite3_column_value(row->statement, column_named(row->statement, name)));
        else
            sqlite3_bind_int64(statement, parameter, request->limit < 0 ? USUAL_MOST : request->limit);
    }
}

// The page is made to be sent away, and debug information can name any file, such as one that holds a key.
static bool looks_like_source(const char *path)
{
    static const char *const endings[] = {".c",   ".h",   ".cc",  ".hh", ".cpp", ".hpp", ".cxx", ".hxx", ".C",  ".tcc",
                                          ".inc", ".inl", ".ipp", ".rs", ".go",  ".S",   ".s",   ".zig", ".f90"};
    const char *dot = strrchr(path_file_name(path), '.'), *library = strstr(path, "/include/c++/");
    if (dot)
        return equals_one_of(dot, endings);
    return library && !strstr(library, "..");
}

static void add_source_text(struct page_writer *writer, sqlite3_stmt *row)
{
    int file = column_named(row, "source_file"), line = column_named(row, "source_line");
    if (file < 0 || line < 0 || !column_text(row, file) || !looks_like_source(column_text(row, file)))
        return;
    add_json_key(&writer->json, "source_text");
    add_json_text(&writer->json,
                  source_line_text(writer->request, column_text(row, file), sqlite3_column_int64(row, line)));
}

// NULLs are left out.
static void add_values(struct page_writer *writer, sqlite3_stmt *row)
{
    static const char *const name_columns[] = {"symbol", "target", "type", "owner", "owner_function"};
    for (int column = 0; column < sqlite3_column_count(row); column++) {
        int type = sqlite3_column_type(row, column);
        if (type == SQLITE_NULL)
            continue;
        const char *name = sqlite3_column_name(row, column);
        // A copy is turned into text, since inner parts need the value as it is.
        sqlite3_value *value = sqlite3_value_dup(sqlite3_column_value(row, column));
        const char *text = value ? (const char *)sqlite3_value_text(value) : NULL;
        if (!text)
            fail("out of memory");
        add_json_key(&writer->json, name);
        if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
            text_add(&writer->json, text);
        else
            add_json_text(&writer->json, text);
        if (equals_one_of(name, name_columns))
            pool_intern(&writer->names, text, strlen(text));
        sqlite3_value_free(value);
    }
}

static void add_parts_of(struct page_writer *writer, const char *outer_name, const struct outer_row *outer);

// `sql` is read up to the end of its first statement.
static void add_part(struct page_writer *writer, const char *name, const char *sql, const struct outer_row *outer)
{
    sqlite3 *database = writer->request->database;
    struct text *json = &writer->json;
    LOCAL_QUERY(statement, database, "%s", sql);
    bind_parameters(writer->request, statement, outer);
    char *expanded = sqlite3_expanded_sql(statement);
    text_add(json, "{\"sql\":");
    add_json_text(json, expanded);
    sqlite3_free(expanded);
    text_add(json, ",\"rows\":[");
    int code = sqlite3_step(statement);
    for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        add_comma(json);
        text_add(json, "{");
        add_values(writer, statement);
        add_source_text(writer, statement);
        add_parts_of(writer, name, &(struct outer_row){statement, outer});
        text_add(json, "}");
    }
    text_add(json, "]");
    if (code != SQLITE_DONE && code != SQLITE_ERROR)
        fail("%s", sqlite3_errmsg(database));
    if (code == SQLITE_ERROR) {
        add_json_key(json, "error");
        add_json_text(json, sqlite3_errmsg(database));
    }
    text_add(json, "}");
}

static void add_parts_of(struct page_writer *writer, const char *outer_name, const struct outer_row *outer)
{
    static const char marker[] = "\n-- PART ";
    for (const char *at = strstr(listed_parts, marker); at; at = strstr(at + 1, marker)) {
        char name[LONGEST_NAME + 1], of[LONGEST_NAME + 1];
        if (sscanf(at + strlen(marker), "%31s OF %31s", name, of) != 2 || !same_text(of, outer_name))
            continue;
        add_json_key(&writer->json, name);
        add_part(writer, name, strchr(at + 1, '\n') + 1, outer);
    }
}

void add_listed_parts(struct page_writer *writer)
{
    add_parts_of(writer, "page", NULL);
}

void add_plain_part(struct page_writer *writer, const char *sql)
{
    add_part(writer, NULL, sql, NULL);
}
