#include "symbols/place.h"

#include "binary/lines.h"
#include "symbols/jit.h"

#include <inttypes.h>

enum {
    HAS_ADDRESS = 1 << 0,
    HAS_SYMBOL = 1 << 1,
    HAS_SYMBOL_FILE = 1 << 2,
    HAS_LINE = 1 << 3,
    HAS_INLINED = 1 << 4,
    HAS_SOURCE_FRAMES = 1 << 5,
    HAS_INSTRUCTION = 1 << 6,
    HAS_CALL = 1 << 7,
    HAS_READER = 1 << 8,
};

static const struct typing no_binary = UNTYPED("no binary"), instruction_fetch = UNTYPED("instruction fetch");
const struct typing patched_code = UNTYPED("patched code");

struct place place_make(struct location location, enum place_kind kind)
{
    return (struct place){location.dso,
                          location.offset,
                          kind,
                          .dso_name = location.dso->name,
                          .binary_id = UNKNOWN,
                          .address = UNKNOWN,
                          .symbol_address = UNKNOWN,
                          .symbol_offset = UNKNOWN,
                          .source_line = UNKNOWN,
                          .access_size = UNKNOWN,
                          .call_address = UNKNOWN};
}

struct place *place_at(struct location location, enum place_kind kind)
{
    struct dso_set *set = location.dso->set;
    struct place_entry *entry = map_put(&set->places[kind], &location);
    if (entry && !entry->place && (entry->place = arena_new(&set->pool.arena, struct place)))
        *entry->place = place_make(location, kind);
    return entry ? entry->place : NULL;
}

void places_expect(struct dso_set *set, enum place_kind kind, size_t count)
{
    map_make_room(&set->places[kind].raw, set->places[kind].count + count, sizeof(struct place_entry));
}

// True the first time that a fact is asked for.
static bool learns(struct place *place, uint16_t fact)
{
    bool is_new = !(place->known & fact);
    place->known |= fact;
    return is_new;
}

void place_set_reader(struct place *place, unsigned reader)
{
    if (place->reader != reader)
        place->flow_step = NULL; // it lives in the other's analysis
    place->known |= HAS_READER;
    place->reader = reader;
}

void place_forget_reader(struct place *place)
{
    place_set_reader(place, 0);
    place->known &= ~HAS_READER;
}

struct analysis *place_analysis(struct place *place)
{
    struct cached_binary *cached = place->dso->cached;
    if (learns(place, HAS_READER))
        place->reader = cached_binary_reader_at(cached, place->address);
    return cached_binary_analysis_of(cached, place->reader);
}

struct place *place_with_address(struct place *place, struct task *task)
{
    if (!learns(place, HAS_ADDRESS))
        return place;
    struct dso *dso = place->dso;
    uint64_t address = place->offset;
    if (!dso_open(dso, task))
        return NULL;
    dso->set->has_new_problems |= !dso->was_needed;
    dso->was_needed = true;
    place->binary_id = dso->binary_id;
    if (place->kind == PLACE_OF_ADDRESS ||
        (place->offset != (uint64_t)UNKNOWN && dso_address_of_offset(dso, place->offset, &address)))
        place->address = (int64_t)address;
    return place;
}

static uint64_t named_address(const struct place *place)
{
    return (uint64_t)place->address - (place->kind == PLACE_OF_RETURN);
}

struct place *place_with_symbol(struct place *place, struct task *task)
{
    if (!learns(place, HAS_SYMBOL))
        return place;
    if (!place_with_address(place, task))
        return NULL;
    struct symbol_table *table = place->address == UNKNOWN ? NULL : dso_symbols(place->dso);
    struct symbol *symbol = table ? symbol_table_at(table, named_address(place)) : NULL;
    // A signal's return address is the first byte of its trampoline.
    if (table && !symbol && place->kind == PLACE_OF_RETURN)
        symbol = symbol_table_at(table, place->address);
    if (symbol && !symbol_list_is_contested(&place->dso->list, named_address(place), 1)) {
        place->symbol = symbol_name(table, symbol);
        place->symbol_address = (int64_t)symbol->address;
        place->symbol_offset = (int64_t)(place->address - symbol->address);
        place->is_local_entry = symbol->local_entry && place->symbol_offset == symbol->local_entry;
    }
    return place;
}

