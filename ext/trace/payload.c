#include "trace/payload.h"

enum { FIRST_RESERVED_ID = 0x70 };

#define FRAME_SYNCS 0x7fffffff7fffffffULL
#define ID_FLAGS 0x0001000100010001ULL

void payload_open(struct payload *payload, const struct trace *trace, const struct trace_chunk *chunk)
{
    payload->trace = trace;
    payload->chunk = chunk;
    payload->window_offset = payload->window_size = payload->found_count = 0;
    payload_rewind(payload);
}

void payload_rewind(struct payload *payload)
{
    payload->offset = 0;
    payload->current_id = NO_TRACE_ID;
}

struct bytes payload_peek(struct payload *payload, size_t wanted, struct task *task)
{
    const struct trace_chunk *chunk = payload->chunk;
    uint64_t left = chunk->size - payload->offset, at = payload->offset - payload->window_offset;
    if (at > payload->window_size || payload->window_size - at < (wanted < left ? wanted : left)) {
        size_t size = left < PAYLOAD_WINDOW ? left : PAYLOAD_WINDOW;
        payload->window_size = at = 0;
        payload->window_offset = payload->offset;
        if (!task_continues(task, "decoding trace",
                            (double)(chunk - payload->trace->chunks.items) / (double)payload->trace->chunks.count) ||
            !source_read(&payload->trace->file->source, chunk->position + payload->offset, payload->window, size, task))
            return (struct bytes){0};
        payload->window_size = size;
    }
    return (struct bytes){payload->window + at, payload->window_size - at};
}

static void change_id(struct payload *payload, unsigned id)
{
    payload->current_id = id;
    if (id != NO_TRACE_ID && id < FIRST_RESERVED_ID && !memchr(payload->found_ids, (int)id, payload->found_count))
        payload->found_ids[payload->found_count++] = id;
}

// An even byte is an id if its lowest bit is set, else data whose lowest bit is in the frame's last byte. For an id,
// that bit says that the next byte still belongs to the id before.
static uint8_t *unpack_frame(struct payload *payload, const uint8_t *frame, unsigned wanted_id, uint8_t *out)
{
    for (unsigned at = 0, flags = frame[FRAME_SIZE - 1]; at < FRAME_SIZE; at += 2, flags >>= 1) {
        unsigned owner = payload->current_id;
        if (frame[at] & 1) {
            change_id(payload, frame[at] >> 1);
            owner = flags & 1 ? owner : payload->current_id;
        } else if (owner == wanted_id) {
            *out++ = frame[at] | (flags & 1);
        }
        if (owner == wanted_id && at + 2 < FRAME_SIZE)
            *out++ = frame[at + 1];
    }
    return out;
}

bool payload_next(struct payload *payload, unsigned trace_id, struct payload_piece *piece, struct task *task)
{
    struct bytes bytes = payload_peek(payload, PAYLOAD_PIECE, task);
    bytes.size = bytes.size < PAYLOAD_PIECE ? bytes.size : PAYLOAD_PIECE;
    *piece = (struct payload_piece){.bytes = bytes};
    if (!payload->chunk->is_framed) {
        payload->offset += bytes.size;
        return bytes.size;
    }
    uint8_t *out = payload->piece;
    size_t at = 0;
    for (; at + FRAME_SIZE <= bytes.size && !piece->precedes_break; at += FRAME_SIZE) {
        uint64_t low = load_u64(bytes.data + at, false), high = load_u64(bytes.data + at + 8, false);
        if (low == FRAME_SYNCS && high == FRAME_SYNCS) {
            piece->precedes_break = true;
            payload->current_id = NO_TRACE_ID;
        } else if (payload->current_id == trace_id || ((low | high) & ID_FLAGS)) {
            out = unpack_frame(payload, bytes.data + at, trace_id, out);
        }
    }
    payload->offset += at;
    piece->bytes = (struct bytes){payload->piece, out - payload->piece};
    return at;
}
