// Turns mapping records into the layers of address spaces, and decides which of them share a dso.
#pragma once

#include "symbols/identity.h"
#include "timeline/timeline.h"

struct mapping_record {
    struct mapping mapping;
    struct build_id build_id;
    unsigned mode;
    bool is_symbol; // a BPF program or trampoline, named by `path`
    size_t changes_before;
};

struct path_facts {
    uint64_t key, inode;
    struct build_id build_id;
    bool has_many_ids, has_many_inodes;
    bool has_code;
    uint64_t first_code_offset;
};

// One of the files that had a path.
struct file_facts {
    uint64_t key, last_moment;
    bool is_replaced; // a later file took its path on the same device, and this one was not mapped again
    bool was_looked_for;
    uint32_t generation; // of the mapping that `at_path` was compared with
    struct file_at_path at_path;
};

struct mapping_records {
    struct timeline *timeline;
    VECTOR(struct mapping_record) records;
    VECTOR(struct recorded_build_id) build_ids;
    MAP(struct path_facts) paths;
    MAP(struct file_facts) files;
    pointer_map dsos, module_ids;
};

bool mappings_prepare(struct mapping_records *mappings);
bool mappings_add(struct mapping_records *mappings, const struct mapping_record *record, struct task *task);
bool mappings_finish(struct mapping_records *mappings);
void mapping_records_free(struct mapping_records *mappings);

// Fills LAYER_STATIC, which data addresses need. It opens every binary.
bool timeline_add_static_layers(struct timeline *timeline, struct task *task);
