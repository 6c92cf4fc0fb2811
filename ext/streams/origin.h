// What a sample itself says about its cause: whether it may lie elsewhere than at the ip, and by which way the program
// came there.
#pragma once

#include "streams/sample_stream.h"

enum event_nature {
    EVENT_SKIDS,     // a timer, or a counter of cycles: even an exact ip only says where the processor stopped
    EVENT_COUNTS,    // any other counter: an exact ip is the cause
    EVENT_IS_EXACT,  // a fault, or a marked event
    EVENT_NO_ACCESS, // a tracepoint, a probe or a scheduler's event: its ip is in the code that reports it
};

// A member of a group that is only read takes its leader's.
enum event_nature event_nature(const struct recording *recording, const struct event *event);
bool event_is_timer(const struct event *event);

enum route_kind {
    ROUTE_UNKNOWN,
    ROUTE_RAN_ON,       // no branch led to the ip
    ROUTE_BRANCH,       // `from` is the branch that did
    ROUTE_RETURN,       // if the ip starts a function, `from` is that function's return address
    ROUTE_OUTER_RETURN, // as that, but of its caller: a chain of frame pointers lacks a frame that is not set up yet
};

struct route {
    struct location from;
    uint32_t flags;
    uint16_t has_flags, kind; // an enum route_kind
};
ASSERT_KEY(struct route, from, flags, has_flags, kind);

// Whether any of its samples can have flags or a branch stack.
bool recording_has_routes(const struct recording *recording);
// It opens no binary. The stream's resolver must be open.
struct route sample_route(struct sample_stream *stream, bool starts_function);