static struct binary *binary_of(struct place *place, struct task *task)
{
    return place_with_address(place, task) && place->address != UNKNOWN ? dso_binary(place->dso) : NULL;
}

static struct binary *elf_binary_of(struct place *place, struct task *task)
{
    return place_with_address(place, task) && place->address != UNKNOWN ? dso_elf_binary(place->dso) : NULL;
}

// NULL unless the place is in an ELF file.
static struct debug_info *debug_info_of(struct place *place, struct task *task)
{
    struct binary *binary = elf_binary_of(place, task);
    return binary ? binary_debug_info(binary, place->reader) : NULL;
}

const char *source_path(const struct dso_set *set, const char *path)
{
    const char *prefix = set->options->source_prefix;
    return path && prefix && starts_with(path, prefix) ? path + strlen(prefix) : path;
}

struct place *place_with_symbol_file(struct place *place, struct task *task)
{
    struct binary *binary = learns(place, HAS_SYMBOL_FILE) ? elf_binary_of(place, task) : NULL;
    if (binary)
        place->symbol_file = source_path(place->dso->set, binary_function_file(binary, named_address(place)));
    return place;
}

struct place *place_with_line(struct place *place, struct task *task)
{
    if (!learns(place, HAS_LINE) || !place_with_address(place, task) || place->address == UNKNOWN)
        return place;
    struct source_frame frame;
    if (jit_line_at(place->dso, named_address(place), &frame) ||
        lines_frame_at(debug_info_of(place, task), named_address(place), &frame)) {
        place->source_file = source_path(place->dso->set, frame.file);
        place->source_line = frame.line;
    }
    return place;
}

struct place *place_with_inlined(struct place *place, struct task *task)
{
    if (learns(place, HAS_INLINED)) {
        struct debug_info *info = debug_info_of(place, task);
        place->inlined_count = lines_inlined_at(info, named_address(place), &place->inlined);
    }
    return place;
}

struct place *place_with_source_frames(struct place *place, struct task *task)
{
    if (learns(place, HAS_SOURCE_FRAMES)) {
        struct debug_info *info = debug_info_of(place, task);
        place->source_frame_count = lines_frames_at(info, named_address(place), &place->source_frames);
    }
    return place;
}

struct place *place_with_label(struct place *place, struct task *task)
{
    if (place->label || !place_with_symbol(place, task))
        return place;
    struct pool *pool = &place->dso->set->pool;
    if (place->symbol)
        place->label = place->symbol_offset ? pool_format(pool, "%s+0x%" PRIx64, place->symbol, place->symbol_offset)
                                            : place->symbol;
    else
        place->label =
            pool_format(pool, "0x%" PRIx64, place->address == UNKNOWN ? place->offset : (uint64_t)place->address);
    return place;
}

struct place *place_with_instruction(struct place *place, struct task *task)
{
    struct binary *binary = learns(place, HAS_INSTRUCTION) ? binary_of(place, task) : NULL;
    struct instruction instruction;
    if (binary && !binary_uncertain_site(binary, place->address) &&
        binary_decode(binary, place->address, &instruction)) {
        place->access = instruction.access;
        place->access_size = instruction.access_size;
        place->branch_kind = instruction.branch_kind;
    }
    return place;
}

int64_t place_instruction_address(struct place *place, struct task *task)
{
    if (!place_with_symbol(place, task) || place->kind != PLACE_OF_RETURN)
        return place->address;
    struct binary *binary = binary_of(place, task);
    if (!binary || !learns(place, HAS_CALL))
        return place->call_address;
    const struct instruction_set *set = binary->arch->instructions;
    if (!set || set->width)
        return place->call_address = (int64_t)((uint64_t)place->address - (set ? set->width : 1));
    struct instruction instruction;
    for (uint64_t at = place->symbol_address;
         place->symbol && at < (uint64_t)place->address && binary_decode(binary, at, &instruction);
         at += instruction.size)
        place->call_address = (int64_t)at;
    return place->call_address;
}

