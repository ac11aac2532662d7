// Narrows a sampler to the calling process, without the threads that do the recording.
#pragma once

#include "sampler/sampler.h"

// Threads inherit their name, and by this one ours are told from the program's.
#define RECORDING_THREAD_NAME "jitsight-record"

struct sampler *self_filter_create(struct sampler *inner); // Takes it over.
