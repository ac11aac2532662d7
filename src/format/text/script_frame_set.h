// The distinct frames of `perf script` text, numbered as the log's named frames.
#pragma once

#include "format/text/frame_cache.h"

// What a frame depends on besides its text. A source line's is the frame before it, plus these.
enum { KEY_CHAIN, KEY_SAMPLED, KEY_INLINED, KEY_SOURCE };

// Set `log`; the rest starts as zeros.
struct script_frames {
    struct event_log *log;
    struct frame_cache cache;
    u32_vec jit_pids; // by frame: the pid in the name of its perf map, or 0
};

uint32_t script_frames_add(struct script_frames *set, struct hash128 key, struct named_frame frame);
uint32_t script_frames_unknown(struct script_frames *set);
// perf gives each inlined function a line of its own, with the address of the next. This makes one
// frame of them. The chain is leaf first, and not empty.
void script_frames_join_inlined(struct script_frames *set, u32_vec *chain);
// The process whose perf map or jitdump names a frame of the chain, or 0.
uint32_t script_frames_jit_pid(const struct script_frames *set, const u32_vec *chain);
void script_frames_free(struct script_frames *set);
