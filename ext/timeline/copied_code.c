#include "timeline/copied_code.h"

#include "symbols/dso.h"

enum { HUGE_PAGE = 2 << 20, MOST_SEARCHED = 4096 };

static bool is_code_of_file(const struct mapping *mapping)
{
    return mapping->is_code && !mapping->is_anonymous && *mapping->path == '/' && mapping->dso->kind == DSO_FILE;
}

// libhugetlbfs backs its pages with a file that has no name.
static bool may_be_copy(const struct mapping *mapping)
{
    return mapping->is_code && (mapping->is_anonymous || strstr(mapping->path, "/libhugetlbfs.tmp."));
}

static bool is_of_huge_pages(const struct mapping *mapping)
{
    return mapping->start % HUGE_PAGE == 0 && mapping->end % HUGE_PAGE == 0;
}

static bool lies_within(const struct mapping *copy, uint64_t start, uint64_t end)
{
    return copy->start >= start && copy->end <= end;
}

// A program is never unloaded, so nothing but a copy can take its place. One of huge pages may stick out.
static bool replaces_program(const struct mapping *copy, const struct mapping *program)
{
    if (!program->dso)
        return false;
    if (!is_of_huge_pages(copy))
        return lies_within(copy, program->start, program->end);
    return lies_within(copy, program->start - program->start % HUGE_PAGE, align_up(program->end, HUGE_PAGE));
}

// No record tells that a library was unloaded, and a compiler may then get its addresses; but hardly as huge pages.
static const struct mapping *replaced_library(const mapping_list *all, const struct mapping *copy)
{
    size_t index = copy - all->items;
    for (size_t searched = 0; is_of_huge_pages(copy) && index-- && searched < MOST_SEARCHED; searched++) {
        const struct mapping *earlier = &all->items[index];
        if (earlier->is_code && earlier->start < copy->end && earlier->end > copy->start)
            return is_code_of_file(earlier) && lies_within(copy, earlier->start, earlier->end) ? earlier : NULL;
    }
    return NULL;
}

// For a process that was already running, perf lists what is left of the file's mapping on each side of the copy.
static const struct mapping *interrupted_file(const mapping_list *all, const struct mapping *copy)
{
    const struct mapping *before = copy == all->items ? NULL : copy - 1,
                         *after = copy == vector_last(all) ? NULL : copy + 1;
    if (copy->time != UNKNOWN)
        return NULL;
    if (before && !(before->time == UNKNOWN && is_code_of_file(before) && before->end == copy->start))
        before = NULL;
    if (after && !(after->time == UNKNOWN && is_code_of_file(after) && after->start == copy->end &&
                   after->offset >= copy->end - copy->start))
        after = NULL;
    if (before && after)
        return before->dso == after->dso && after->offset - before->offset == after->start - before->start ? before
                                                                                                           : NULL;
    if (!is_of_huge_pages(copy))
        return NULL;
    return before ? before : after;
}

void space_restore_copied_code(struct space *space)
{
    mapping_list *all = &space->layers[LAYER_MAPPED].mappings;
    if (space->parent)
        space->program = space->parent->program;
    bool has_seen_code = space->parent;
    vector_each (mapping, all) {
        if (mapping->is_code && !has_seen_code && is_code_of_file(mapping))
            space->program = *mapping;
        has_seen_code |= mapping->is_code;
        if (!may_be_copy(mapping))
            continue;
        const struct mapping *original = replaces_program(mapping, &space->program) ? &space->program : NULL;
        if (!original)
            original = interrupted_file(all, mapping);
        if (!original)
            original = replaced_library(all, mapping);
        if (!original)
            continue;
        mapping->is_anonymous = false;
        mapping->dso = original->dso;
        mapping->offset = original->offset + (mapping->start - original->start);
    }
}
