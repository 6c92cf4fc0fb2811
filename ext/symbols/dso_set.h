// The dsos of one recording, and all that they need from it to find their files and to keep what they work out.
#pragma once

#include "binary/search.h"
#include "perfdata/perf_file.h"
#include "symbols/binary_cache.h"
#include "symbols/live_code.h"
#include "symbols/mapping.h"

#include <pthread.h>

// The options that say where names come from.
struct naming_options {
    struct search_paths search;
    const char *vmlinux, *kallsyms, *guest_kallsyms, *source_prefix;
    struct folder_index folder_index;
};

// What an offset means differs: in a file it is a file offset, in a module or a listed dso it counts from the start
// of the code, and in the others it is the address at run time.
enum dso_kind { DSO_NOWHERE, DSO_FILE, DSO_KERNEL, DSO_GUEST_KERNEL, DSO_MODULE, DSO_JIT_MAP, DSO_LISTED };

enum place_kind {
    PLACE_OF_CODE,
    PLACE_OF_RETURN,  // a return address: its symbol and line are those of the call before it
    PLACE_OF_ADDRESS, // the offset is a link-time address
    PLACE_KIND_COUNT
};

struct place_entry {
    struct location key;
    struct place *place;
};

struct dso_set {
    struct perf_file *file;
    const struct arch *arch;
    struct naming_options *options;
    struct binary_cache *cache;
    struct pool pool;

    VECTOR(struct dso *) all;
    struct dso *nowhere;               // for an address in no mapping
    struct dso *elf_file;              // set if the recording is no more than that
    struct dso *kernel, *guest_kernel; // set with the timeline
    struct bytes embedded_kallsyms;    // simpleperf's
    uint64_t first_time, last_time;    // of its records, as far as is known before they are all read; or 0
    bool has_missed_files;             // some code or debug information was not found,
    uint64_t folder_index_hash;        // when the `binaries=` folders held this
    bool expects_code;                 // a query will read instructions, so a kernel may be unpacked early
    bool has_new_problems;             // a query has met something that was not announced yet

    MAP(struct place_entry) places[PLACE_KIND_COUNT];

    pthread_mutex_t lock;       // for threads that decode trace, which open binaries as they go
    struct live_code live_code; // set with the timeline
};

// NULL when memory runs out.
struct dso *dso_set_add(struct dso_set *set, enum dso_kind kind, const char *path, const char *name);
// Frees a dso's list of symbols, or releases the kallsyms that it is a view of.
void dso_drop_list(struct dso *dso);
void dso_set_free(struct dso_set *set);
// False if one of the binaries that were opened has changed on disk.
bool dso_set_is_current(const struct dso_set *set);
// False if looking for its files again could find others. This takes longer.
bool dso_set_would_find_the_same(const struct dso_set *set, struct task *task);

// Both go by the names in the header, for want of a build id.
bool dso_set_is_from_this_host(const struct dso_set *set);
bool dso_set_is_from_this_kernel(const struct dso_set *set);
