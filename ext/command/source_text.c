#include "command/source_text.h"

#include "base/file.h"

enum { LARGEST_SOURCE = 64 << 20 };

struct source_text {
    const char *path;  // as the debug information has it
    const char *found; // or NULL
    struct text contents;
    VECTOR(const char *) lines;
};

static VECTOR(struct source_text) files;

static bool read_candidate(struct source_text *file, const char *candidate)
{
    // Debug information can name any file, and those of /proc and /sys have no size.
    struct stat status;
    if (stat(candidate, &status) || !status.st_size || !file_read_all(candidate, LARGEST_SOURCE, &file->contents))
        return false;
    file->found = candidate;
    for (char *rest = file->contents.items; rest && *rest;)
        (void)vector_push(&file->lines, strsep(&rest, "\n"));
    return true;
}

static void find_file(const struct request *request, struct source_text *file)
{
    for (const char *tail = file->path; tail; tail = strchr(tail + 1, '/'))
        vector_each (folder, &request->source_folders)
            if (read_candidate(file, format_sql("%s/%s", *folder, tail)))
                return;
    read_candidate(file, file->path);
}

static const struct source_text *file_at(const struct request *request, const char *path)
{
    vector_each (file, &files)
        if (same_text(file->path, path))
            return file;
    struct source_text file = {format_sql("%s", path)};
    if (*path)
        find_file(request, &file);
    (void)vector_push(&files, file);
    check_memory();
    return vector_last(&files);
}

const char *source_line_text(const struct request *request, const char *path, int64_t line)
{
    const struct source_text *file = file_at(request, path);
    if (line < 1 || (size_t)line > file->lines.count)
        return NULL;
    const char *text = file->lines.items[line - 1];
    LOCAL_TEXT(words);
    for (text += strspn(text, " \t\r"); *text; text += strspn(text, "\t\r")) {
        size_t size = strcspn(text, "\t\r");
        text_add(&words, words.count ? " " : "");
        text_add_printable(&words, text, size);
        text += size;
    }
    return format_sql("%s", text_string(&words));
}

bool source_is_newer(const struct request *request, const char *path, const char *binary_path)
{
    // A copy that the user points to has the date of its copying.
    const struct source_text *file = file_at(request, path);
    struct stat source, binary;
    return same_text(file->found, path) && binary_path && !stat(path, &source) && !stat(binary_path, &binary) &&
           source.st_mtime > binary.st_mtime;
}
