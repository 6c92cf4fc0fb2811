#include "trace/packets.h"

#include "base/late_library.h"

#include <pthread.h>

#define OPENCSD_FUNCTIONS(F)                                                                                           \
    F(ocsd_def_errlog_init)                                                                                            \
    F(ocsd_create_dcd_tree)                                                                                            \
    F(ocsd_destroy_dcd_tree) F(ocsd_dt_create_decoder) F(ocsd_dt_attach_packet_callback) F(ocsd_dt_process_data)
LATE_LIBRARY(opencsd, SONAME_opencsd_c_api, OPENCSD_FUNCTIONS);

// OpenCSD keeps its trees and its logger in globals of its own, without a lock.
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static ocsd_datapath_resp_t take_packet(const void *context, const ocsd_datapath_op_t operation,
                                        const ocsd_trc_index_t index, const void *packet)
{
    (void)index;
    struct packet_reader *reader = (struct packet_reader *)context;
    if (operation != OCSD_OP_DATA || reader->is_damaged)
        return OCSD_RESP_CONT;
    switch (reader->unit->protocol) {
    case PROTOCOL_ETMV3: reader->is_damaged = !etmv3_follow(&reader->state, reader->follower, packet); break;
    case PROTOCOL_PTM: reader->is_damaged = !ptm_follow(&reader->state, reader->follower, packet); break;
    default: reader->is_damaged = !etmv4_follow(&reader->state, reader->follower, packet); break;
    }
    reader->has_synchronized |= reader->state.sync == SYNC_FULL;
    return reader->is_damaged ? OCSD_RESP_WAIT : OCSD_RESP_CONT;
}

static ocsd_err_t add_processor(dcd_tree_handle_t tree, const struct trace_unit *unit, unsigned char *id)
{
    enum { ANY_ID = 0x10, FLAGS = OCSD_CREATE_FLG_PACKET_PROC };
    ocsd_etmv3_cfg etmv3 = {unit->idr, unit->control, unit->ccer, ANY_ID, ARCH_V7, profile_CortexA};
    ocsd_ptm_cfg ptm = {unit->idr, unit->control, unit->ccer, ANY_ID, ARCH_V7, profile_CortexA};
    ocsd_etmv4_cfg etmv4 = {unit->idr0, unit->idr1, unit->idr2,     unit->idr8, .reg_configr = unit->control,
                            ANY_ID,     ARCH_AA64,  profile_CortexA};
    switch (unit->protocol) {
    case PROTOCOL_ETMV3: return opencsd.ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, FLAGS, &etmv3, id);
    case PROTOCOL_PTM: return opencsd.ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, FLAGS, &ptm, id);
    default: return opencsd.ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, FLAGS, &etmv4, id);
    }
}

static void reset(struct packet_reader *reader)
{
    reader->is_damaged = false;
    protocol_reset(&reader->state);
    opencsd.ocsd_dt_process_data(reader->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

static bool is_set_up_alike(const struct trace_unit *a, const struct trace_unit *b)
{
    return a->protocol == b->protocol && a->control == b->control && a->idr0 == b->idr0 && a->idr1 == b->idr1 &&
           a->idr2 == b->idr2 && a->idr8 == b->idr8 && a->idr == b->idr && a->ccer == b->ccer;
}

bool packet_reader_open(struct packet_reader *reader, struct follower *follower, const struct trace_unit *unit)
{
    if (!late_load(opencsd))
        return false;
    reader->follower = follower;
    reader->has_synchronized = reader->has_content = reader->has_unreported_damage = false;
    if (!reader->tree || !is_set_up_alike(reader->unit, unit)) {
        packet_reader_close(reader);
        pthread_mutex_lock(&library_lock);
        opencsd.ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, false);
        unsigned char id;
        reader->tree = opencsd.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
        bool is_ready =
            reader->tree && !add_processor(reader->tree, unit, &id) &&
            !opencsd.ocsd_dt_attach_packet_callback(reader->tree, id, OCSD_C_API_CB_PKT_SINK, take_packet, reader);
        pthread_mutex_unlock(&library_lock);
        if (!is_ready) {
            packet_reader_close(reader);
            return false;
        }
    }
    reader->unit = unit;
    reset(reader);
    return true;
}

void packet_reader_close(struct packet_reader *reader)
{
    if (!reader->tree)
        return;
    pthread_mutex_lock(&library_lock);
    opencsd.ocsd_destroy_dcd_tree(reader->tree);
    pthread_mutex_unlock(&library_lock);
    reader->tree = NULL;
}

void packet_reader_break(struct packet_reader *reader, enum gap_cause cause)
{
    if (reader->unit->protocol == PROTOCOL_ETMV3)
        etmv3_release(&reader->state, reader->follower);
    follow_gap(reader->follower, cause);
    reset(reader);
}

static bool is_all_zero(struct bytes bytes)
{
    return !bytes.size || (!bytes.data[0] && !memcmp(bytes.data, bytes.data + 1, bytes.size - 1));
}

void packet_reader_feed(struct packet_reader *reader, struct bytes bytes)
{
    enum { ZEROS_OF_SYNC = 11 };
    static const uint8_t zeros[ZEROS_OF_SYNC];
    reader->has_content = reader->has_content || !is_all_zero(bytes);
    while (bytes.size) {
        if (reader->has_unreported_damage && !is_all_zero(bytes)) {
            follow_gap(reader->follower, GAP_DAMAGE);
            reader->has_unreported_damage = false;
        }
        uint32_t used = 0;
        ocsd_datapath_resp_t response =
            opencsd.ocsd_dt_process_data(reader->tree, OCSD_OP_DATA, 0, bytes.size, bytes.data, &used);
        used = used && used < bytes.size ? used : bytes.size;
        bool ends_in_zero = !bytes.data[used - 1];
        bytes = (struct bytes){bytes.data + used, bytes.size - used};
        if (!reader->is_damaged && OCSD_DATA_RESP_IS_CONT(response))
            continue;
        packet_reader_break(reader, ends_in_zero ? GAP_SWITCHED_OFF : GAP_DAMAGE);
        // Too many zeros may be padding, or may end in a sync point.
        if ((reader->has_unreported_damage = ends_in_zero))
            opencsd.ocsd_dt_process_data(reader->tree, OCSD_OP_DATA, 0, sizeof zeros, zeros, &used);
    }
}
