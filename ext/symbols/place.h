// A place in a dso. Each fact about it is worked out when it is first asked for.
#pragma once

#include "dataflow/analysis.h"
#include "dataflow/flow.h"
#include "symbols/dso.h"

struct place {
    struct dso *dso;
    uint64_t offset;
    uint8_t kind;
    uint8_t reader; // of its binary; see place_set_reader
    uint16_t known;
    bool is_local_entry;      // see struct symbol; set with the symbol
    uint32_t function_number; // its row in `stack_places`, from 1; see counts/stack_counts.h

    const char *dso_name;
    int64_t binary_id, address;
    const char *symbol;
    int64_t symbol_address, symbol_offset;
    const char *symbol_file, *source_file;
    int64_t source_line;
    const char *const *inlined;               // the names of the functions that are inlined here, innermost first
    const struct source_frame *source_frames; // as binary_inlines_at gives them
    uint32_t inlined_count, source_frame_count;
    const char *label;
    enum access access;
    int64_t access_size, call_address;
    enum branch_kind branch_kind;
    const struct typing *typing;
    const struct flow_step *flow_step;
    struct landing *landing; // the last that was looked up here; see counts/skid.h
};

// For code that a kernel may have rewritten.
extern const struct typing patched_code;

// The recording's one place for a location. NULL when memory runs out.
struct place *place_at(struct location location, enum place_kind kind);
// Makes room for up to `count` more.
void places_expect(struct dso_set *set, enum place_kind kind, size_t count);
// A place that the caller keeps, for one that is needed only briefly.
struct place place_make(struct location location, enum place_kind kind);

// Has that reader of its binary work out its facts from now on.
void place_set_reader(struct place *place, unsigned reader);
void place_forget_reader(struct place *place);
// The analysis to ask about a place that has an address and a binary. NULL when memory runs out.
struct analysis *place_analysis(struct place *place);

// Each fills in some members, and returns the place, or NULL if the task failed.
struct place *place_with_address(struct place *place, struct task *task);
struct place *place_with_symbol(struct place *place, struct task *task);
struct place *place_with_symbol_file(struct place *place, struct task *task);
struct place *place_with_line(struct place *place, struct task *task);
struct place *place_with_inlined(struct place *place, struct task *task);
struct place *place_with_source_frames(struct place *place, struct task *task);
struct place *place_with_label(struct place *place, struct task *task);
struct place *place_with_instruction(struct place *place, struct task *task);
const struct typing *place_typing(struct place *place, struct task *task);
// The same by its own binary alone, which a worker may ask for.
const struct typing *place_own_typing(struct place *place, struct task *task);

// The instruction at its address, with what may have run before it. NULL if the code cannot be followed.
const struct flow_step *place_flow_step(struct place *place, struct task *task);

// The place of an instruction in the same function as `neighbour`. NULL when memory runs out.
struct place *place_of_step(const struct place *neighbour, const struct flow_step *step);
// As place_with_instruction gives it, but the instruction is not decoded again if its function was.
enum access place_access(struct place *place, struct task *task);

// The call before a return address, or else the place's own address.
int64_t place_instruction_address(struct place *place, struct task *task);

// Without a binary, all of a dso's places look alike in SQL. This gives one place for all that do.
struct place *place_as_seen(struct location location, struct task *task);

// A path as the user wants it: without source_prefix.
const char *source_path(const struct dso_set *set, const char *path);

// What an instruction accessed in one sample.
struct data_access {
    struct location data; // see resolve_static_data
    bool is_fetch;        // the event was the fetch of the instruction
};
// The global variable that holds `data`, or NULL.
const char *data_symbol_at(struct location data, struct task *task);
const struct typing *place_typing_for(struct place *place, const struct data_access *access, struct task *task);
