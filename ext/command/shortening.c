#include "command/shortening.h"

#include "base/short_name.h"
#include "base/vector.h"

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
    while (text[width] && isascii(text[width]))
        width++;
    for (text += width; *text;)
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

// By custom a namespace or a module starts in lower case or with `__`, and a class has a capital or template arguments.
static bool looks_like_namespace(const char *scope)
{
    return islower((unsigned char)*scope) || starts_with(scope, "__");
}

// `a::b::f<std::c>` becomes `b::f<c>`, or with `keeps_last` false, `f<c>`. A method keeps its class.
static void add_without_namespaces(struct text *out, const char *name, bool keeps_last)
{
    int depth = 0;
    while (*name) {
        size_t size = word_size(name);
        bool is_scope = size && starts_with(name + size, "::");
        if (is_scope && (depth || has_more_scopes(name + size + 2) || (!keeps_last && looks_like_namespace(name)))) {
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

void add_bare_name(struct text *bare, const char *name)
{
    name = without_type_keyword(name);
    int depth = 0;
    if (*name == '<' && strstr(name, ">::")) {
        name++;
        size_t size = strcspn(name, "<> ");
        text_append(bare, name, size);
        name += size;
        depth = 1;
    }
    for (; *name; name++) {
        bool is_operator = !depth && strstr(text_string(bare), "operator");
        depth += *name == '<' && !is_operator;
        if (!depth)
            text_append(bare, name, 1);
        depth -= *name == '>' && depth;
    }
}

static bool add_if_it_fits(struct text *out, const char *text, size_t width)
{
    bool fits = display_width(text) <= width;
    if (fits)
        text_add(out, text);
    return fits;
}

static void add_name(struct text *out, const char *name, size_t width)
{
    LOCAL_TEXT(whole);
    short_name(name, SIZE_MAX, &whole);
    if (add_if_it_fits(out, text_string(&whole), width))
        return;
    LOCAL_TEXT(bare);
    for (int keeps_last = 1; keeps_last >= 0; keeps_last--) {
        text_truncate(&bare, 0);
        add_without_namespaces(&bare, without_type_keyword(text_string(&whole)), keeps_last);
        if (add_if_it_fits(out, text_string(&bare), width))
            return;
    }
    LOCAL_TEXT(collapsed);
    short_name(text_string(&bare), width, &collapsed);
    if (add_if_it_fits(out, text_string(&collapsed), width))
        return;
    text_truncate(&bare, 0);
    add_bare_name(&bare, text_string(&collapsed));
    const char *text = text_string(&bare);
    if (add_if_it_fits(out, text, width))
        return;
    // The last part stays whole: a method's own name says more than its class.
    const char *method = strrchr(text, ':'), *member = strrchr(text, '.');
    size_t end_width = (width - 1) / 2;
    if (member && (!method || member > method))
        end_width = display_width(member);
    else if (method)
        end_width = display_width(method + 1);
    if (end_width >= width)
        end_width = width - 1;
    add_cut(out, text, width - 1 - end_width, end_width);
}

const char *telling_file_name(const char *path)
{
    static const char *const common[] = {"mod.rs", "lib.rs", "main.rs", "main.go", "macros.rs"};
    const char *name = path_file_name(path);
    if (name == path || !starts_with_one_of(name, common))
        return name;
    const char *slash = memrchr(path, '/', name - 1 - path);
    return slash ? slash + 1 : path;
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
    if (!count || !vector_reserve(out, out->count + count + 1))
        return;
    memset(out->items + out->count, ' ', count);
    text_truncate(out, out->count + count);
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
