// Where PHP keeps what the reader needs, as offsets in bytes on x86-64. Extensions depend on all of
// it, so it changes only with the number of their API. scripts/php-layout checks the constants.
#pragma once

#include <stdint.h>

enum {
    TABLE_BUCKETS = 16,
    TABLE_COUNT = 24,
    MODULE_API = 4,
    MODULE_VERSION = 88,
    STRING_TYPE = 4,
    STRING_LENGTH = 16,
    STRING_TEXT = 24,
    CLASS_NAME = 8,
    FRAME_INSTRUCTION = 0,
    FRAME_FUNCTION = 24,
    FRAME_THIS = 32,
    FRAME_FLAGS = 40,
    FRAME_PREVIOUS = 48,
    FUNCTION_FLAGS = 4,
    FUNCTION_NAME = 8,
    FUNCTION_CLASS = 16,
    INSTRUCTION_LINE = 24,
    INSTRUCTION_BYTES = 32,

    TYPE_STRING = 6,
    TYPE_OBJECT = 8,
    KIND_INTERNAL = 1, // a function's first byte
    KIND_USER = 2,
    KIND_EVAL = 4,
    CALL_TOP = 1 << 17,
    IS_IMMUTABLE = 1 << 7, // it is in OPcache
    IS_TRAMPOLINE = 1 << 18,
    IS_CLOSURE = 1 << 22,
};

struct php_layout {
    const char *series; // "8.2"
    uint32_t api;
    uint16_t globals_frame;
    uint16_t function_count, function_instructions;
    uint16_t function_file, function_first_line, function_last_line;
    uint16_t generator_frame, generator_delegate;
};

extern const struct php_layout php_layouts[]; // oldest first; ends with zeros
