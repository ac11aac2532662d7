// What V8 keeps with optimized code so that it can go back to the interpreter: the functions that
// are inlined, and for each exit from the code, the interpreter's frames that stand for it there.
#pragma once

#include "runtime/v8/engine.h"

// The exits are calls at the end of the code, in the order of their entries. The code jumps to an
// eager one when a check fails; a lazy one is returned to, once the code has been thrown away.
enum { DEOPT_EXIT_BYTES = 4 };

struct deopt_data {
    uint64_t array, literals;
    uint64_t shared; // of the compiled function
    uint64_t translations, inlinings;
    uint32_t first_exit; // its offset in the code
    uint32_t eager_count, lazy_count;
};

struct deopt_entry {
    uint32_t translation; // an offset in the translations
    uint32_t
        pc; // TurboFan: for a lazy exit, the offset to which its call returns. Maglev: the exit.
};

struct translated_frame {
    uint32_t literal; // the function
    int32_t bytecode_offset;
};

typedef VEC(struct translated_frame) translated_frame_vec;

// Counts the compilations of one isolate. NO_ID once the collector has dropped the data.
uint32_t deopt_optimization_id(struct v8 *v8, const struct code_header *header);
bool deopt_data_read(struct v8 *v8, const struct code_header *header, struct deopt_data *ret);
struct deopt_entry deopt_entry(struct v8 *v8, const struct deopt_data *data, uint32_t index);
struct v8_function *deopt_function(struct v8 *v8, const struct deopt_data *data, uint32_t literal);
// The byte array of the code's relocation info, which has the reason for each exit.
uint64_t deopt_relocation_info(struct v8 *v8, const struct code_header *header);
// The JavaScript frames of the translation at that offset, outermost first.
bool deopt_translate(const struct v8_release *release, const struct buffer *translations,
                     uint32_t offset, translated_frame_vec *ret);
// For code that has a table of positions: those, their scopes and its lazy exits.
void deopt_read_positions(struct v8 *v8, const struct code_header *header,
                          const struct deopt_data *data, struct v8_code *code);
