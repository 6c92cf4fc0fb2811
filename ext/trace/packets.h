// OpenCSD cuts one unit's stream into packets, which go to a follower. Its own instruction decoder is not used: that
// reads and decodes every instruction each time it runs, and takes ten times as long as the packets do.
#pragma once

#include "trace/protocols.h"

struct packet_reader {
    struct follower *follower;
    const struct trace_unit *unit; // that `tree` is set up for
    dcd_tree_handle_t tree;
    struct protocol_state state;
    bool is_damaged;
    bool has_unreported_damage; // which is only padding, unless a byte other than 0 follows
    bool has_synchronized, has_content;
};

// A zeroed reader is closed. False if OpenCSD does not accept the unit.
bool packet_reader_open(struct packet_reader *reader, struct follower *follower, const struct trace_unit *unit);
void packet_reader_close(struct packet_reader *reader);
void packet_reader_feed(struct packet_reader *reader, struct bytes bytes);
// What comes next does not continue what came before.
void packet_reader_break(struct packet_reader *reader, enum gap_cause cause);
