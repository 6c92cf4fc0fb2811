#include "streams/sampler.h"

static bool has_pmu(const struct perf_file *file, const char *prefix)
{
    vector_each (pmu, &file->pmus)
        if (starts_with(pmu->name, prefix))
            return true;
    return false;
}

static bool fits(const struct sampler *sampler, const struct perf_file *file)
{
    if (sampler->needs_precise_events && file->lacks_precise_events)
        return false;
    if (sampler->processors && !starts_with_any(file->cpu_description, sampler->processors) &&
        !starts_with_any(file->cpu_id, sampler->processors))
        return false;
    // Where the header lacks its list of PMUs, only the CPU's own is assumed.
    return file->pmus.count ? has_pmu(file, sampler->pmu) : same_text(sampler->pmu, "cpu");
}

const struct sampler *recording_sampler(const struct recording *recording)
{
    static const struct sampler none = {0};
    for (const struct sampler *sampler = recording->arch->samplers; sampler && sampler->pmu; sampler++)
        if (fits(sampler, recording->file))
            return sampler;
    return &none;
}
