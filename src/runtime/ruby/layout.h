// Where one series of Ruby keeps what the reader needs, as offsets in bytes on x86-64. Ruby changes
// its VM's large structures even in patch releases, so none of their later fields is used.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Where a class keeps its name, and a singleton class its object.
enum ruby_class_names {
    CLASS_NAMES_IN_TABLE, // as hidden instance variables, in a hash table
    CLASS_NAMES_IN_SHAPE, // likewise, in an array that its shape describes
    CLASS_NAMES_IN_FIELDS,
};

struct ruby_layout {
    const char *series; // "3.4"
    uint16_t thread_ec, ec_thread, ec_stack_start;
    uint16_t frame_bytes;
    uint16_t iseq_body, body_location, body_lines, line_bytes;
    bool has_fixnum_line;
    uint16_t entry_owner, definition_id;
    uint16_t string_text; // of an embedded one
    bool has_length_in_flags;
    uint16_t singleton_flag;
    enum ruby_class_names class_names;
    uint16_t vm_shapes, class_path, class_attached;
};

extern const struct ruby_layout ruby_layouts[]; // oldest first; ends with zeros
