#include "profile/branch_stream.h"

bool recording_has_branches(const struct recording *recording)
{
    return recording_has_field(recording, PERF_SAMPLE_BRANCH_STACK);
}

void branch_stream_open(struct branch_stream *stream, struct recording *recording, struct slice slice,
                        struct task *task)
{
    sample_stream_open(&stream->samples, recording, recording_has_branches(recording) ? slice : (struct slice){0},
                       task);
    stream->entries_left = 0;
}

void branch_stream_close(struct branch_stream *stream)
{
    sample_stream_close(&stream->samples);
}

enum branch_kind branch_entry_kind(const struct branch_entry *entry)
{
    // By PERF_BR_ number.
    static const uint8_t kinds[16] = {BRANCH_NONE,   BRANCH_JCC,   BRANCH_JMP,    BRANCH_JMP,
                                      BRANCH_CALL,   BRANCH_CALL,  BRANCH_RETURN, BRANCH_SYSCALL,
                                      BRANCH_SYSRET, BRANCH_CALL,  BRANCH_RETURN, BRANCH_IRET,
                                      BRANCH_HW_INT, BRANCH_ASYNC, BRANCH_NONE,   BRANCH_INT};
    return entry->flags & BRANCH_ABORTED ? BRANCH_TX_ABORT : kinds[entry->type];
}

enum branch_kind branch_kind_at(enum branch_kind given, struct place *from, struct place *to, struct task *task)
{
    if (given || !place_with_instruction(from, task) || !place_with_address(to, task))
        return given;
    // An interrupt leaves from whatever instruction it met.
    bool enters_kernel = from->dso->kind == DSO_FILE &&
                         (to->dso->kind == DSO_KERNEL || (to->dso->kind == DSO_NOWHERE && to->offset >> 63));
    bool may_enter_kernel = from->branch_kind == BRANCH_SYSCALL || from->branch_kind == BRANCH_INT;
    return enters_kernel && !may_enter_kernel ? BRANCH_NONE : from->branch_kind;
}

bool branch_stream_next(struct branch_stream *stream)
{
    const struct sample *sample = &stream->samples.sample;
    struct branch *branch = &stream->branch;
    for (;;) {
        while (!stream->entries_left) {
            if (!sample_stream_next(&stream->samples))
                return false;
            stream->entries_left = sample->branches.size / BRANCH_ENTRY_SIZE;
            *branch = (struct branch){.segment = sample->id, .sequence = -1, .instructions = UNKNOWN, .depth = UNKNOWN};
        }
        struct branch_entry entry =
            sample_branch(sample->branches, --stream->entries_left, stream->samples.recording->file->source.big_endian);
        if (!entry.from && !entry.to)
            continue;
        branch->sequence++;
        branch->from_ip = (int64_t)entry.from;
        branch->to_ip = (int64_t)entry.to;
        branch->kind = branch_entry_kind(&entry);
        branch->mispredicted = branch_entry_mispredicted(&entry);
        branch->cycles = entry.cycles ? entry.cycles : UNKNOWN;
        return true;
    }
}
