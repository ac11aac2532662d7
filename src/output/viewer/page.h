// What the parts of the viewer's writer share. Each writes its own blocks.
#pragma once

#include "base/text.h"
#include "output/viewer/blocks.h"
#include "output/viewer/viewer.h"

// One input's samples, in the same order, with all their frames and with the program's alone. The
// two may be one, and then there are no `program_nodes`.
struct page_input {
    const struct profile *whole, *program;
    uint32_t *whole_nodes, *program_nodes; // by stack, from `write_stacks`
};

// What the user can choose between. NO_ID stands for all samples.
struct page_event {
    uint32_t type, base_type;
};

struct page {
    FILE *out;
    const struct profile *profile; // the input's `whole`
    const struct viewer_options *options;
    struct page_input input, base; // The base is all zeros if there is none.
    size_t node_count;
    VEC(struct page_event) events;
    struct string_pool strings; // which the blocks refer to by number; the first is empty
    struct json *about;         // the open block "about", which the page reads first
};

static inline bool is_of_type(const struct sample *sample, uint32_t type)
{
    return type == NO_ID || sample->type == type;
}

static inline uint32_t page_string(struct page *page, const char *text)
{
    return text ? pool_id(&page->strings, text, strlen(text)) : 0;
}

// The functions, and the stacks of both profiles as one tree.
void write_stacks(struct page *page);
// The threads, their samples and their markers, and the base's samples.
void write_samples(struct page *page);
void write_assembly(struct page *page);
size_t write_source(struct page *page); // Returns the number of files.
