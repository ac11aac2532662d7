// What the parts of PHP's reader share. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/heap_reader.h"
#include "runtime/php/layout.h"

// PHP's "hybrid" interpreter is one huge function that jumps to compiled code. The other kind is a
// small loop that calls it.
enum { HYBRID_LOOP_BYTES = 4096 };
#define IN_INTERPRETER .host = "execute_ex", .host_min_bytes = HYBRID_LOOP_BYTES

// A position in a function is a line, counted from its first. The one after its last has no line.
struct php_function {
    uint32_t id; // NO_ID for an internal function without a name
    bool is_internal;
    uint32_t first_line, line_count;
    uint64_t instructions, instruction_count;

    uint64_t address, trusted_until_ns;
    uint64_t last_instruction; // that was looked up, with its position
    uint32_t last_position;
};

enum { PHP_KNOWN_COUNT = 2048 };

struct php {
    struct heap_reader reader;
    struct remote_memory *memory;
    struct heap_functions *functions;
    uint64_t globals, modules, server;
    struct remote_symbol loop, cold_loop;

    const struct php_layout *layout; // NULL until PHP has registered its modules
    bool has_one_request;
    struct php_function known[PHP_KNOWN_COUNT]; // by a hash of the address
    struct id_map id_of_text;
    struct buffer name, file;
    VEC(struct heap_line) lines;
};

// The zend_function at `address`, until the next call. NULL if a check fails.
struct php_function *php_function_at(struct php *php, uint64_t address, uint64_t time_ns);

heap_reader_open php_open_reader;
