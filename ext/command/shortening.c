#include "command/shortening.h"

#include "base/short_name.h"

#include <ctype.h>
#include <stdio.h>
#include <wchar.h>

// The size in bytes of the first character. It adds the character's cells to `width`.
static size_t measure_character(const char *text, size_t *width)
{
    wchar_t character;
    int size = isascii(*text) ? 0 : mbtowc(&character, text, MB_CUR_MAX);
    *width += size > 0 && wcwidth(character) >= 0 ? wcwidth(character) : 1;
    return size > 0 ? size : 1;
}

size_t display_width(const char *text)
{
    size_t width = 0;
    while (*text)
        text += measure_character(text, &width);
    return width;
}

// The size in bytes of the longest start that fits.
static size_t start_within(const char *text, size_t most)
{
    size_t size = 0, width = 0;
    while (text[size]) {
        size_t next = measure_character(text + size, &width);
        if (width > most)
            break;
        size += next;
    }
    return size;
}

// The longest end that fits.
static const char *end_within(const char *text, size_t most)
{
    size_t width = display_width(text), skipped = 0;
    while (width - skipped > most)
        text += measure_character(text, &skipped);
    return text;
}

static void add_cut(struct text *out, const char *text, size_t start_width, size_t end_width)
{
    text_append(out, text, start_within(text, start_width));
    text_add(out, "~");
    text_add(out, end_within(text, end_width));
}

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return size;
}

// Whether `rest` of a name, which starts after a `::`, has another `::` outside its brackets.
static bool has_more_scopes(const char *rest)
{
    for (int depth = 0; *rest && depth >= 0; rest++) {
        depth += *rest == '<';
        depth -= *rest == '>';
        if (!depth && starts_with(rest, "::"))
            return true;
    }
    return false;
}

// `a::b::Class<std::c>::f` becomes `Class<c>::f`.
static void add_without_namespaces(struct text *out, const char *name)
{
    int depth = 0;
    while (*name) {
        size_t size = word_size(name);
        bool is_scope = size && starts_with(name + size, "::");
        if (is_scope && (depth || has_more_scopes(name + size + 2))) {
            name += size + 2;
            continue;
        }
        depth += *name == '<';
        depth -= *name == '>' && depth;
        size = size ? size : 1;
        text_append(out, name, size);
        name += size;
    }
}

const char *without_type_keyword(const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union "};
    return starts_with_one_of(name, keywords) ? strchr(name, ' ') + 1 : name;
}

static void add_name(struct text *out, const char *name, size_t width)
{
    LOCAL_TEXT(attempt);
    short_name(name, SIZE_MAX, &attempt);
    if (display_width(text_string(&attempt)) > width) {
        LOCAL_TEXT(bare);
        add_without_namespaces(&bare, without_type_keyword(text_string(&attempt)));
        text_truncate(&attempt, 0);
        short_name(text_string(&bare), width, &attempt);
    }
    size_t end_width = (width - 1) * 2 / 3;
    if (display_width(text_string(&attempt)) <= width)
        text_add(out, text_string(&attempt));
    else
        add_cut(out, text_string(&attempt), width - 1 - end_width, end_width);
}

// A path is cut where a folder or a frame ends, if that leaves something.
static void add_path_end(struct text *out, const char *path, size_t width)
{
    const char *whole_parts = strpbrk(end_within(path, width + 1), "/;");
    if (whole_parts && whole_parts[1])
        text_add(out, whole_parts + 1);
    else
        add_cut(out, path, 0, width - 1);
}

void add_shortened(struct text *out, const char *text, enum text_kind kind, size_t width)
{
    if (!width)
        return;
    if (kind == TEXT_NAME)
        add_name(out, text, width);
    else if (display_width(text) <= width)
        text_add(out, text);
    else if (kind == TEXT_PATH)
        add_path_end(out, text, width);
    else
        add_cut(out, text, width - 1, 0);
}

void add_padding(struct text *out, size_t count)
{
    static const char spaces[] = "                                ";
    for (size_t size; count; count -= size) {
        size = count < strlen(spaces) ? count : strlen(spaces);
        text_append(out, spaces, size);
    }
}

void print_wrapped(const char *start, const char *text, size_t indent, size_t width)
{
    fputs(start, stdout);
    size_t used = display_width(start);
    while (width && used + display_width(text) > width) {
        size_t size = start_within(text, width > used + 2 ? width - used : 2);
        const char *space = memrchr(text, ' ', size + 1);
        if (space && space > text)
            size = space - text;
        printf("%.*s\n%*s", (int)size, text, (int)indent, "");
        text += size;
        text += strspn(text, " ");
        used = indent;
    }
    puts(text);
}
