// Turns the CPU time that no sample stands for into samples at UNSAMPLED_ADDRESS. Each thread
// counts towards its first sample from zero, so short threads get too few, or none. One thread at a
// time.
#pragma once

#include "format/source.h"
#include "sampler/sampler.h"

// The first two are set by the caller; the rest starts as zeros.
struct unsampled {
    struct sampling_clock clock;
    struct sample_sink sink;

    VEC(struct sampled_thread) threads;
    struct id_map index_of_tid;
    size_t ended_count;
    uint64_t samples, weight; // of all threads, for the mean weight
    int64_t owed_ns;          // too little for a sample yet, or sampled in excess
};

void unsampled_note_sample(struct unsampled *unsampled, const struct sample_event *sample);
// Call it once all of that thread's samples are noted.
void unsampled_end_thread(struct unsampled *unsampled, const struct thread_time *thread);
void unsampled_free(struct unsampled *unsampled);
