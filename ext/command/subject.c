#include "command/subject.h"

#include "base/short_name.h"
#include "command/shortening.h"

#include <ctype.h>

enum { MOST_SUGGESTED = 3, LONGEST_COMPARED = 200, SUGGESTION_WIDTH = 60 };

enum likeness { UNLIKE, LIKE_IN_PART, LIKE_BUT_FOR_DETAIL, THE_SAME };

// Whether `wanted` is a run of whole parts that ends the name, or is followed only by a suffix such as `.cold` or
// `.member`.
static bool is_end_of(const char *name, const char *wanted)
{
    for (const char *found = name; (found = strstr(found, wanted)) && *wanted; found++) {
        const char *rest = found + strlen(wanted);
        bool starts_part = found == name || strchr(":./", found[-1]);
        if (starts_part && (!*rest || strchr(".+@", *rest)))
            return true;
    }
    return false;
}

static enum likeness compare_names(const char *name, const char *wanted)
{
    if (same_text(name, wanted))
        return THE_SAME;
    LOCAL_TEXT(shown);
    short_name(name, SIZE_MAX, &shown);
    if (same_text(without_type_keyword(text_string(&shown)), without_type_keyword(wanted)))
        return LIKE_BUT_FOR_DETAIL;
    LOCAL_TEXT(bare);
    LOCAL_TEXT(bare_wanted);
    add_bare_name(&bare, text_string(&shown));
    add_bare_name(&bare_wanted, wanted);
    // `vector<int>` does not mean `vector<long>`, but `vector<...>`, as a table shows it, does.
    bool has_arguments = strchr(wanted, '<') && !strstr(wanted, "<...>") && *wanted != '<';
    if (is_end_of(has_arguments ? text_string(&shown) : text_string(&bare),
                  has_arguments ? wanted : text_string(&bare_wanted)))
        return LIKE_IN_PART;
    // A name that was cut with `~` can be pasted as it is.
    char *pattern AUTO_FREE = memory_copy_text(wanted);
    check_memory();
    for (char *cut = pattern; (cut = strchr(cut, '~')); cut++)
        if (cut > pattern && cut[-1] != ':')
            *cut = '*';
    const char *anywhere = strchr(wanted, '*') ? pattern : format_sql("*%s", pattern);
    bool matches = strchr(pattern, '*') && !sqlite3_strglob(anywhere, without_type_keyword(text_string(&shown)));
    return matches ? LIKE_IN_PART : UNLIKE;
}

// How many letters must be added, removed or changed, whatever their case.
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_COMPARED + 1];
    size_t b_size = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= b_size; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_size; j++) {
            size_t changed = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            size_t moved = 1 + smaller(row[j], row[j - 1]);
            diagonal = row[j];
            row[j] = smaller(changed, moved);
        }
    }
    return row[b_size];
}

// SIZE_MAX if it is not worth suggesting. A slip of the finger is nearer than a part of the name.
static size_t remoteness(const char *name, const char *wanted)
{
    LOCAL_TEXT(bare);
    add_bare_name(&bare, name);
    size_t least = edit_distance(text_string(&bare), wanted);
    for (const char *part = text_string(&bare); (part = strstr(part, "::"));) {
        part += 2;
        least = smaller(least, edit_distance(part, wanted));
    }
    size_t allowed = 1 + strlen(wanted) / 4;
    if (least <= allowed)
        return least;
    return strcasestr(name, wanted) ? allowed + strlen(name) : SIZE_MAX;
}

struct suggestion {
    uint64_t remoteness;
    const char *name;
};

const char *suggest_names(sqlite3_stmt *candidates, const char *wanted)
{
    LOCAL_VECTOR(struct suggestion, near);
    sqlite3_reset(candidates);
    while (query_next(candidates)) {
        const char *name = column_text(candidates, 0);
        size_t distance = name ? remoteness(name, without_type_keyword(wanted)) : SIZE_MAX;
        if (distance != SIZE_MAX)
            (void)vector_push(&near, (struct suggestion){distance, format_sql("%s", name)});
    }
    vector_sort_by(&near, remoteness);
    LOCAL_TEXT(names);
    for (size_t i = 0; i < near.count && i < MOST_SUGGESTED; i++) {
        text_add(&names, i ? " or " : "; did you mean ");
        add_shortened(&names, near.items[i].name, TEXT_NAME, SUGGESTION_WIDTH);
    }
    return near.count ? format_sql("%s?", text_string(&names)) : "";
}

word_list match_names(sqlite3_stmt *candidates, const char *wanted)
{
    word_list found = {0};
    enum likeness best = LIKE_IN_PART;
    while (query_next(candidates)) {
        const char *name = column_text(candidates, 0);
        enum likeness likeness = name ? compare_names(name, wanted) : UNLIKE;
        if (likeness > best)
            found.count = 0;
        if (likeness >= best) {
            best = likeness;
            (void)vector_push(&found, format_sql("%s", name));
        }
    }
    check_memory();
    return found;
}

word_list find_names(sqlite3_stmt *candidates, const char *wanted, const char *missing)
{
    word_list found = match_names(candidates, wanted);
    if (!found.count)
        fail("%s is named %s%s", missing, wanted, suggest_names(candidates, wanted));
    return found;
}

const char *quote_names(const word_list *names)
{
    LOCAL_TEXT(list);
    vector_each (name, names)
        text_format(&list, "%s%s", list.count ? ", " : "", format_sql("%Q", *name));
    return format_sql("%s", text_string(&list));
}
