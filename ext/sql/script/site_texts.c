#include "sql/script/site_texts.h"

#include "counts/stack_counts.h"
#include "symbols/preparation.h"

// The text of a site is kept once it has come up a few times, while there is room. Until then, that of a stack is put
// together from those of its frames.
enum { USES_BEFORE_KEEPING = 3, MOST_KEPT_SITE_BYTES = 64 << 20 };

static void add_function(struct text *out, int64_t ip, const char *name, int64_t offset)
{
    text_format(out, "%16" PRIx64 " %s", ip == UNKNOWN ? 0 : ip, name ? name : "[unknown]");
    if (name && offset != UNKNOWN)
        text_format(out, "+0x%" PRIx64, offset);
}

static const char *path_of(const struct place *place)
{
    if (!place || place->dso->kind == DSO_NOWHERE)
        return "[unknown]";
    // perf knows a module's file only by its build id.
    bool is_bare_module = place->dso->kind == DSO_MODULE && !place->dso->build_id.size;
    return is_bare_module ? place->dso->name : place->dso->path;
}

// The place is NULL for the unknown end of a branch.
static void write_spot(struct site_texts *texts, const struct frame *frame, struct text *out)
{
    const struct place *place = frame->place ? place_with_symbol(frame->place, texts->task) : NULL;
    const char *path = path_of(place);
    add_function(out, frame->ip, place ? place->symbol : NULL, place ? place->symbol_offset : UNKNOWN);
    text_add(out, " (");
    text_add_printable(out, path, strlen(path));
    text_add(out, ")");
}

static void write_frame(struct site_texts *texts, const struct frame *frame, struct text *out)
{
    struct place *place = frame->place;
    bool has_inlined = texts->recording->has_inlined_frames && place && place_with_symbol(place, texts->task) &&
                       place_with_inlined(place, texts->task);
    for (size_t i = 0; has_inlined && i < place->inlined_count; i++) {
        text_add(out, "\t");
        add_function(out, frame->ip, place->inlined[i], place->symbol_offset);
        text_add(out, " (inlined)\n");
    }
    text_add(out, "\t");
    write_spot(texts, frame, out);
    text_add(out, "\n");
}

typedef void frame_writer(struct site_texts *texts, const struct frame *frame, struct text *out);

static void add_kept(struct site_texts *texts, struct kept_frame *kept, frame_writer *write, struct text *out)
{
    if (!kept)
        return;
    if (kept->text.data) {
        add_bytes(out, kept->text);
        return;
    }
    size_t start = out->count;
    write(texts, &kept->key, out);
    kept->text = keep_text(&texts->arena, text_string(out) + start, out->count - start);
}

void site_texts_add_spot(struct site_texts *texts, struct frame spot, struct text *out)
{
    add_kept(texts, map_put(&texts->spots, &spot), write_spot, out);
}

static void add_frame(struct site_texts *texts, struct frame frame, struct text *out)
{
    add_kept(texts, map_put(&texts->frames, &frame), write_frame, out);
}

static struct frame leaf_of(const struct entry_site *site)
{
    return (struct frame){site->ip, place_at(site->location, PLACE_OF_CODE)};
}

static void write_site(struct site_texts *texts, const struct entry_site *site, struct text *out)
{
    if (site->stack) {
        text_add(out, "\n");
        for (size_t depth = 0; depth < site->stack->depth; depth++)
            add_frame(texts, site->stack->frames[depth], out);
    } else if (site->has_chain) { // tools that read this would drop a sample that has no frame
        text_add(out, "\n");
        add_frame(texts, leaf_of(site), out);
    } else {
        text_add(out, " ");
        site_texts_add_spot(texts, leaf_of(site), out);
    }
    text_add(out, "\n");
}

void site_texts_add(struct site_texts *texts, struct entry_site *site, struct text *out)
{
    if (site->text.data) {
        add_bytes(out, site->text);
        return;
    }
    size_t start = out->count;
    write_site(texts, site, out);
    site->uses++;
    if (site->uses >= USES_BEFORE_KEEPING && texts->kept_bytes < MOST_KEPT_SITE_BYTES) {
        site->text = keep_text(&texts->arena, text_string(out) + start, out->count - start);
        texts->kept_bytes += site->text.size;
    }
}

bool site_texts_open(struct site_texts *texts, struct recording *recording, const struct script_entries *entries,
                     struct task *task)
{
    *texts = (struct site_texts){recording, task};
    struct preparation preparation = {.threads = recording->threads, .needs = needs_of_frame_names(recording)};
    for (const struct entry_part *part = entries->parts; part < entries->parts + entries->part_count; part++)
        vector_each (site, &part->sites)
            for (size_t depth = 0; site->stack && depth < site->stack->depth; depth++)
                preparation_add_once(&preparation, site->stack->frames[depth].place, task);
    return preparation_run(&preparation, task);
}

void site_texts_close(struct site_texts *texts)
{
    arena_free(&texts->arena);
    map_free(&texts->frames);
    map_free(&texts->spots);
}
