// What following a stack needs to know about the code at each of its addresses.
//
// Binaries and places belong to one thread at a time. So a thread that reads stacks alongside others asks for each fact
// under the recording's lock, and keeps the answer in a `frame_sites` of its own.
#pragma once

#include "binary/frame_rules.h"
#include "streams/sample_stream.h"

enum call_before { CALL_NOT_KNOWN, CALL_FOUND, CALL_ABSENT };

struct frame_site {
    struct frame_site_key {
        struct location location;
        uint64_t kind;
    } key;
    struct place *place;
    uint8_t known;

    // With SITE_RULES.
    const struct frame_rules *rules; // NULL if there are none

    // With SITE_CALL: the instruction that ends at this address. Its target is UNKNOWN unless it is a direct call.
    enum call_before call;
    int64_t call_target;

    // With SITE_FUNCTION.
    int64_t function;             // its address, or UNKNOWN
    bool starts_function;         // this very address does, whatever comes before it
    bool has_no_frame;            // at a function's start, at a return, or in a stub
    bool has_extended_back_chain; // by the code from its start to here

    // With SITE_INTERRUPT.
    bool enters_interrupt; // it is in one of a kernel's first-level handlers
};
ASSERT_KEY(struct frame_site_key, location, kind);

enum site_fact { SITE_RULES = 1, SITE_CALL = 2, SITE_FUNCTION = 4, SITE_INTERRUPT = 8 };

struct frame_sites {
    struct recording *recording;
    struct task *task;
    bool is_one_of_many; // if not, it takes no lock, keeps only `last`, and needs no freeing
    MAP(struct frame_site) kept;
    struct frame_site last;
};

void frame_sites_free(struct frame_sites *sites);
// Runs `work` while no other thread does.
void frame_sites_exclusively(struct frame_sites *sites, void (*work)(void *context), void *context);

const struct frame_site *frame_site_learn(struct frame_sites *sites, const struct frame_site_key *key, unsigned facts);

// The site, with at least these facts. It lasts until the next is asked for. NULL if the task failed.
ALWAYS_INLINE const struct frame_site *frame_site_at(struct frame_sites *sites, struct location location,
                                                     enum place_kind kind, unsigned facts)
{
    struct frame_site_key key = {location, kind};
    const struct frame_site *site = map_get(&sites->kept, &key);
    return site && (site->known & facts) == facts ? site : frame_site_learn(sites, &key, facts);
}

enum { FIRST_PAGE_END = 4096 }; // nothing is mapped below it

// Finds the code that holds an address of a process. False if nothing that could have run was mapped there.
ALWAYS_INLINE bool locate_user_code(struct resolver *resolver, const struct space *space, uint64_t moment, uint64_t ip,
                                    struct location *location)
{
    if (!space || ip < FIRST_PAGE_END)
        return false;
    const struct mapping *mapping = resolve_mapping(resolver, space, LAYER_MAPPED, moment, ip);
    if (mapping && !mapping->is_anonymous) {
        *location = mapping_location(mapping, ip);
        return mapping->is_code;
    }
    if (!mapping && !resolve_mapping(resolver, space, LAYER_JIT, moment, ip))
        return false;
    *location = resolve_unusual_code(resolver, space, moment, MODE_USER, ip);
    // A compiler may make its code writable for a while, though functions on the stack will return to it.
    return !mapping || mapping->is_code || location->dso->has_code;
}
