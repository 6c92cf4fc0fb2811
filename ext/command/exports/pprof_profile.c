#include "command/exports/pprof_profile.h"

#include <libdeflate.h>

static void *checked(void *block)
{
    if (!block)
        fail("out of memory");
    return block;
}

#define KEEP(profile, message) checked(arena_copy(&(profile)->arena, &(message), sizeof(message)))

static struct pointer_entry *entry_for(pointer_map *map, uint64_t key)
{
    return checked(map_put(map, &key));
}

static uint64_t id_of(const pointer_map *map, const struct pointer_entry *entry)
{
    return entry - map->items + 1;
}

static void *new_array(struct pprof_profile *profile, size_t count, size_t item_size)
{
    return checked(arena_allocate(&profile->arena, (count + 1) * item_size));
}

void pprof_start(struct pprof_profile *profile)
{
    *profile = (struct pprof_profile){0};
    pprof_string(profile, "");
}

int64_t pprof_string(struct pprof_profile *profile, const char *text)
{
    if (!text)
        return 0;
    char *kept = checked((char *)pool_intern(&profile->pool, text, strlen(text)));
    struct pointer_entry *entry = entry_for(&profile->strings, (uintptr_t)kept);
    entry->value = kept;
    return entry - profile->strings.items;
}

void pprof_add_sample_type(struct pprof_profile *profile, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = pprof_string(profile, name);
    type.unit = pprof_string(profile, unit);
    (void)vector_push(&profile->sample_types, KEEP(profile, type));
}

// A mapping of all addresses tells pprof that those of its locations are the binary's own.
void pprof_add_binary(struct pprof_profile *profile, int64_t binary_id, const char *path, const char *build_id)
{
    struct pointer_entry *entry = entry_for(&profile->mappings, binary_id);
    if (entry->value)
        return;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id_of(&profile->mappings, entry);
    mapping.memory_limit = UINT64_MAX;
    mapping.file = pprof_string(profile, path);
    mapping.build_id = pprof_string(profile, build_id);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined_frames = true;
    entry->value = KEEP(profile, mapping);
}

uint64_t pprof_function(struct pprof_profile *profile, const char *name, const char *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = pprof_string(profile, name);
    function.file = pprof_string(profile, file);
    struct pointer_entry *entry = entry_for(&profile->functions, (uint64_t)function.name << 32 | function.file);
    function.id = id_of(&profile->functions, entry);
    if (!entry->value)
        entry->value = KEEP(profile, function);
    return function.id;
}

uint64_t pprof_location(struct pprof_profile *profile, int64_t binary_id, uint64_t address,
                        const struct pprof_line *lines, size_t count)
{
    uint64_t key = hash_bytes(lines, count * sizeof *lines, hash_mix(hash_mix(0, binary_id), address));
    struct pointer_entry *entry = entry_for(&profile->locations, key);
    if (entry->value)
        return id_of(&profile->locations, entry);
    const Pprof__Mapping *mapping = pointer_map_get(&profile->mappings, binary_id);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id_of(&profile->locations, entry);
    location.mapping_id = mapping ? mapping->id : 0;
    location.address = address;
    location.lines = new_array(profile, count, sizeof *location.lines);
    for (size_t i = 0; i < count; i++) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = lines[i].function;
        line.line = lines[i].line;
        location.lines[location.n_lines++] = KEEP(profile, line);
    }
    entry->value = KEEP(profile, location);
    return location.id;
}

Pprof__Sample *pprof_sample(struct pprof_profile *profile, uint64_t key, const struct pprof_label *labels,
                            size_t label_count)
{
    struct pointer_entry *entry = entry_for(&profile->samples, hash_bytes(labels, label_count * sizeof *labels, key));
    if (entry->value)
        return entry->value;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_values = profile->sample_types.count;
    sample.values = new_array(profile, sample.n_values, sizeof *sample.values);
    sample.labels = new_array(profile, label_count, sizeof *sample.labels);
    for (size_t i = 0; i < label_count; i++) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = labels[i].key;
        label.text = labels[i].text;
        if (label.text)
            sample.labels[sample.n_labels++] = KEEP(profile, label);
    }
    entry->value = KEEP(profile, sample);
    return entry->value;
}

void pprof_set_stack(struct pprof_profile *profile, Pprof__Sample *sample, const uint64_t *locations, size_t count)
{
    sample->location_ids = new_array(profile, count, sizeof *locations);
    for (size_t i = 0; i < count; i++)
        sample->location_ids[sample->n_location_ids++] = locations[i];
}

// Moves a map's values into an array.
static void *take_values(struct pprof_profile *profile, pointer_map *map, size_t *count)
{
    void **values = new_array(profile, map->count, sizeof *values);
    *count = 0;
    vector_each (entry, map)
        values[(*count)++] = entry->value;
    map_free(map);
    return values;
}

static void write_compressed(const uint8_t *bytes, size_t size, FILE *file)
{
    enum { LEVEL = 4 };
    struct libdeflate_compressor *compressor = checked(libdeflate_alloc_compressor(LEVEL));
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    uint8_t *compressed AUTO_FREE = checked(malloc(room));
    fwrite(compressed, 1, libdeflate_gzip_compress(compressor, bytes, size, compressed, room), file);
    libdeflate_free_compressor(compressor);
}

void pprof_finish(struct pprof_profile *profile, FILE *file)
{
    check_memory();
    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.sample_types = profile->sample_types.items;
    message.n_sample_types = profile->sample_types.count;
    if (message.n_sample_types)
        message.default_sample_type = (*vector_last(&profile->sample_types))->type;
    message.samples = take_values(profile, &profile->samples, &message.n_samples);
    message.mappings = take_values(profile, &profile->mappings, &message.n_mappings);
    message.locations = take_values(profile, &profile->locations, &message.n_locations);
    message.functions = take_values(profile, &profile->functions, &message.n_functions);
    message.strings = take_values(profile, &profile->strings, &message.n_strings);
    uint8_t *packed AUTO_FREE = checked(malloc(pprof__profile__get_packed_size(&message)));
    write_compressed(packed, pprof__profile__pack(&message, packed), file);
    vector_free(&profile->sample_types);
    pool_free(&profile->pool);
    arena_free(&profile->arena);
}
