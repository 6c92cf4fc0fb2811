#include "perfdata/tracepoints.h"

#include "base/late_library.h"

#include <event-parse.h>
#include <inttypes.h>
#include <pthread.h>
#include <regex.h>

#define TRACEEVENT_FUNCTIONS(F)                                                                                        \
    F(tep_alloc)                                                                                                       \
    F(tep_free) F(tep_set_long_size) F(tep_parse_format) F(tep_get_events_count) F(tep_find_event) F(tep_find_any_field)
LATE_LIBRARY(traceevent, SONAME_traceevent, TRACEEVENT_FUNCTIONS);

struct tracepoints {
    struct tep_handle *formats;
    pointer_map words; // by a format's id
};

// libtraceevent keeps its parser's state in globals.
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static struct bytes take_sized(struct cursor *cursor)
{
    return cursor_take(cursor, cursor_u64(cursor), 1);
}

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define TYPE_WORDS "( " WORD "| ?\\*(const)?| __attribute__\\(\\(" WORD "(\\(\"" WORD "\"\\))?\\)\\))*"
#define FIELD_LINE                                                                                                     \
    "\tfield:" WORD TYPE_WORDS "(\\[\\])? " WORD                                                                       \
    "(\\[[A-Za-z0-9_ +*/()<>-]*\\])*;\toffset:[0-9]{1,5};\tsize:[0-9]{1,5};\tsigned:[01];\n"

// The parser leaks or crashes on text that it does not expect, so it gets only what a kernel would write.
static const char well_formed[] =
    "^name: [A-Za-z0-9_]+\nID: [0-9]{1,9}\nformat:\n(" FIELD_LINE ")+\n((" FIELD_LINE ")+\n|\n)?$";

static void add_format(struct pool *pool, struct tracepoints *tracepoints, const regex_t *pattern, struct bytes format,
                       const char *system)
{
    // The library gets only the fields: its parser for the print format is not safe on damaged text.
    static const char marker[] = "print fmt:";
    const uint8_t *print = format.size ? memmem(format.data, format.size, marker, sizeof marker - 1) : NULL;
    if (!print)
        return;
    LOCAL_TEXT(fields);
    text_append(&fields, (const char *)format.data, print - format.data);
    if (strlen(text_string(&fields)) != fields.count || regexec(pattern, text_string(&fields), 0, NULL, 0))
        return;
    text_add(&fields, "print fmt: \"\"\n");
    struct tep_event *parsed = NULL;
    pthread_mutex_lock(&parser_lock);
    bool has_failed =
        traceevent.tep_parse_format(tracepoints->formats, &parsed, text_string(&fields), fields.count, system);
    pthread_mutex_unlock(&parser_lock);
    if (has_failed || !parsed)
        return;
    LOCAL_TEXT(print_format);
    text_append(&print_format, (const char *)print, format.data + format.size - print);
    pointer_map_set(&tracepoints->words, parsed->id, flag_words_parse(pool, text_string(&print_format)));
}

static void read_formats(struct perf_file *file, struct tracepoints *tracepoints, struct bytes section)
{
    enum { SIGNATURE_SIZE = 10 };
    regex_t pattern;
    if (regcomp(&pattern, well_formed, REG_EXTENDED | REG_NOSUB)) {
        memory_note_failure();
        return;
    }
    struct cursor cursor = perf_file_cursor(file, section);
    cursor_skip(&cursor, SIGNATURE_SIZE);
    cursor_text(&cursor);
    cursor.big_endian = cursor_unsigned(&cursor, 1);
    traceevent.tep_set_long_size(tracepoints->formats, cursor_unsigned(&cursor, 1) == 4 ? 4 : 8);
    cursor_skip(&cursor, 4);
    for (int headers = 0; headers < 2; headers++) {
        cursor_text(&cursor);
        take_sized(&cursor);
    }
    for (uint32_t count = cursor_u32(&cursor); count && !cursor.overrun; count--)
        add_format(&file->pool, tracepoints, &pattern, take_sized(&cursor), "ftrace");
    for (uint32_t systems = cursor_u32(&cursor); systems && !cursor.overrun; systems--) {
        struct bytes name = cursor_text(&cursor);
        const char *system = pool_printable_within(&file->pool, (const char *)name.data, name.size);
        for (uint32_t count = cursor_u32(&cursor); system && count && !cursor.overrun; count--)
            add_format(&file->pool, tracepoints, &pattern, take_sized(&cursor), system);
    }
    regfree(&pattern);
}

