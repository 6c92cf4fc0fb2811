#include "trace/decoder.h"

#ifdef WITHOUT_LIBIPT
const struct trace_decoder intel_pt_decoder = {AUXTRACE_INTEL_PT, "Intel PT"};
#endif

static const struct trace_decoder intel_bts = {AUXTRACE_INTEL_BTS, "Intel BTS"};

static const struct trace_decoder *const decoders[] = {&etm_decoder, &spe_decoder, &intel_pt_decoder, &intel_bts};

const struct trace_decoder *trace_decoder_of_kind(uint32_t kind)
{
    for (size_t index = 0; index < LENGTH(decoders); index++)
        if (decoders[index]->kind == kind)
            return decoders[index];
    return NULL;
}
