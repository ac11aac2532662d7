// The objects that hooks have sampled, from their allocation to their end. Those that are alive
// when their process or the file ends are given once more, as samples of LIVE_EVENT.
#pragma once

#include "format/source.h"
#include "sampler/event.h"

struct objects;

// NULL if no event of the log is a hook's. It adds to the log's object types and markers.
struct objects *objects_create(struct event_log *log, struct sample_sink sink);
void objects_destroy(struct objects *objects); // Accepts NULL.

// Gives the sample, whose chain is final, to the sink: at once, or when its type is known.
void objects_take_sample(struct objects *objects, const struct raw_sample *raw);
void objects_take_change(struct objects *objects, const struct heap_change *change);
void objects_end_round(struct objects *objects, uint64_t time_ns);
// Gives those of the process that are alive, or with NO_ID of all, and forgets them.
void objects_give_survivors(struct objects *objects, uint32_t pid);