// NULL if the instruction is known.
static const struct typing *reason_without_instruction(struct place *place, struct task *task)
{
    const struct binary *binary = binary_of(place, task);
    if (!binary)
        return &no_binary;
    return binary_uncertain_site(binary, place->address) ? &patched_code : NULL;
}

const struct typing *place_own_typing(struct place *place, struct task *task)
{
    const struct typing *reason = reason_without_instruction(place, task);
    if (reason)
        return reason;
    struct analysis *analysis = place_analysis(place);
    return analysis ? analysis_type_at(analysis, place->address, task) : NULL;
}

static struct analysis *borrower_of(struct dso *dso, struct task *task)
{
    if (dso->has_sought_lenders)
        return dso->borrower;
    LOCAL_VECTOR(struct analysis *, others);
    for (size_t i = 0; i < dso->set->all.count; i++) {
        struct dso *other = dso->set->all.items[i];
        if (other->kind != DSO_FILE || !other->has_code)
            continue;
        if (!dso_open(other, task))
            return NULL;
        struct analysis *analysis =
            other->cached && other->may_have_types ? cached_binary_analysis(other->cached) : NULL;
        if (analysis)
            (void)vector_push(&others, analysis);
    }
    struct analysis *own = cached_binary_analysis(dso->cached);
    dso->borrower = own ? analysis_create_borrower(own, others.items, others.count) : NULL;
    dso->has_sought_lenders = true;
    return dso->borrower;
}

// The analysis that knows most about a place that has a binary. NULL if the task failed.
static struct analysis *analysis_for(struct place *place, struct task *task)
{
    const struct typing *own = place_own_typing(place, task);
    struct analysis *borrower = own && own->may_borrow ? borrower_of(place->dso, task) : NULL;
    if (!own || !task_ok(task))
        return NULL;
    return borrower ? borrower : place_analysis(place);
}

const struct typing *place_typing(struct place *place, struct task *task)
{
    if (place->typing)
        return place->typing;
    const struct typing *typing = place_own_typing(place, task);
    if (typing && typing->may_borrow) {
        struct analysis *analysis = analysis_for(place, task);
        typing = analysis ? analysis_type_at(analysis, place->address, task) : NULL;
    }
    place->typing = typing;
    return typing;
}

const char *data_symbol_at(struct location data, struct task *task)
{
    if (!data.dso)
        return NULL;
    struct place place = place_make(data, PLACE_OF_ADDRESS);
    place_with_symbol(&place, task);
    return place.symbol;
}

const struct typing *place_typing_for(struct place *place, const struct data_access *access, struct task *task)
{
    if (access->is_fetch)
        return &instruction_fetch;
    if (!access->data.dso || !access->data.dso->cached || reason_without_instruction(place, task))
        return place_typing(place, task);
    struct analysis *analysis = analysis_for(place, task), *owner = cached_binary_analysis(access->data.dso->cached);
    return analysis && owner ? analysis_type_with_data(analysis, place->address, owner, access->data.offset, task)
                             : NULL;
}

struct place *place_as_seen(struct location location, struct task *task)
{
    uint64_t address;
    if (!dso_open(location.dso, task))
        return NULL;
    if (!dso_address_of_offset(location.dso, location.offset, &address))
        location.offset = (uint64_t)UNKNOWN;
    return place_at(location, PLACE_OF_CODE);
}

const struct flow_step *place_flow_step(struct place *place, struct task *task)
{
    if (place->flow_step || !place_with_address(place, task) || place->address == UNKNOWN || !dso_binary(place->dso))
        return place->flow_step;
    struct analysis *analysis = place_analysis(place);
    place->flow_step = analysis ? analysis_flow_step(analysis, place->address, task) : NULL;
    return place->flow_step;
}

struct place *place_of_step(const struct place *neighbour, const struct flow_step *step)
{
    struct place *place = place_at((struct location){neighbour->dso, step->address}, PLACE_OF_ADDRESS);
    if (place && !place->flow_step) {
        place_set_reader(place, neighbour->reader);
        place->flow_step = step;
    }
    return place;
}

enum access place_access(struct place *place, struct task *task)
{
    if (place->flow_step && !reason_without_instruction(place, task))
        return place->flow_step->access;
    return place_with_instruction(place, task)->access;
}
