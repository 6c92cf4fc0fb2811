#include "base/short_name.h"

#include <ctype.h>

enum { DEEPEST_LIST = 64, MOST_KEPT_LEVELS = 6 };

struct name_reader {
    const char *at;
    struct text *out;
    unsigned kept_levels; // of template arguments
    bool is_balanced;
};

static bool is_word_part(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool skip_any(struct name_reader *reader, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(reader->at, words[i])) {
            reader->at += strlen(words[i]);
            return true;
        }
    return false;
}

static void copy(struct name_reader *reader, size_t size)
{
    text_append(reader->out, reader->at, size);
    reader->at += size;
}

static bool is_template_of(const char *argument, const char *template, const char *first)
{
    size_t size = strlen(template);
    return starts_with(argument, template) && starts_with(argument + size, first) &&
           !strcmp(argument + size + strlen(first), ">");
}

static bool is_default(const char *template, const char *first, const char *argument)
{
    static const char *const always[] = {"std::allocator<", "alloc::alloc::Global", "std::hash::random::RandomState",
                                         "std::collections::hash::map::RandomState", "(__gnu_cxx::_Lock_policy)2"};
    static const char *const of_first[] = {"std::char_traits<", "std::less<", "std::hash<", "std::equal_to<",
                                           "std::default_delete<"};
    if (ends_with(template, "std::pair") || ends_with(template, "std::tuple"))
        return false;
    if (starts_with_one_of(argument, always))
        return true;
    for (size_t i = 0; i < LENGTH(of_first); i++)
        if (is_template_of(argument, of_first[i], first))
            return true;
    if (ends_with(template, "std::stack") || ends_with(template, "std::queue"))
        return is_template_of(argument, "std::deque<", first);
    return ends_with(template, "std::priority_queue") && is_template_of(argument, "std::vector<", first);
}

static void read_name(struct name_reader *reader, unsigned level);

// The arguments end with a zero byte each. `starts` has where they begin.
struct argument_list {
    struct text text;
    VECTOR(size_t) starts;
};

static void argument_list_free(struct argument_list *list)
{
    free(list->text.items);
    free(list->starts.items);
}

static void read_arguments(struct name_reader *reader, unsigned level, struct argument_list *list)
{
    struct text *out = reader->out;
    do {
        LOCAL_TEXT(argument);
        reader->at++;
        reader->at += strspn(reader->at, " ");
        reader->out = &argument;
        read_name(reader, level + 1);
        while (argument.count && argument.items[argument.count - 1] == ' ')
            text_truncate(&argument, argument.count - 1);
        (void)vector_push(&list->starts, list->text.count);
        text_append(&list->text, text_string(&argument), argument.count + 1);
    } while (*reader->at == ',');
    reader->out = out;
    reader->is_balanced &= *reader->at == '>' && !memory_failed();
    reader->at += *reader->at == '>';
}

// `std::basic_string<char>` is `std::string`, and so with streams and views.
static bool use_alias(struct text *out, const char *argument)
{
    static const char prefix[] = "std::basic_";
    size_t word = out->count;
    while (word && is_word_part(out->items[word - 1]))
        word--;
    size_t scope = strlen("std::");
    if (strcmp(argument, "char") != 0 || word < scope || !starts_with(out->items + word - scope, prefix))
        return false;
    size_t dropped = strlen(prefix) - scope;
    memmove(out->items + word, out->items + word + dropped, out->count - word - dropped);
    text_truncate(out, out->count - dropped);
    return true;
}

static void read_template(struct name_reader *reader, unsigned level)
{
    struct argument_list list CLEANUP(argument_list_free) = {0};
    struct text *out = reader->out;
    read_arguments(reader, level, &list);
    if (!reader->is_balanced || !list.starts.count)
        return;
    const char *first = list.text.items;
    size_t count = list.starts.count;
    while (count > 1 && is_default(text_string(out), first, first + list.starts.items[count - 1]))
        count--;
    if (count == 1 && use_alias(out, first))
        return;
    // In Rust's `<T as Trait>::f` and `m::<impl T>::f`, the brackets hold the type itself; in `f::<T>` they do not.
    bool follows_name = out->count && is_word_part(out->items[out->count - 1]);
    follows_name |= ends_with(text_string(out), "::") && !starts_with(first, "impl ");
    if (follows_name && level >= reader->kept_levels) {
        text_add(out, "<...>");
        return;
    }
    for (size_t i = 0; i < count; i++)
        text_format(out, "%s%s", i ? ", " : "<", first + list.starts.items[i]);
    text_add(out, ">");
}

// Up to the end of the text or, within a list, of the argument.
static void read_name(struct name_reader *reader, unsigned level)
{
    static const char *const hidden[] = {"__cxx11::", "__1::", "__ndk1::", "_V2::", "[abi:cxx11]"};
    unsigned parentheses = 0;
    reader->is_balanced &= level < DEEPEST_LIST;
    while (*reader->at && reader->is_balanced) {
        char letter = *reader->at;
        if (level && !parentheses && (letter == ',' || letter == '>'))
            return;
        if (skip_any(reader, hidden, LENGTH(hidden)))
            continue;
        size_t size = 0;
        while (is_word_part(reader->at[size]))
            size++;
        if (size == strlen("operator") && starts_with(reader->at, "operator"))
            size += strspn(reader->at + size, "<>=-,");
        if (starts_with(reader->at, "->"))
            size = 2;
        parentheses += letter == '(';
        parentheses -= letter == ')' && parentheses;
        if (letter == '<')
            read_template(reader, level);
        else
            copy(reader, size ? size : 1);
    }
}

void short_name(const char *name, size_t width, struct text *shortened)
{
    if (starts_with(name, "class std::") || starts_with(name, "struct std::"))
        name = strchr(name, ' ') + 1;
    LOCAL_TEXT(attempt);
    for (unsigned levels = DEEPEST_LIST;; levels = levels > MOST_KEPT_LEVELS ? MOST_KEPT_LEVELS : levels - 1) {
        struct name_reader reader = {name, &attempt, levels, true};
        read_name(&reader, 0);
        if (!reader.is_balanced || attempt.count <= width || !levels) {
            text_add(shortened, reader.is_balanced ? text_string(&attempt) : name);
            return;
        }
        text_truncate(&attempt, 0);
    }
}