static struct tep_event *find_format(struct perf_file *file, const struct event *event, struct task *task)
{
    if (event->type != PERF_TYPE_TRACEPOINT || !late_load(traceevent))
        return NULL;
    if (!file->tracepoints) {
        struct bytes section = perf_file_feature(file, FEATURE_TRACING_DATA, task);
        struct tracepoints *tracepoints = section.size ? memory_zeroed(1, sizeof *tracepoints) : NULL;
        if (!tracepoints)
            return NULL;
        if ((tracepoints->formats = traceevent.tep_alloc()))
            read_formats(file, tracepoints, section);
        else
            memory_note_failure();
        if (!task_ok(task)) {
            tracepoints_free(tracepoints);
            return NULL;
        }
        file->tracepoints = tracepoints;
    }
    return traceevent.tep_get_events_count(file->tracepoints->formats)
               ? traceevent.tep_find_event(file->tracepoints->formats, (int)event->config)
               : NULL;
}

const char *tracepoint_name(struct perf_file *file, const struct event *event, struct task *task)
{
    const struct tep_event *format = find_format(file, event, task);
    return format ? pool_format(&file->pool, "%s:%s", format->system, format->name) : NULL;
}

static bool is_number_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

// 64-bit values are written signed, as in every table, so that json_extract gives an integer.
static void add_number(struct text *json, struct cursor *value, size_t size, bool is_signed)
{
    uint64_t number = cursor_unsigned(value, size);
    text_format(json, "%" PRId64, is_signed ? sign_extend(number, size * 8) : (int64_t)number);
}

static struct cursor field_bytes(const struct tep_format_field *field, struct cursor raw)
{
    struct cursor value = raw;
    cursor_skip(&value, (unsigned)field->offset);
    struct bytes bytes = cursor_take(&value, field->size ? (unsigned)field->size : cursor_left(&value), 1);
    if ((field->flags & TEP_FIELD_IS_DYNAMIC) && bytes.size == 4) {
        uint32_t location = load_u32(bytes.data, raw.big_endian);
        if (!(field->flags & TEP_FIELD_IS_RELATIVE))
            value = raw;
        cursor_skip(&value, bits(location, 0, 16));
        bytes = cursor_take(&value, bits(location, 16, 16), 1);
    }
    return (struct cursor){bytes.data, bytes.data ? bytes.data + bytes.size : NULL, raw.big_endian, value.overrun};
}

static bool is_text_field(const struct tep_format_field *field)
{
    return (field->flags & TEP_FIELD_IS_STRING) && strstr(field->type, "char") && !strstr(field->type, "unsigned");
}

static void add_field(struct text *json, const struct tep_format_field *field, struct cursor value)
{
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    if (value.overrun) {
        text_add(json, "null");
    } else if (is_text_field(field)) {
        struct bytes string = cursor_text(&value);
        text_add_json_string(json, (const char *)string.data, string.size);
    } else if (!(field->flags & TEP_FIELD_IS_ARRAY) && is_number_size(cursor_left(&value))) {
        add_number(json, &value, cursor_left(&value), is_signed);
    } else {
        size_t size = is_number_size(field->elementsize) ? field->elementsize : 1;
        text_add(json, "[");
        while (cursor_left(&value) >= size) {
            add_number(json, &value, size, is_signed);
            text_add(json, cursor_left(&value) >= size ? "," : "");
        }
        text_add(json, "]");
    }
}

