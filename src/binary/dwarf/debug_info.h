// Source lines and inlined calls from DWARF. A unit is indexed when an address first falls in it.
// One thread at a time. Strings in results live as long as the `debug_info`.
#pragma once

#include "binary/file_search.h"

// Deeper inlining is cut at the inner end.
enum { MAX_SOURCE_FRAMES = 256 };

struct debug_info;

// NULL if the file has no DWARF that can be read. `search` must outlive the result.
struct debug_info *debug_info_open(struct file_search *search, const struct elf_file *elf);
void debug_info_close(struct debug_info *info); // Accepts NULL.

// Innermost first. Returns their count. The last one's `symbol` is left for the caller to fill.
uint32_t debug_info_frames(struct debug_info *info, uint64_t svma,
                           struct source_frame ret[MAX_SOURCE_FRAMES]);
// Appends the addresses within a function at which the frames may change, in no order.
void debug_info_boundaries(struct debug_info *info, uint64_t start, uint64_t end, u64_vec *ret);
