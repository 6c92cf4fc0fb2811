#include "streams/addresses.h"

// The kernel's data lies past its mapping. This spares opening every other binary, as the static layers would.
static bool build_kernel_image(struct recording *recording, struct rows *rows, struct task *task)
{
    struct dso *kernel = recording->dsos.kernel;
    struct mapping whole = kernel->first_mapping;
    return !kernel->has_code || !dso_static_extent(kernel, &whole, task) || rows_add(rows, whole);
}

static struct location in_kernel_image(struct recording *recording, uint64_t address, struct task *task)
{
    static const struct row_source kernel_image = {sizeof(struct mapping), build_kernel_image};
    const struct rows *rows = recording_rows(recording, &kernel_image, task);
    const struct mapping *whole = rows ? (const struct mapping *)rows->items : NULL;
    if (!whole || address < whole->start || address >= whole->end)
        return (struct location){0};
    return mapping_location(whole, address);
}

bool place_of_address(struct recording *recording, int64_t pid, uint64_t moment, uint64_t address, struct place *place,
                      struct task *task)
{
    struct resolver resolver = {0};
    if (!resolver_open(&resolver, recording, task))
        return false;
    bool is_kernels = pid == UNKNOWN || is_kernel_address(address);
    const struct space *space = is_kernels ? recording->timeline->kernel_space : resolve_space(&resolver, pid, moment);
    struct location location = {0};
    if (is_kernels)
        location = in_kernel_image(recording, address, task);
    else if (recording_add_static_layers(recording, task))
        location = resolve_static_data(&resolver, space, moment, address);
    enum place_kind kind = PLACE_OF_ADDRESS;
    // What is left is in a module, a BPF program or a JIT's code.
    const struct mapping *mapping =
        location.dso ? NULL : resolve_mapping(&resolver, space, LAYER_MAPPED, moment, address);
    if (!location.dso && (!is_kernels || mapping)) {
        location = resolve_code(&resolver, space, moment, is_kernels ? MODE_KERNEL : MODE_USER, address);
        kind = PLACE_OF_CODE;
    }
    if (!location.dso || location.dso->kind == DSO_NOWHERE)
        return false;
    *place = place_make(location, kind);
    return place_with_symbol(place, task);
}
