// The command line.
#pragma once

#include "command/request.h"

struct arguments {
    const char *what; // a report, a command, a query or a file; NULL for the prompt
    word_list inputs, baselines;
    word_list settings; // options of dtprof_open
    bool wants_pager;
    struct request request;
};

// Ends the command after --help, --version or a mistake.
void arguments_parse(struct arguments *arguments, int count, char **words);
void print_usage(void);
