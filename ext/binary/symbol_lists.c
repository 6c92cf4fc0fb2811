#include "binary/symbol_lists.h"

#include "base/cursor.h"

enum { PAGE = 4096 };

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static char *skip_blanks(char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

// strtoull would double the time that a kernel's 200,000 lines take.
static bool take_hex(char **text, uint64_t *value)
{
    static const uint8_t digit_plus_one[256] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                                12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    char *first = skip_blanks(*text);
    first += first[0] == '0' && (first[1] | 0x20) == 'x' ? 2 : 0;
    char *at = first;
    uint64_t number = 0;
    for (unsigned digit; (digit = digit_plus_one[(uint8_t)*at]); at++)
        number = number * 16 + (digit - 1);
    *value = number;
    *text = skip_blanks(at);
    return at > first && at - first <= 16 && is_blank(*at) && **text;
}

static void parse_lines(struct symbol_list *list, bool (*parse_line)(struct symbol_list *, char *))
{
    char *line = list->contents.items, *end = line + list->contents.count;
    if (!line)
        return;
    line += starts_with(line, "\xef\xbb\xbf") ? 3 : 0;
    enum { SHORT_LINE = 32 };
    char line_end = memchr(line, '\n', end - line) ? '\n' : '\r';
    (void)vector_reserve(&list->table.symbols, list->contents.count / SHORT_LINE);
    for (size_t number = 1; line < end; number++) {
        char *stop = strchrnul(line, line_end), *next = stop + 1;
        while (stop > line && (is_blank(stop[-1]) || stop[-1] == '\r'))
            stop--;
        *stop = 0;
        if (*line && !parse_line(list, line) && !list->bad_lines++)
            list->first_bad_line = number;
        line = next;
    }
}

// "c000000000012340 t name\t[module]".
static bool parse_kallsyms_line(struct symbol_list *list, char *line)
{
    uint64_t address;
    if (!take_hex(&line, &address) || !is_blank(line[1]))
        return false;
    char type = (char)(line[0] | 0x20), *name = skip_blanks(line + 1), *module = strchr(name, '[');
    for (char *end = module; end && end > name && is_blank(end[-1]);)
        *--end = 0;
    if (!*name || (module && module[-1]))
        return false;
    if (type == 'a' || type == 'u' || *name == '$' || !address)
        return true;
    name += *name == '.' && name[1] != 'L'; // ELFv1 marks a function's code with a dot
    return vector_push(&list->table.symbols, (struct symbol){address, 0, name, .is_code = type == 't' || type == 'w',
                                                             .has_guessed_size = true, .has_module = module});
}

// It follows the name in the list's text.
const char *kallsyms_module(const struct symbol *symbol)
{
    return symbol->has_module ? rawmemchr(symbol->linkage_name, '[') : "";
}

const char *kallsyms_parse(struct symbol_list *list)
{
    parse_lines(list, parse_kallsyms_line);
    struct symbol_table *table = &list->table;
    table->prefers_last_alias = true;
    if (!table->symbols.count || !symbol_table_finish(table))
        return list->bad_lines || !list->contents.count ? "it is not in the format of /proc/kallsyms"
                                                        : "its addresses are all zero; copy /proc/kallsyms as root";
    // The last symbol of a module does not reach to the next module.
    vector_each (symbol, &table->symbols) {
        bool has_next = symbol != vector_last(&table->symbols);
        uint64_t page_end = align_up(symbol->address + 1, PAGE) + PAGE;
        symbol->size = (has_next ? symbol[1].address : page_end) - symbol->address;
        if (symbol->size > page_end - symbol->address &&
            strcmp(kallsyms_module(symbol), kallsyms_module(symbol + 1)) != 0)
            symbol->size = page_end - symbol->address;
    }
    return NULL;
}

// "7f0a1c40 1a0 name, which may have spaces"
static bool parse_perf_map_line(struct symbol_list *list, char *line)
{
    uint64_t address, size;
    if (!take_hex(&line, &address) || !take_hex(&line, &size))
        return false;
    if (!size || address + size < address)
        return true;
    return vector_push(&list->table.symbols, (struct symbol){address, size, line, .is_code = true});
}

static void add_contested(struct symbol_list *list, struct code_span range)
{
    code_spans *all = &list->contested;
    if (!all->count || range.start > vector_last(all)->end)
        (void)vector_push(all, range);
    else if (range.end > vector_last(all)->end)
        vector_last(all)->end = range.end;
}

static uint64_t end_of(const struct symbol *symbol)
{
    return symbol->address + symbol->size;
}

void symbol_list_find_contested(struct symbol_list *list)
{
    if (!vector_sort_by(&list->table.symbols, address))
        return;
    const struct symbol *furthest = NULL;
    vector_each (symbol, &list->table.symbols) {
        if (furthest && symbol->address < end_of(furthest) &&
            strcmp(symbol->linkage_name, furthest->linkage_name) != 0) {
            uint64_t end = end_of(symbol) < end_of(furthest) ? end_of(symbol) : end_of(furthest);
            add_contested(list, (struct code_span){symbol->address, end});
        }
        if (!furthest || end_of(symbol) > end_of(furthest))
            furthest = symbol;
    }
}

bool symbol_list_is_contested(const struct symbol_list *list, uint64_t address, uint64_t size)
{
    size_t count = vector_count_up_to(&list->contested, start, address + size - 1);
    return count && list->contested.items[count - 1].end > address;
}

// Of those with one start, only the longest has addresses that the others do not contest.
static void keep_longest(struct symbol_table *table)
{
    size_t kept = 0;
    vector_each (symbol, &table->symbols) {
        struct symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;
        if (!last || last->address != symbol->address)
            table->symbols.items[kept++] = *symbol;
        else if (symbol->size >= last->size)
            *last = *symbol;
    }
    table->symbols.count = kept;
}

const char *perf_map_parse(struct symbol_list *list)
{
    parse_lines(list, parse_perf_map_line);
    symbol_list_find_contested(list);
    keep_longest(&list->table);
    symbol_table_finish(&list->table);
    return list->table.symbols.count ? NULL : "no line has the form START SIZE NAME";
}

void symbol_list_free(struct symbol_list *list)
{
    symbol_table_free(&list->table);
    vector_free(&list->contested);
    free(list->contents.items);
    *list = (struct symbol_list){0};
}
