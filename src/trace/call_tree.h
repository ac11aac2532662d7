// Follows a thread's calls from one instruction to the next. Calls and returns need not pair up:
// a frame ends when the stack pointer has passed it. It reads nothing from the thread.
#pragma once

#include "binary/disasm/disassemble.h"
#include "trace/call_trace.h"

struct open_frame {
    uint64_t base;           // the caller's stack pointer
    uint64_t return_address; // for a signal, the instruction that it interrupted
    uint64_t handler_sp;     // for a signal; else 0
    uint64_t jumped_from;    // where it left its function for another; or 0
    uint32_t place, running_place;
    uint32_t entry, running_entry; // those of an enclosing frame, where `library` hides it
};

struct call_tree {
    // Set by the caller; the rest starts as zeros.
    struct call_trace *trace;
    const char *library; // only calls into paths that contain this are kept; or NULL
    bool has_link_register;

    VEC(struct open_frame) frames; // none once the first call has ended
};

// One instruction that has run.
struct move {
    enum flow flow;
    bool is_direct;
    uint64_t from, following; // its address, and that of the one after it
    uint64_t sp_before, sp;
    uint32_t place; // where it led
};

// The first call, or a later one.
void call_tree_enter(struct call_tree *tree, uint32_t place, uint64_t base,
                     uint64_t return_address);
void call_tree_count(struct call_tree *tree);
void call_tree_move(struct call_tree *tree, const struct move *move);
// The move leads from the interrupted instruction, which has not run, to the handler.
void call_tree_enter_handler(struct call_tree *tree, int signal, const struct move *move);
// The move is that of sigreturn.
void call_tree_leave_handler(struct call_tree *tree, const struct move *move);
// Adds an entry that is no call to the running one.
void call_tree_note(struct call_tree *tree, struct trace_entry entry);
