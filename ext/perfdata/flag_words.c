#include "perfdata/flag_words.h"

#include <inttypes.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

enum { DEEPEST_NESTING = 100 };

// Evaluates C's constant expressions, in which one field of the record may appear.
struct evaluator {
    struct pool *pool;
    const char *at;
    unsigned depth;
    bool has_failed;
    const char *field;
    uint64_t field_value;
};

static bool take(struct evaluator *evaluator, const char *token)
{
    evaluator->at += strspn(evaluator->at, " \t");
    if (!starts_with(evaluator->at, token))
        return false;
    evaluator->at += strlen(token);
    return true;
}

static const char *take_string(struct evaluator *evaluator)
{
    if (!take(evaluator, "\""))
        return NULL;
    const char *start = evaluator->at;
    size_t size = strcspn(start, "\"");
    evaluator->at += size;
    return take(evaluator, "\"") ? pool_printable_within(evaluator->pool, start, size) : NULL;
}

// After the opening parenthesis. A name in parentheses that an operator follows is an enum that the kernel left.
static bool take_cast(struct evaluator *evaluator)
{
    const char *start = evaluator->at + strspn(evaluator->at, " ");
    const char *end = start + strspn(start, NAME_CHARACTERS " *");
    if (*end != ')' || strchr("0123456789)", *start))
        return false;
    if (strchr("-+&|^<>),}", end[1 + strspn(end + 1, " ")]))
        return false;
    evaluator->at = end + 1;
    return true;
}

static uint64_t evaluate(struct evaluator *evaluator, size_t level);
static uint64_t evaluate_operand(struct evaluator *evaluator);

static uint64_t evaluate_leaf(struct evaluator *evaluator)
{
    if (take(evaluator, "REC->")) {
        size_t size = strspn(evaluator->at, NAME_CHARACTERS);
        const char *field = pool_intern(evaluator->pool, evaluator->at, size);
        evaluator->at += size;
        evaluator->has_failed |= evaluator->field && evaluator->field != field;
        evaluator->field = field;
        return evaluator->field_value;
    }
    char *end;
    uint64_t number = strtoull(evaluator->at, &end, 0);
    evaluator->has_failed |= end == evaluator->at;
    evaluator->at = end + strspn(end, "uUlL");
    return number;
}

static uint64_t evaluate_parentheses(struct evaluator *evaluator)
{
    if (take_cast(evaluator))
        return evaluate_operand(evaluator);
    uint64_t value = evaluate(evaluator, 0);
    evaluator->has_failed |= !take(evaluator, ")");
    return value;
}

static uint64_t evaluate_operand(struct evaluator *evaluator)
{
    uint64_t value = 0;
    if (++evaluator->depth > DEEPEST_NESTING)
        evaluator->has_failed = true;
    else if (take(evaluator, "~"))
        value = ~evaluate_operand(evaluator);
    else if (take(evaluator, "-"))
        value = -evaluate_operand(evaluator);
    else if (take(evaluator, "("))
        value = evaluate_parentheses(evaluator);
    else
        value = evaluate_leaf(evaluator);
    evaluator->depth--;
    return value;
}

static uint64_t apply(char sign, uint64_t left, uint64_t right)
{
    switch (sign) {
    case '|': return left | right;
    case '^': return left ^ right;
    case '&': return left & right;
    case '<': return right < 64 ? left << right : 0;
    case '>': return right < 64 ? left >> right : 0;
    case '+': return left + right;
    default: return left - right;
    }
}

// Takes the operators that bind at least as tightly as `level`.
static uint64_t evaluate(struct evaluator *evaluator, size_t level)
{
    static const struct {
        const char *sign;
        size_t level;
    } operators[] = {{"|", 0}, {"^", 1}, {"&", 2}, {"<<", 3}, {">>", 3}, {"+", 4}, {"-", 4}};
    uint64_t value = evaluate_operand(evaluator);
    for (size_t i = 0; i < LENGTH(operators) && !evaluator->has_failed;) {
        if (operators[i].level < level || !take(evaluator, operators[i].sign)) {
            i++;
            continue;
        }
        value = apply(*operators[i].sign, value, evaluate(evaluator, operators[i].level + 1));
        i = 0;
    }
    return value;
}

