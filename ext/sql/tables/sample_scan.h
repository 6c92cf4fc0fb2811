// A reading of `samples`.
#pragma once

#include "counts/owner.h"
#include "perfdata/data_source.h"
#include "sql/tables/shared_columns.h"
#include "streams/stack.h"

struct sample_scan {
    struct scan scan;
    struct sample_stream stream;
    struct place *place;     // once it is needed
    struct place kind_place; // see sample_bulk.c
    uint64_t blamed_rows;
    bool reads_owners;
    struct blame blame;
    const struct typing *typing;
    const struct stack *stack;
    struct owner owner;
    callchain chain;
    struct data_source source;
};

extern const struct bulk_reader sample_bulk_reader;
