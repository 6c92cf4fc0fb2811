// Groups of columns that several tables have. The comment on each names its object.
#pragma once

#include "sql/table.h"
#include "streams/sample_stream.h"

extern const struct column event_column[];        // a pointer to a const struct event *
extern const struct column place_columns[];       // struct place
extern const struct column symbol_columns[];      // struct place: the columns that a whole function shares
extern const struct column access_columns[];      // struct place
extern const struct column blamed_columns[];      // struct place
extern const struct column type_columns[];        // struct typing
extern const struct column type_reason_column[];  // struct typing
extern const struct column type_size_columns[];   // struct typing
extern const struct column global_name_column[];  // struct typing
extern const struct column owner_columns[];       // struct owner
extern const struct column measure_columns[];     // struct measures
extern const struct column data_source_columns[]; // struct data_source
extern const struct column thread_columns[];      // struct sample_stream: cpu, pid, tid and comm

// Lets a stream skip the trace that the filters on event, cpu, tid and time rule out.
void filter_trace(struct sample_stream *stream, const struct scan *scan);

// Opens the stream's resolver, which reads the timeline. NULL if that fails.
static inline struct sample_stream *stream_with_timeline(struct sample_stream *stream)
{
    return stream->resolver.timeline || resolver_open(&stream->resolver, stream->recording, stream->task) ? stream
                                                                                                          : NULL;
}

// Defines a group's `locate` from an expression, in which the row, a `struct TAG`, is called `row`.
#define LOCATOR(name, tag, object)                                                                                     \
    static void *name(struct scan *scan)                                                                               \
    {                                                                                                                  \
        struct tag *row = scan->row;                                                                                   \
        return (void *)(object);                                                                                       \
    }
