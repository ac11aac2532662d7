// The walk over the JVM's frames. README.md has their layouts.
#pragma once

#include "runtime/hotspot/emulate/machine.h"
#include "runtime/hotspot/jvm.h"

enum { RETURN_SLOT = 1, SENDER_SP_SLOT = -1, METHOD_SLOT = -3 };

enum callee {
    CALLEE_NONE,  // the frame was sampled or interrupted
    CALLEE_JAVA,  // so the frame is whole, and its tables list the return address
    CALLEE_OTHER, // a stub or native code, for which the frame may have pushed something
};

struct java_frame {
    uint64_t pc;
    struct value sp, fp;
    enum callee callee;
};

struct java_walk {
    struct hotspot *jvm;
    struct runtime_walk *sample;
    bool is_beyond_copy; // a read has failed for that reason
    bool is_trial;       // of a candidate, which looks no further ahead
};

// What one frame turned out to be.
struct frame_step {
    struct blob *blob;     // NULL if the code cannot be read
    uint64_t pc;           // in the blob; for a deoptimized frame, the true one
    struct method *method; // that the interpreter runs; or NULL
    uint32_t bci;
    bool is_returning; // the interpreter has left the method's frame
    bool is_left_out;  // an intrinsic's entry, for which the routine that it calls stands
    bool has_caller;
    struct java_frame caller;
};

// frames.c
struct value stack_word(struct java_walk *walk, struct value address);
bool is_return_site(struct java_walk *walk, struct java_frame frame);
// Takes the caller for the step's, if it is a return site further up than `frame`.
bool accept_caller(struct java_walk *walk, struct java_frame frame, struct java_frame caller,
                   struct frame_step *step);
// The same for one of several candidates, which must lead to a caller of its own.
bool try_caller(struct java_walk *walk, struct java_frame frame, struct java_frame caller,
                struct frame_step *step);
struct java_frame caller_by_size(struct java_walk *walk, const struct blob *blob, struct value sp);
struct java_frame caller_by_record(struct java_walk *walk, struct value fp);
// The caller of an interpreted frame, from its record and the stack pointer that it has saved.
struct java_frame with_sender_sp(struct java_frame caller, struct value sender_sp);
// Sets the step's method and bytecode index, if the frame's slots agree with one another.
bool read_interpreted_frame(struct java_walk *walk, struct value fp, struct frame_step *step);

enum walk_end hotspot_walk(struct runtime_step *runtime, struct runtime_walk *sample);
bool hotspot_resume(struct runtime_step *runtime, struct runtime_walk *sample);

// leaf.c: frames that may be only partly there. Each fills in the step's caller if it finds one.
void step_partial_nmethod(struct java_walk *walk, struct java_frame frame, struct frame_step *step);
void step_partial_stub(struct java_walk *walk, struct java_frame frame, struct frame_step *step);
// False if the frame is whole after all.
bool step_partial_interpreted(struct java_walk *walk, struct java_frame frame,
                              struct frame_step *step);
