// What the user asked for, once the recordings are open.
#pragma once

#include "base/vector.h"
#include "command/query.h"

enum output_format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON };

typedef VECTOR(const char *) word_list;

struct request {
    sqlite3 *database;   // with the extension loaded, and the options and filters set
    const char *subject; // the word after the report's name, or NULL
    int64_t limit;       // the most rows, or -1
    enum output_format format;
    bool has_baseline;
    bool shows_raw_words;
    bool saves_samples;
    const char *sort_keys;
    word_list source_folders;
    double fail_above; // in percent, or less than 0
};
