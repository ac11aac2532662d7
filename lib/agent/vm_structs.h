// The tables in which HotSpot describes itself for debuggers, as seen from inside its process.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Looks things up in one libjvm.so. A miss sets `failed`, which sticks.
struct lookup {
    void *library;
    bool failed;
};

// For the library that holds `address`. It has failed from the start if there is none.
struct lookup lookup_open(const void *address);
void lookup_close(struct lookup *lookup);

const char *pointer_at(const void *base, size_t offset);
// The field's row in the table of structures, or NULL, which is no miss.
const char *find_field(struct lookup *lookup, const char *type, const char *field);
size_t field_offset(struct lookup *lookup, const char *type, const char *field);
const void *field_address(struct lookup *lookup, const char *type, const char *field);
const char *field_type(struct lookup *lookup, const char *type, const char *field);
size_t type_size(struct lookup *lookup, const char *type);
// Where the value of a boolean -XX flag is, or NULL.
bool *find_flag(struct lookup lookup, const char *name);
