// What validating a file found, each thing with its place. All zeros is an empty list.
#pragma once

#include "base/error.h"

struct finding {
    uint64_t offset;
    bool is_fault; // else only worth knowing
    const char *text;
};

struct findings {
    VEC(struct finding) list; // the first MAX_LISTED_FINDINGS faults, and as many notes
    uint64_t fault_count, note_count;
    struct string_pool texts;
};

enum { MAX_LISTED_FINDINGS = 1000 };

void add_finding(struct findings *findings, uint64_t offset, bool is_fault, const char *format, ...)
    PRINTF_LIKE(4, 5);
#define add_fault(findings, offset, ...) add_finding(findings, offset, true, __VA_ARGS__)
#define add_note(findings, offset, ...) add_finding(findings, offset, false, __VA_ARGS__)
#define add_error_as_fault(findings, err)                                                          \
    add_fault(findings, (err)->offset, "%s", (err)->text + (err)->cause_at)
void findings_sort(struct findings *findings); // By offset.
void findings_free(struct findings *findings);