static struct tracepoint_field describe_number(const struct perf_file *file, const struct tep_format_field *field)
{
    if (!field || (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) || !is_number_size(field->size))
        return (struct tracepoint_field){0};
    const struct flag_words *words = pointer_map_get(&file->tracepoints->words, field->event->id);
    return (struct tracepoint_field){field->offset, field->size, field->flags & TEP_FIELD_IS_SIGNED,
                                     flag_words_of_field(words, field->name)};
}

struct tracepoint_field tracepoint_field(struct perf_file *file, const struct event *event, const char *name,
                                         struct task *task)
{
    struct tep_event *format = find_format(file, event, task);
    return describe_number(file, format ? traceevent.tep_find_any_field(format, name) : NULL);
}

// False if the format has no words for the field.
static bool spell_field(struct text *words, const struct perf_file *file, const struct tep_format_field *field,
                        struct bytes raw)
{
    struct tracepoint_field number = describe_number(file, field);
    if (!number.words || number.offset + number.size > raw.size)
        return false;
    uint64_t value = tracepoint_number(&number, raw, file->source.big_endian);
    if (number.is_signed && !number.words->separator)
        value = sign_extend(value, number.size * 8);
    flag_words_spell(number.words, value, words);
    return true;
}

// A field that has words gets a second key, so that its number stays a number.
static void add_words(struct text *json, const struct perf_file *file, const struct tep_format_field *field,
                      struct bytes raw)
{
    LOCAL_TEXT(words);
    if (!spell_field(&words, file, field, raw))
        return;
    text_format(json, ",\"%s_text\":", field->name);
    text_add_json_string(json, text_string(&words), words.count);
}

bool tracepoint_payload(struct perf_file *file, const struct event *event, struct bytes raw, struct text *json,
                        struct task *task)
{
    const struct tep_event *format = find_format(file, event, task);
    if (!format)
        return false;
    text_add(json, "{");
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next) {
        text_add_json_string(json, field->name, strlen(field->name));
        text_add(json, ":");
        add_field(json, field, field_bytes(field, perf_file_cursor(file, raw)));
        add_words(json, file, field, raw);
        text_add(json, field->next ? "," : "");
    }
    text_add(json, "}");
    return true;
}

// A format does not say which of its unsigned longs are addresses, but no count reaches the kernel's half.
static bool is_address(const struct tep_format_field *field, uint64_t value)
{
    return (field->flags & TEP_FIELD_IS_POINTER) || (!(field->flags & TEP_FIELD_IS_SIGNED) && value >> 63);
}

static void add_plain_field(struct text *line, const struct perf_file *file, const struct tep_format_field *field,
                            struct bytes raw)
{
    struct cursor value = field_bytes(field, perf_file_cursor(file, raw));
    struct tracepoint_field number = describe_number(file, field);
    uint64_t word = tracepoint_number(&number, raw, file->source.big_endian);
    LOCAL_TEXT(words);
    if (spell_field(&words, file, field, raw)) {
        text_add_printable(line, text_string(&words), words.count);
    } else if (!value.overrun && is_text_field(field)) {
        struct bytes string = cursor_text(&value);
        text_add_printable(line, (const char *)string.data, string.size);
    } else if (!value.overrun && number.size && is_address(field, word)) {
        text_format(line, "0x%" PRIx64, word);
    } else {
        add_field(line, field, value);
    }
}

void tracepoint_line(struct perf_file *file, const struct event *event, struct bytes raw, struct text *line,
                     struct task *task)
{
    const struct tep_event *format = find_format(file, event, task);
    for (const struct tep_format_field *field = format ? format->format.fields : NULL; field; field = field->next) {
        text_add(line, field->name);
        text_add(line, "=");
        add_plain_field(line, file, field, raw);
        text_add(line, field->next ? " " : "");
    }
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    if (!tracepoints)
        return;
    if (tracepoints->formats)
        traceevent.tep_free(tracepoints->formats);
    map_free(&tracepoints->words);
    free(tracepoints);
}
