#include "trace/units.h"

#define MAGIC_ETMV3 0x3030303030303030ULL
#define MAGIC_ETMV4 0x4040404040404040ULL
#define MAGIC_ETE 0x5050505050505050ULL

enum { NEWEST_CORESIGHT_VERSION = 2, TIMESTAMPS_ARE_VIRTUAL = 1, MOST_UNITS = 4096 };

static void read_etmv3(struct trace_unit *unit, struct cursor *words)
{
    unit->control = cursor_u64(words);
    unit->trace_id = bits(cursor_u64(words), 0, 7);
    unit->ccer = cursor_u64(words);
    unit->idr = cursor_u64(words);
    unit->protocol = bits(unit->idr, 8, 4) == 3 ? PROTOCOL_PTM : PROTOCOL_ETMV3;
    unit->thread_id = bits(unit->control, 14, 2) == 3 ? THREAD_ID_IN_CONTEXT : THREAD_ID_NONE;
    unit->has_return_stack = unit->protocol == PROTOCOL_PTM && bits(unit->control, 29, 1);
    unit->barriers_are_waypoints = unit->protocol == PROTOCOL_PTM && bits(unit->ccer, 24, 1);
}

static void read_etmv4(struct trace_unit *unit, struct cursor *words, bool is_ete)
{
    unit->protocol = PROTOCOL_ETMV4;
    unit->control = cursor_u64(words);
    unit->trace_id = bits(cursor_u64(words), 0, 7);
    unit->idr0 = cursor_u64(words);
    unit->idr1 = cursor_u64(words);
    unit->idr2 = cursor_u64(words);
    unit->idr8 = cursor_u64(words);
    cursor_skip(words, 8);
    // ETE is version 5 of the same protocol, and has its version in TRCDEVARCH. OpenCSD's C interface gives its packets
    // only under that name.
    if (is_ete)
        unit->idr1 = (unit->idr1 & ~0xff0U) | 5 << 8 | bits(cursor_u64(words), 16, 4) << 4;
    // Any other source of timestamps has no known relation to the kernel's clock.
    unit->has_usable_timestamps = cursor_u64(words) == TIMESTAMPS_ARE_VIRTUAL && bits(unit->control, 11, 1);
    if (bits(unit->control, 7, 1) && bits(unit->control, 15, 1))
        unit->thread_id = THREAD_ID_IN_VMID;
    else if (bits(unit->control, 6, 1))
        unit->thread_id = THREAD_ID_IN_CONTEXT;
    unit->has_return_stack = bits(unit->control, 12, 1);
    unit->waits_are_waypoints = bits(unit->idr2, 31, 1) && bits(unit->idr1, 4, 8) >= 0x43;
}

bool trace_units_read_coresight(struct trace_units *units, struct cursor *cursor)
{
    uint64_t version = cursor_u64(cursor), type_and_count = cursor_u64(cursor);
    cursor_skip(cursor, 8);
    units->pmu_type = (int64_t)(type_and_count >> 32);
    if (version > NEWEST_CORESIGHT_VERSION) {
        units->unknown_version = version;
        return true;
    }
    for (uint32_t index = 0; index < (uint32_t)type_and_count; index++) {
        uint64_t magic = cursor_u64(cursor);
        struct trace_unit unit = {.cpu = (uint32_t)cursor_u64(cursor)};
        uint64_t count = version ? cursor_u64(cursor) : magic == MAGIC_ETMV3 ? 4 : 7;
        struct cursor words = cursor_over(cursor_take(cursor, count, 8), cursor->big_endian);
        if (cursor->overrun || index >= MOST_UNITS)
            break;
        if (magic == MAGIC_ETMV3)
            read_etmv3(&unit, &words);
        else if (magic == MAGIC_ETMV4 || magic == MAGIC_ETE)
            read_etmv4(&unit, &words, magic == MAGIC_ETE);
        else
            continue;
        if (!vector_push(units, unit))
            return false;
    }
    return true;
}

bool trace_units_read_spe(struct trace_units *units, struct cursor *cursor, const char *cpu_id)
{
    struct trace_unit unit = {
        .cpu = UNKNOWN, .protocol = PROTOCOL_SPE, .midr = cpu_id ? strtoull(cpu_id, NULL, 16) : 0};
    // The first version has no number: it is the PMU's type and one more word.
    if (cursor_left(cursor) <= 16) {
        units->pmu_type = (int64_t)cursor_u64(cursor);
        return vector_push(units, unit);
    }
    cursor_skip(cursor, 8);
    uint64_t header_words = cursor_u64(cursor);
    units->pmu_type = (int64_t)cursor_u64(cursor);
    uint64_t count = cursor_u64(cursor);
    cursor_take(cursor, header_words - 4, 8);
    if (!vector_push(units, unit))
        return false;
    for (; count && units->count < MOST_UNITS; count--) {
        cursor_skip(cursor, 8);
        unit.cpu = (uint32_t)cursor_u64(cursor);
        struct bytes words = cursor_take(cursor, cursor_u64(cursor), 8);
        if (!words.size)
            break;
        unit.midr = load_u64(words.data, cursor->big_endian);
        if (!units->items[0].midr)
            units->items[0].midr = unit.midr;
        if (!vector_push(units, unit))
            return false;
    }
    return true;
}

void trace_units_assign_id(struct trace_units *units, int64_t cpu, uint64_t word)
{
    unsigned major = bits(word, 60, 4), minor = bits(word, 56, 4);
    if (major || cpu == UNKNOWN)
        return;
    // A kernel that assigns ids leaves those of the description meaningless.
    vector_each (unit, units) {
        if (unit->cpu == cpu) {
            unit->trace_id = bits(word, 0, 7);
            unit->sink = minor ? bits(word, 8, 32) : 0;
        } else if (!units->has_assigned_ids) {
            unit->trace_id = 0;
        }
    }
    units->has_assigned_ids = true;
}

void trace_units_free(struct trace_units *units)
{
    vector_free(units);
}

const struct trace_unit *trace_unit_of_cpu(const struct trace_units *units, int64_t cpu)
{
    vector_each (unit, units)
        if (unit->cpu == cpu)
            return unit;
    return units->items;
}

const struct trace_unit *trace_unit_of_id(const struct trace_units *units, unsigned trace_id, int64_t cpu)
{
    const struct trace_unit *owner = trace_unit_of_cpu(units, cpu);
    vector_each (unit, units)
        if (unit->trace_id == trace_id && (owner->cpu != cpu || unit->sink == owner->sink))
            return unit;
    return NULL;
}
