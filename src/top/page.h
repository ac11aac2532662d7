// What `top` shows at one moment.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "output/terminal.h"

enum page_kind { PAGE_FUNCTIONS, PAGE_FUNCTION, PAGE_THREADS };

struct page_request {
    enum page_kind kind;
    uint64_t function; // for PAGE_FUNCTION, as in `rows`
    uint32_t tid;      // 0: all threads
    bool shows_native;
    size_t most_rows, most_native_rows, most_source_lines;
    struct terminal style; // without a stream
};

struct page {
    char *text;  // lines, styled as by `struct terminal`
    size_t head; // how many of them come before the rows
    // One line each, to choose from: a thread's id, or a number that stands for a function in any
    // profile.
    u64_vec rows;
};

// Replaces the page by one of that recording. A failure becomes its text.
void page_make(struct page *page, const char *path, const struct page_request *request);
void page_free(struct page *page);