// The first argument must be a field, or some of its bits where they are.
static bool take_subject(struct evaluator *evaluator, struct flag_words *words)
{
    const uint64_t pattern = 0x5a5a5a5a5a5a5a5aULL;
    struct evaluator trial = *evaluator;
    trial.field_value = pattern;
    evaluator->field_value = UINT64_MAX;
    words->mask = evaluate(evaluator, 0);
    words->field = evaluator->field;
    return !evaluator->has_failed && words->field && evaluate(&trial, 0) == (pattern & words->mask);
}

// After the opening brace. False for an entry that cannot be understood, which is skipped.
static bool take_entry(struct evaluator *evaluator, struct flag_word *entry)
{
    *evaluator = (struct evaluator){evaluator->pool, evaluator->at};
    entry->value = evaluate(evaluator, 0);
    bool is_constant = !evaluator->has_failed && !evaluator->field;
    entry->word = is_constant && take(evaluator, ",") ? take_string(evaluator) : NULL;
    evaluator->at += strcspn(evaluator->at, "}");
    take(evaluator, "}");
    return entry->word;
}

static bool take_call(struct evaluator *evaluator, struct flag_words *words)
{
    bool is_of_bits = take(evaluator, "flags");
    if (!is_of_bits && !take(evaluator, "symbolic"))
        return false;
    take(evaluator, "_u64");
    if (!take(evaluator, "(") || !take_subject(evaluator, words))
        return false;
    if (is_of_bits && take(evaluator, ","))
        words->separator = take_string(evaluator);
    if (is_of_bits && !words->separator)
        return false;
    LOCAL_VECTOR(struct flag_word, entries);
    for (struct flag_word entry; take(evaluator, ",") && take(evaluator, "{");)
        if (take_entry(evaluator, &entry))
            (void)vector_push(&entries, entry);
    // As in `REC->gfp_flags ? __print_flags(...) : "none"`.
    if (is_of_bits && take(evaluator, ")") && take(evaluator, ":"))
        words->none = take_string(evaluator);
    words->count = entries.count;
    if (entries.count)
        words->items = arena_copy(&evaluator->pool->arena, entries.items, entries.count * sizeof *entries.items);
    return words->items;
}

const struct flag_words *flag_words_parse(struct pool *pool, const char *print_format)
{
    static const char call[] = "__print_";
    const struct flag_words *list = NULL;
    for (const char *at = strstr(print_format, call); at; at = strstr(at, call)) {
        struct evaluator evaluator = {pool, at + strlen(call)};
        struct flag_words words = {.next = list};
        if (take_call(&evaluator, &words))
            list = arena_copy(&pool->arena, &words, sizeof words);
        at = evaluator.at;
    }
    return list;
}

// A field with several tables picks one by a condition, which is not read.
const struct flag_words *flag_words_of_field(const struct flag_words *list, const char *field)
{
    const struct flag_words *found = NULL;
    for (; list; list = list->next) {
        if (!same_text(list->field, field))
            continue;
        if (found)
            return NULL;
        found = list;
    }
    return found;
}

static void spell_value(const struct flag_words *words, uint64_t value, struct text *text)
{
    for (size_t i = 0; i < words->count; i++) {
        if (words->items[i].value == value) {
            text_add(text, words->items[i].word);
            return;
        }
    }
    text_format(text, "0x%" PRIx64, value);
}

// Each word in turn claims its bits, so one that stands for several comes before them in the table.
static void spell_bits(const struct flag_words *words, uint64_t value, struct text *text)
{
    const char *separator = "";
    if (!value && words->none)
        text_add(text, words->none);
    for (const struct flag_word *entry = words->items; value && entry < words->items + words->count; entry++) {
        if (!entry->value || (value & entry->value) != entry->value)
            continue;
        text_format(text, "%s%s", separator, entry->word);
        value &= ~entry->value;
        separator = words->separator;
    }
    if (value)
        text_format(text, "%s0x%" PRIx64, separator, value);
}

void flag_words_spell(const struct flag_words *words, uint64_t value, struct text *text)
{
    if (words->separator)
        spell_bits(words, value & words->mask, text);
    else
        spell_value(words, value & words->mask, text);
}
