// The parts of `perf script` text that tell of code: frames, source lines and branches.
#pragma once

#include "event/log.h"
#include "format/text/scan.h"

// frame = ADDRESS [SYMBOL ["+0x" OFFSET]] ["(" LIBRARY ")" | "(inlined)"]
struct frame_text {
    uint64_t address, symbol_offset;
    struct piece symbol, library; // empty if absent
    bool has_symbol_offset, is_inlined;
};

// Without `has_libraries`, parentheses that hold no path belong to the symbol.
bool parse_frame_text(struct piece text, bool has_libraries, struct frame_text *ret);
// In a call chain `is_file_offset` is set, until `settle_chain_addresses` knows better.
struct named_frame frame_of_text(const struct frame_text *text, bool is_in_chain,
                                 struct string_pool *strings);
// The process whose perf map or jitdump the library is, or 0.
uint32_t pid_of_jit_library(const char *library);

// Adds what a `srcline` tells to the frame. False if the text is none.
bool parse_source_line(struct piece text, struct string_pool *strings, struct named_frame *frame);

// Where branches, registers or instruction bytes begin, or the text's end.
const char *start_of_trailer(struct piece text);
// Appends BRANCH_WORDS for each. False if one is damaged.
bool parse_branches(struct piece trailer, u64_vec *ret);

// Some versions of perf print a call chain's addresses, and others their offsets in their files.
// Tells which from all the frames and mappings together.
void settle_chain_addresses(struct event_log *log);
