// Where a sample or a branch was, in perf's text: `IP SYMBOL+OFFSET (PATH)`. That is a spot where it stands within a
// line, and a frame where it has a line to itself, below those of its inlined functions. Each is formatted once.
#pragma once

#include "sql/script/entries.h"

struct kept_frame {
    struct frame key;
    struct bytes text;
};

struct site_texts {
    struct recording *recording;
    struct task *task;
    struct arena arena;
    MAP(struct kept_frame) frames, spots;
    size_t kept_bytes; // of whole sites
};

// Names the places of all the entries' stacks, on several threads.
bool site_texts_open(struct site_texts *texts, struct recording *recording, const struct script_entries *entries,
                     struct task *task);
// Ends a sample: with its spot and a newline, or with its frames and an empty line.
void site_texts_add(struct site_texts *texts, struct entry_site *site, struct text *out);
void site_texts_add_spot(struct site_texts *texts, struct frame spot, struct text *out);
void site_texts_close(struct site_texts *texts);

static inline void add_bytes(struct text *out, struct bytes bytes)
{
    text_append(out, (const char *)bytes.data, bytes.size);
}

static inline struct bytes keep_text(struct arena *arena, const char *text, size_t size)
{
    const uint8_t *copy = arena_copy(arena, text, size);
    return (struct bytes){copy, copy ? size : 0};
}
