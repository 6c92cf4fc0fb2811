#include "trace/pt_packets.h"

#include "base/late_library.h"

#define IPT_FUNCTIONS(F) F(pt_pkt_alloc_decoder) F(pt_pkt_free_decoder) F(pt_pkt_sync_set) F(pt_pkt_next)
LATE_LIBRARY(ipt, SONAME_ipt, IPT_FUNCTIONS);

// First bytes, and those that follow EXTENDED.
enum { PAD = 0, EXTENDED = 2, TRIG = 0xd9 };
enum { PSB = 0x82, OVF = 0xf3, TMA = 0x73, BBP = 0x63, BEP = 0x33, BEP_WITH_IP = 0xb3, CFE = 0x13, EVD = 0x53 };

// Enough to see a packet, and whether a PSB's pattern goes on after it.
enum { LOOKAHEAD = 2 * PSB_SIZE };

bool pt_packets_open(struct pt_packets *packets, const struct trace *trace)
{
    if (!late_load(ipt))
        return false;
    struct pt_config config = {sizeof config, packets->window, packets->window + sizeof packets->window};
    packets->trace = trace;
    packets->decoder = ipt.pt_pkt_alloc_decoder(&config);
    if (!packets->decoder)
        memory_note_failure();
    return packets->decoder;
}

void pt_packets_close(struct pt_packets *packets)
{
    if (packets->decoder)
        ipt.pt_pkt_free_decoder(packets->decoder);
}

void pt_packets_seek(struct pt_packets *packets, struct pt_position position)
{
    packets->at = position;
    packets->window_offset = position.offset;
    packets->window_size = 0;
    packets->has_read_to_end = false;
}

// A reader seldom goes far beyond its chunk, and the next one may lie anywhere in the file.
static __attribute__((noinline)) void move_window(struct pt_packets *packets, struct task *task)
{
    struct pt_position *at = &packets->at;
    while (at->chunk->next && at->offset >= chunk_end_in_stretch(at->chunk))
        at->chunk = at->chunk->next;
    size_t wanted = smaller(chunk_end_in_stretch(at->chunk) - at->offset + LOOKAHEAD, PT_WINDOW);
    packets->window_offset = at->offset;
    packets->window_size = stretch_read(packets->trace, at->chunk, at->offset, packets->window, wanted, task);
    packets->has_read_to_end = packets->window_size < wanted;
    memset(packets->window + packets->window_size, PAD, PSB_SIZE);
}

// The bytes from the position on: at least LOOKAHEAD unless the stretch ends first.
ALWAYS_INLINE struct bytes peek(struct pt_packets *packets, struct task *task)
{
    if (packets->at.offset + LOOKAHEAD > packets->window_offset + packets->window_size && !packets->has_read_to_end)
        move_window(packets, task);
    size_t used = packets->at.offset - packets->window_offset;
    return (struct bytes){packets->window + used, packets->window_size - used};
}

static bool pass_over(struct pt_packet *packet, unsigned size, bool has_fup)
{
    *packet = (struct pt_packet){ppt_exstop, size, .payload.exstop.ip = has_fup};
    return true;
}

// The packets that are newer than libipt 2.0: blocks of PEBS items, event trace and triggers.
static bool read_newer_packet(struct pt_position *at, const uint8_t *bytes, struct pt_packet *packet)
{
    if (at->item_size && bits(bytes[0], 0, 3) == 4)
        return pass_over(packet, 1 + at->item_size, false);
    if (bytes[0] == TRIG)
        return pass_over(packet, bits(bytes[1], 6, 1) ? 5 : 3, bits(bytes[1], 7, 1));
    switch (bytes[0] == EXTENDED ? bytes[1] : PAD) {
    case BBP: at->item_size = bits(bytes[2], 7, 1) ? 4 : 8; return pass_over(packet, 3, false);
    case BEP:
    case BEP_WITH_IP: at->item_size = 0; return pass_over(packet, 2, bytes[1] == BEP_WITH_IP);
    case CFE: return pass_over(packet, 4, bits(bytes[2], 7, 1));
    case EVD: return pass_over(packet, 11, false);
    case PSB:
    case OVF: at->item_size = 0; return false;
    default: return false;
    }
}

