// The walk up one stack. It takes registers, bytes and rules, and knows no file and no name.
#pragma once

#include "event/sample.h"
#include "unwind/arch.h"

// What is known of the code at one frame's address.
struct frame_info {
    struct unwind_rule rule;
    uint16_t stub_bytes; // the frame may be up to so much larger than the rule says
    bool is_code;
    bool follows_call;
    bool is_owned;      // by a runtime's step
    bool is_near_entry; // without tables, and just after where its binary starts to run
};

struct rule_source {
    // `address` is a return address unless `is_exact`. The result is valid until the next call.
    const struct frame_info *(*find)(struct rule_source *source, uint64_t address, bool is_exact);
    // As in `struct arch`, for samples that lack the frame pointer. May be NULL.
    struct formula (*derive_frame_pointer)(struct rule_source *source, uint64_t address,
                                           bool is_exact);
};

struct frame {
    uint64_t pc;
    uint64_t registers[REGISTER_COUNT];
    uint64_t known; // a bit for each register
};

struct reader;

struct walk_input {
    const struct arch *arch;
    struct frame leaf;
    const uint8_t *stack; // from the leaf's stack pointer upwards
    size_t stack_bytes;
    struct words frame_chain; // the kernel's: the leaf, then return addresses; may be empty
    struct reader *readers;   // of the process, whose steps take their runtimes' frames; or NULL
    uint32_t tid;
    uint64_t time_ns;
};

struct chain {
    uint64_t words[CHAIN_MAX_WORDS];
    // Where the frame of each word starts on the stack. A walk sets only those that it knows.
    uint64_t stack_pointers[CHAIN_MAX_WORDS];
    uint64_t frame_pointers[CHAIN_MAX_WORDS]; // likewise
    size_t count;
};

// Room that a walk leaves in the chain: for entry frames, and for saying why it ended.
enum { CHAIN_SPARE_WORDS = 16 };

// False if the sample lacks the instruction pointer or the stack pointer.
bool frame_of_sample(const struct arch *arch, const struct sample_event *sample, struct frame *ret);

// Appends CHAIN_USER and the frames.
enum walk_end walk_stack(const struct walk_input *input, struct rule_source *rules,
                         struct chain *chain);
