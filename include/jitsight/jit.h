/* Tells a profiler about generated code, and marks instants and spans.
 *
 * Call jitsight_start once, then report as things happen. While no one records, each call returns
 * at once and no file is written. Nothing is buffered, so nothing is lost in a crash.
 *
 * Any thread may call any function. A forked child carries on in files of its own. Nothing passed
 * in is kept after the call, and errno is left alone. All but jitsight_start and
 * jitsight_schema_register may be called from a signal handler; a report that interrupts another
 * one on the same thread may be dropped.
 *
 * On Windows, an ETW session that listens records too, from whenever it begins: go on reporting
 * even if jitsight_start returned false. Texts and paths are UTF-8.
 *
 * A struct that begins with `struct_size` may gain members at its end: clear it, and set
 * `struct_size` to its sizeof. Zero is every member's default. The other types never change.
 */
#ifndef JITSIGHT_JIT_H
#define JITSIGHT_JIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef JITSIGHT_API
#define JITSIGHT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct jitsight_options {
    size_t struct_size;
    /* Record into a new private folder inside this one, as is needed under plain perf.
     * NULL: record only if the environment names a folder in JITSIGHT_JIT_DIR. */
    const char *directory;
};

/* `options` may be NULL. Returns whether the process is now recorded; if it already was, the
 * options are ignored. */
JITSIGHT_API bool jitsight_start(const struct jitsight_options *options);
/* Undoes one jitsight_start that returned true; the last one ends the recording. Optional. */
JITSIGHT_API void jitsight_stop(void);
/* Whether preparing a report is worth the work. */
JITSIGHT_API bool jitsight_is_recording(void);
/* The errno value of the latest failure to create or extend a file, or 0. */
JITSIGHT_API int jitsight_error(void);
/* The time on the recording's clock, in that clock's unit. 0 while no one records. */
JITSIGHT_API uint64_t jitsight_now(void);

/* Code */

enum jitsight_tier {
    JITSIGHT_TIER_UNKNOWN = 0,
    JITSIGHT_TIER_INTERPRETER = 1,
    JITSIGHT_TIER_BASELINE = 2,
    JITSIGHT_TIER_MID = 3,
    JITSIGHT_TIER_OPTIMIZED = 4,
    JITSIGHT_TIER_WASM_BASELINE = 5,
    JITSIGHT_TIER_WASM_OPTIMIZED = 6,
    JITSIGHT_TIER_STUB = 7,
    JITSIGHT_TIER_REGEXP = 8
};

/* The source of the instructions from `offset` up to the next line's offset. */
struct jitsight_line {
    uint32_t offset;
    uint32_t line, column; /* from 1; 0 if unknown */
    uint32_t inlined;      /* N for inlines[N - 1], 0 for the function itself */
    const char *file;      /* or NULL */
};

/* One call that was inlined. */
struct jitsight_inline {
    const char *name;      /* as the callee is named when it is compiled alone */
    const char *call_file; /* where it was called; or NULL */
    uint32_t call_line;
    uint32_t caller; /* N for inlines[N - 1], which must come earlier; 0 for the function itself */
};

struct jitsight_code {
    size_t struct_size;
    const char *name;
    const void *address; /* where it runs */
    size_t size;
    const void *bytes; /* a readable copy; NULL if `address` is readable */
    uint64_t time;     /* from jitsight_now, for code that is reported late; 0 for now */

    const struct jitsight_line *lines; /* by ascending offset */
    size_t line_count;
    const struct jitsight_inline *inlines;
    size_t inline_count;

    /* .eh_frame and then .eh_frame_hdr, with relative pointers as if they lay at `address` plus
     * `size` rounded up to 8. Code that keeps a frame pointer needs none. */
    const void *unwind_tables;
    size_t unwind_size;        /* of both */
    size_t unwind_header_size; /* of .eh_frame_hdr */

    const char *tier_name; /* your own word for the tier; or NULL */
    uint32_t tier;         /* an enum jitsight_tier */
};

/* Call it before the code first runs. It replaces whatever code it overlaps.
 * Returns an id for jitsight_code_move, or 0 if nothing was written. */
JITSIGHT_API uint64_t jitsight_code_load(const struct jitsight_code *code);
JITSIGHT_API void jitsight_code_move(uint64_t id, const void *from, const void *to, size_t size);
/* The code that starts at `address` will not run again. */
JITSIGHT_API void jitsight_code_unload(const void *address);

/* Markers */

enum jitsight_field_type {
    JITSIGHT_FIELD_INTEGER = 0,
    JITSIGHT_FIELD_UNSIGNED = 1,
    JITSIGHT_FIELD_REAL = 2,
    JITSIGHT_FIELD_BOOLEAN = 3,
    JITSIGHT_FIELD_TEXT = 4
};

struct jitsight_field {
    const char *name;
    uint32_t type; /* an enum jitsight_field_type */
};

/* The members are in the order of the field types. */
union jitsight_value {
    int64_t integer;
    uint64_t natural;
    double real;
    bool boolean;
    const char *text;
};

enum {
    /* A flag: each marker stores its own name. Without it, markers take the schema's name. */
    JITSIGHT_SCHEMA_STORE_NAME = 1,
    /* The id of the built-in schema, which stores the name and has no fields. */
    JITSIGHT_SCHEMA_GENERIC = 0,
    JITSIGHT_MAX_SCHEMAS = 1024,
    JITSIGHT_MAX_FIELDS = 32,
    JITSIGHT_MAX_TEXT_BYTES = 1024 /* each text of a marker or schema is cut to this length */
};

struct jitsight_schema {
    size_t struct_size;
    const char *name;
    const struct jitsight_field *fields;
    size_t field_count;
    uint64_t keyword; /* bits of your choice, by which a listener can select markers; 0: always */
    uint32_t flags;
};

/* Returns an id that is good for the life of the process and its forks, whether or not anyone
 * records yet. A schema that is invalid or past the limits gets JITSIGHT_SCHEMA_GENERIC. */
JITSIGHT_API uint32_t jitsight_schema_register(const struct jitsight_schema *schema);
/* Whether a marker of this schema would be recorded. */
JITSIGHT_API bool jitsight_schema_is_wanted(uint32_t schema);

/* Both mark the calling thread. `values` has one item for each field. Any text may be NULL. */
JITSIGHT_API void jitsight_mark_instant(uint32_t schema, const char *name, const char *category,
                                        const union jitsight_value *values);
/* The times come from jitsight_now; an `end` of 0 is now. A span whose `start` is 0 began before
 * the recording, and is left out. */
JITSIGHT_API void jitsight_mark_span(uint32_t schema, const char *name, const char *category,
                                     uint64_t start, uint64_t end,
                                     const union jitsight_value *values);

#ifdef __cplusplus
}
#endif

#endif