// Skylake's erratum SKD007: an OVF may take the place of all but the first byte of a CYC.
static bool is_cut_by_overflow(const uint8_t *bytes)
{
    return bits(bytes[0], 0, 3) == 7 && bytes[1] == EXTENDED && bytes[2] == OVF;
}

// Erratum SKZ84: in a guest, a TMA may hold nonsense, in its reserved bits too, and be a byte too long.
static bool is_spoiled_tma(const uint8_t *bytes)
{
    return bytes[0] == EXTENDED && bytes[1] == TMA && (bytes[4] || bytes[6] > 1);
}

static void read_packet(struct pt_packets *packets, const uint8_t *bytes, struct pt_packet *packet)
{
    if (is_cut_by_overflow(bytes)) {
        *packet = (struct pt_packet){ppt_ovf, 3};
    } else if (is_spoiled_tma(bytes)) {
        *packet = (struct pt_packet){ppt_pad, 8};
    } else if (!read_newer_packet(&packets->at, bytes, packet)) {
        ipt.pt_pkt_sync_set(packets->decoder, bytes - packets->window);
        if (ipt.pt_pkt_next(packets->decoder, packet, sizeof *packet) < 0)
            *packet = (struct pt_packet){ppt_invalid, 1};
    }
}

bool pt_packets_next(struct pt_packets *packets, struct pt_packet *packet, struct task *task)
{
    struct bytes bytes = peek(packets, task);
    if (!bytes.size)
        return false;
    uint8_t first = bytes.data[0];
    // Most packets are one of these two, of a single byte, and a call to the library would cost more than they do.
    if (first == PAD) {
        packet->type = ppt_pad;
        packet->size = 1;
    } else if (first % 2 == 0 && first != EXTENDED && !packets->at.item_size) {
        unsigned count = 30 - __builtin_clz(first);
        packet->type = ppt_tnt_8;
        packet->size = 1;
        packet->payload.tnt = (struct pt_packet_tnt){count, bits(first, 1, count)};
    } else {
        read_packet(packets, bytes.data, packet);
    }
    bool is_cut_off = packet->size > bytes.size || (packet->type == ppt_invalid && bytes.size < PSB_SIZE);
    packets->at.offset += is_cut_off ? bytes.size : packet->size;
    return !is_cut_off;
}

bool pt_packets_find_sync(struct pt_packets *packets, uint64_t limit, struct task *task)
{
    struct pt_position *at = &packets->at;
    at->item_size = 0;
    while (at->offset < limit) {
        struct bytes bytes = peek(packets, task);
        bytes.size = smaller(bytes.size, limit - at->offset + LOOKAHEAD);
        const uint8_t *found = pt_first_sync_point(bytes);
        if (found && found - bytes.data + LOOKAHEAD > (ptrdiff_t)bytes.size && found != bytes.data) {
            at->offset = smaller(at->offset + (found - bytes.data), limit); // to see how the pattern goes on
        } else if (found) {
            at->offset = smaller(at->offset + (found - bytes.data), limit);
            return at->offset < limit;
        } else if (bytes.size < LOOKAHEAD) {
            at->offset = smaller(at->offset + bytes.size, limit);
            return false;
        } else {
            at->offset = smaller(at->offset + bytes.size - PSB_SIZE, limit);
        }
    }
    return false;
}

bool pt_packets_find_last_sync(struct pt_packets *packets, const struct trace_chunk *chunk, struct task *task)
{
    for (uint64_t end = chunk_end_in_stretch(chunk), start; end > chunk->stretch_offset; end = start) {
        start = end - smaller(end - chunk->stretch_offset, PT_WINDOW - LOOKAHEAD);
        uint64_t last = end;
        pt_packets_seek(packets, (struct pt_position){chunk, start});
        for (; pt_packets_find_sync(packets, end, task); packets->at.offset += PSB_SIZE)
            last = packets->at.offset;
        pt_packets_seek(packets, (struct pt_position){chunk, last});
        if (last < end)
            return true;
    }
    return false;
}
