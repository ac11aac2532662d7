// What the parts of the viewer's writer share. Each writes its own blocks.
#pragma once

#include "base/text.h"
#include "output/viewer/blocks.h"
#include "output/viewer/viewer.h"

struct page {
    FILE *out;
    const struct profile *profile;
    const struct viewer_options *options;
    struct string_pool strings;   // which the blocks refer to by number; the first is empty
    struct json *about;           // the open block "about", which the page reads first
    uint32_t *nodes, *base_nodes; // by stack, from `write_stacks`
};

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
