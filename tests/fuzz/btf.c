// Raw BTF, and after the word SPLIT that of a module: lists and spells its types. libbpf must have nothing to say.
#include "btf/source.h"
#include "types/layout.h"

#include <assert.h>
#include <bpf/libbpf.h>

enum { MOST_TYPES = 64 };

static int refuse_to_print(enum libbpf_print_level level, const char *format, va_list arguments)
{
    (void)format, (void)arguments;
    assert(level == LIBBPF_DEBUG);
    return 0;
}

static struct binary *empty_binary(void)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
    };
    void *copy = memory_zeroed(1, sizeof header);
    struct image *image = copy ? image_from_memory("input", memcpy(copy, &header, sizeof header), sizeof header) : NULL;
    return image ? binary_create(image, NULL) : NULL;
}

static void list_types(struct type_store *store)
{
    struct task task = {0};
    type_list types AUTO_FREE = {0};
    member_rows members AUTO_FREE = {0};
    embedding_list embeddings AUTO_FREE = {0};
    struct static_variable variable;
    layout_named_types(store, NULL, &types, &task);
    for (size_t i = 0; i < types.count && i < MOST_TYPES && layout_members(types.items[i], &members, &task); i++) {
        struct type *type = types.items[i];
        btf_embeddings_of(type, &embeddings);
        for (size_t j = 0; j < type->member_count; j++)
            type_prototype(type_target(type->members[j].type));
    }
    if (store->source->variable_named(store, NULL, "runqueues", &variable))
        type_name(variable.type);
    store->source->variable_at(store, NULL, REACH_ALL_UNITS, false, 0, &variable);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char mark[] = "SPLIT";
    libbpf_set_print(refuse_to_print);
    struct binary *binary = empty_binary();
    assert(binary);
    const uint8_t *split = size ? memmem(data, size, mark, strlen(mark)) : NULL;
    binary->btf = (struct bytes){data, size};
    if (split) {
        binary->base_btf = (struct bytes){data, split - data};
        binary->btf = (struct bytes){split + strlen(mark), size - binary->base_btf.size - strlen(mark)};
    }
    struct type_source *source = btf_source_create(binary);
    struct type_store store;
    type_store_init(&store, source, false);
    list_types(&store);
    type_store_free(&store);
    source->free(source);
    binary->btf = binary->base_btf = (struct bytes){0};
    binary_free(binary);
    memory_clear_failure();
    return 0;
}
