// The trace unit of each CPU, as the recording describes it.
#pragma once

#include "perfdata/sample.h"
#include "trace/pt_settings.h"

enum protocol { PROTOCOL_ETMV3, PROTOCOL_PTM, PROTOCOL_ETMV4, PROTOCOL_SPE, PROTOCOL_PT };

// Where the kernel put the thread's id. A host that runs at EL2 uses the VMID.
enum thread_id_source { THREAD_ID_NONE, THREAD_ID_IN_CONTEXT, THREAD_ID_IN_VMID };

struct trace_unit {
    int64_t cpu; // UNKNOWN if it stands for every CPU
    enum protocol protocol;
    uint32_t trace_id, sink;

    uint32_t control;                // TRCCONFIGR or ETMCR
    uint32_t idr0, idr1, idr2, idr8; // ETMv4 and ETE
    uint32_t idr, ccer;              // ETMv3 and PTM
    uint64_t midr;                   // SPE

    enum thread_id_source thread_id;
    bool has_return_stack, has_usable_timestamps, waits_are_waypoints, barriers_are_waypoints;
};

struct trace_units {
    VECTOR(struct trace_unit);
    int64_t pmu_type;
    uint64_t unknown_version; // of the description, if that is why there are no units
    bool has_assigned_ids;
    struct pt_settings pt;
};

// These read the words of an AUXTRACE_INFO record. One that makes no sense gives no units. False if memory runs out.
bool trace_units_read_coresight(struct trace_units *units, struct cursor *cursor);
bool trace_units_read_spe(struct trace_units *units, struct cursor *cursor, const char *cpu_id);
// Takes the word of an AUX_HW_ID record.
void trace_units_assign_id(struct trace_units *units, int64_t cpu, uint64_t word);
void trace_units_free(struct trace_units *units);

// The first unit if the CPU has none of its own.
const struct trace_unit *trace_unit_of_cpu(const struct trace_units *units, int64_t cpu);
// The unit that wrote frames with an id into the buffer of `cpu`, which may be UNKNOWN; NULL if there is none.
const struct trace_unit *trace_unit_of_id(const struct trace_units *units, unsigned trace_id, int64_t cpu);
