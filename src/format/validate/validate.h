// Validates the files that a runtime writes. It is stricter than the readers, which use what they
// can, and it also tells of what only perf would trip over.
#pragma once

#include "base/file.h"
#include "format/findings.h"

enum { MAX_TALLIES = 5 };

// All zeros is an empty one.
struct validation {
    const char *format; // such as "jitdump"
    struct tally {
        const char *what; // such as "loads"; NULL after the last
        uint64_t count;
    } tallies[MAX_TALLIES + 1];
    struct findings findings;
};

struct validated_file {
    const char *path;
    int fd;
    struct mapped_file bytes;
};

typedef void validator(const struct validated_file *file, struct validation *ret);

validator validate_jitdump, validate_side_file, validate_perf_map, validate_marker_file;

// By the magic number, else by the name. NULL if neither tells.
validator *validator_for(const struct validated_file *file);
// By the first line, which other kinds of text can resemble. NULL if it is no map's or marker's.
validator *validator_for_text(const struct validated_file *file);
