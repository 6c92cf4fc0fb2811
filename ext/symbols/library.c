#include "symbols/library.h"

#include "dataflow/analysis.h"

enum { MOST_UNUSED_PROGRAMS = 64 };

static uint64_t key_of(const struct binary *binary)
{
    const struct image *image = binary->image;
    uint64_t contents = image->has_code | image->has_symtab << 1 | !binary->debug_image << 2 |
                        !binary->shared_debug_image << 3 | (binary->debug_image && binary->debug_image->has_dwarf) << 4;
    return image->build_id.size ? hash_bytes(image->build_id.bytes, sizeof image->build_id.bytes, contents)
                                : hash_bytes(&image->stamp, sizeof image->stamp, contents);
}

static bool image_is_current(const struct image *image)
{
    return !image || !image->stamp.size || file_stamp_matches(&image->stamp, image->path);
}

bool program_is_current(const struct program *program)
{
    const struct binary *binary = program->binary;
    return image_is_current(binary->image) && image_is_current(binary->shared_debug_image) &&
           (binary->debug_image == binary->image || image_is_current(binary->debug_image));
}

void program_release(struct program *program)
{
    if (!program || --program->references)
        return;
    if (program->analysis)
        analysis_free(program->analysis);
    binary_free(program->binary);
    free(program);
}

struct analysis *program_analysis(struct program *program)
{
    if (!program->analysis)
        program->analysis = analysis_create(program->binary);
    return program->analysis;
}

// Removes the program with `key`, which it returns, and the oldest unused ones past the limit.
static struct program *take_out(struct library *library, uint64_t key)
{
    size_t unused = 0, kept = 0;
    vector_each (program, &library->programs)
        unused += (*program)->references == 1;
    struct program *found = NULL;
    vector_each (item, &library->programs) {
        struct program *program = *item;
        if (program->key == key) {
            found = program;
        } else if (program->references == 1 && unused > MOST_UNUSED_PROGRAMS) {
            unused--;
            program_release(program);
        } else {
            library->programs.items[kept++] = program;
        }
    }
    library->programs.count = kept;
    return found;
}

struct program *library_share(struct library *library, struct binary *binary)
{
    uint64_t key = key_of(binary);
    struct program *program = take_out(library, key);
    if (program && program_is_current(program)) {
        binary_free(binary);
    } else {
        program_release(program);
        if (!(program = memory_zeroed(1, sizeof *program))) {
            binary_free(binary);
            return NULL;
        }
        *program = (struct program){binary, NULL, key, 1};
    }
    program->references += vector_push(&library->programs, program);
    return program;
}

void library_clear(struct library *library)
{
    vector_each (program, &library->programs)
        program_release(*program);
    vector_free(&library->programs);
}
