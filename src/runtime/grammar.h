// What the runtimes' descriptors share.
#pragma once

#include "base/text.h"
#include "runtime/activities.h"
#include "runtime/runtimes.h"

// What `perf inject` once put before the code in its ELF files. Some runtimes add it to the
// addresses in their debug records.
enum { ELF_HEADER_BIAS = 0x40 };

// It cannot where it attaches, or where a container hides its library.
#define READ_BY_RECORD "have jitsight record start it or attach with -p, and heed any warning"
#define AS_RECORD_DOES ", as `jitsight record` does where it can"
#define DECIMAL "0123456789"
#define HEXADECIMAL DECIMAL "abcdefABCDEF"
#define JAVASCRIPT_COMMAND                                                                         \
    .scripts = "*.?([cm])[jt]s?(x)", .skipped = "run",                                             \
    .with_value = "-r|--require|--import|--loader", .with_code = "-[ep]|-pe|--eval*|--print*"

// Text that stands for a tier. A table of them ends with all zeros.
struct tier_mark {
    const char *text;
    enum tier tier;
    const char *word;
};

// Sets the tier of the first mark that starts `text`, and returns what follows it. Else NULL.
const char *take_tier_mark(const struct tier_mark *marks, const char *text,
                           struct parsed_name *ret);

static inline struct slice slice_between(const char *from, const char *to)
{
    return (struct slice){from, (size_t)(to - from)};
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.text + slice.length;
}

static inline const char *slice_find_last(struct slice slice, char wanted)
{
    return memrchr(slice.text, wanted, slice.length);
}

// Each shortens the slice if it ends so, and changes nothing otherwise.
bool cut_suffix(struct slice *slice, const char *suffix);
bool cut_number(struct slice *slice, char separator, uint32_t *ret);    // `separator`, then digits
bool cut_line_and_column(struct slice *slice, struct parsed_name *ret); // ":LINE:COLUMN"

// The match of the last ")", since Kotlin and F# allow parentheses in names. Else the first "(".
const char *start_of_arguments(const char *text);
