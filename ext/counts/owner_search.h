// Follows a pointer back through one function's lineage, and through the functions whose results it uses, until it
// meets the program's own members or variables, or the function's arguments. All paths must agree.
#pragma once

#include "dataflow/lineage.h"
#include "streams/recording.h"
#include "types/ownership.h"

// A function in one of a recording's binaries.
struct routine {
    struct dso *dso;
    const struct lineage *lineage;
};

enum { REMEMBERED_LOADS = 3, MOST_LEADS = 6 };
#define UNKNOWN_OFFSET INT32_MIN

// The way from a pointer to the memory whose owner is wanted.
struct trail {
    int32_t offsets[REMEMBERED_LOADS]; // at which the next pointers are loaded, the nearest first
    uint8_t loads;                     // 0 if it points into that memory itself; may count too few, but not 0
    uint8_t is_exact;                  // without loads: just the scalar that it points to is accessed
    int16_t reach;                     // how far from the pointer this function's next access is, or 0
};
ASSERT_KEY(struct trail, offsets, loads, is_exact, reach);

// An argument that the search ended at, for the caller to go on with.
struct lead {
    unsigned argument;
    struct trail trail;
};

// If its owner has a reason, the rest means nothing. A name holds only if the leads come to the same.
struct finding {
    struct owner owner;
    unsigned lead_count;
    struct lead leads[MOST_LEADS];
};

extern const char several_owners[], untraced_pointer[];

// The function around an address. False if it cannot be analysed.
bool routine_at(struct dso *dso, uint64_t address, struct routine *routine, struct task *task);

// The address that a call goes to: in the caller's binary, or else in the standard library of C++, which has part of
// its containers' code. It has no dso if it is not known.
struct location call_target(struct recording *recording, struct dso *caller, const struct lineage_call *call,
                            struct task *task);

// Lives as long as the recording. Never NULL.
const struct finding *search_link(struct recording *recording, struct routine routine, uint32_t link,
                                  struct trail trail, struct task *task);
// Adds what another path found.
void finding_add(struct finding *finding, const struct finding *other);
// The owner, if the memory is a member of the program's own or a variable.
bool owner_of_pointee(struct recording *recording, struct routine routine, const struct pointee *pointee,
                      struct trail trail, struct owner *owner);

static inline struct trail direct_trail(bool is_exact)
{
    return (struct trail){{UNKNOWN_OFFSET, UNKNOWN_OFFSET, UNKNOWN_OFFSET}, 0, is_exact};
}

static inline bool is_empty_finding(const struct finding *finding)
{
    return !finding->owner.name && !finding->owner.reason && !finding->lead_count;
}
