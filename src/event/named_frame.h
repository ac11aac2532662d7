// Frames that come with their names, as in text. They are listed once, in the event log, and a
// call chain holds a word that stands for each, where it would hold an address.
#pragma once

#include "base/hash.h"
#include "event/activity.h"
#include "event/sample.h"
#include "event/tier.h"

// Stored in recordings, so new kinds go at the end.
enum frame_kind { FRAME_UNTOLD, FRAME_NATIVE, FRAME_KERNEL, FRAME_JIT, FRAME_KIND_COUNT };

// Strings are in the log's pool.
struct named_frame {
    const char *symbol;  // or NULL
    const char *library; // or NULL
    const char *file;    // or NULL
    uint64_t address;    // 0 if not told
    uint64_t symbol_offset;
    uint32_t line;
    uint32_t outer; // the earlier frame that this one is inlined in, or NO_ID
    enum frame_kind kind;
    bool is_file_offset; // `address` is one in the library's file
    bool has_symbol_offset, is_inlined;
    // A format that knows may state the two below, which then hold whatever the name is, and make
    // the process one with a runtime. They are as in profile/profile.h's `struct location`. A leaf
    // of ACTIVITY_BLOCKED makes its sample blocked.
    bool states_activity;
    bool is_program;
    enum activity activity;

    // What a runtime's own profiler tells of a FRAME_JIT. Its library may be that runtime's binary.
    bool is_function_name; // `symbol` is the bare name, and `file` the function's own
    uint32_t start_line, start_column;
    enum tier tier;
    const char *tier_word; // or NULL
};

// No processor has addresses here. Words are odd, so one byte back is still the same frame.
#define CHAIN_NAMED UINT64_C(0x7e00000000000000)
// A perf record is one sample. In a recording of text, a chain that starts with this plus N is N.
#define CHAIN_REPEATED UINT64_C(0x7d00000000000000)

static inline uint64_t word_of_named_frame(uint32_t index)
{
    return CHAIN_NAMED + 2 * (uint64_t)index + 1;
}

// NO_ID unless the word stands for one of `count` frames.
static inline uint32_t named_frame_of_word(uint64_t word, size_t count)
{
    uint64_t index = (word - CHAIN_NAMED) / 2;
    return index < count ? (uint32_t)index : NO_ID;
}

// Moves a CHAIN_REPEATED word, if there is one, from the sample's chain to its count.
static inline void take_repeats(struct sample_event *sample)
{
    uint64_t count = sample->chain.count ? word_at(sample->chain, 0) - CHAIN_REPEATED : 0;
    if (count && count <= UINT32_MAX) {
        sample->count = (uint32_t)count;
        sample->chain = (struct words){sample->chain.bytes + 8, sample->chain.count - 1};
    }
}
