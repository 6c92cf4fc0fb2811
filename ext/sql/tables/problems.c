#include "counts/problems.h"

#include "sql/table.h"

static const struct column columns[] = {
    MEMBER("kind", TEXT, struct problem, kind, "such as missing binary, lost samples or skid"),
    MEMBER("subject", TEXT, struct problem, subject, "the file, binary or event"),
    MEMBER("count", INTEGER, struct problem, count, "how many samples it affects, or how often it happened"),
    MEMBER("advice", TEXT, struct problem, advice, "what to do"),
    {0},
};

const struct table problems_table = {
    "problems", "Everything that makes an answer incomplete or inexact.", {{columns}}, .source = &all_problems};
