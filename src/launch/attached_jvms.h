// Our agent as a guest in the JVMs that we attach to. All zeros is an empty set.
#pragma once

#include "os/helper_library.h"
#include "sampler/sampler.h"

struct jvm_guests {
    VEC(struct jvm_guest) all;
    struct helper_libraries *libraries;
};

// Loads the agent into those of the target's processes that are JVMs and have none at work. When it
// returns, their dumps list all the code that exists. Failures become warnings.
void jvm_guests_enter(struct jvm_guests *guests, const struct sampler_target *target,
                      struct warnings *warnings);
// Whether the file at this path, as a JVM sees it, is one of the agents'.
bool jvm_guests_caused(const struct jvm_guests *guests, const char *path);
// Silences the agents, which cannot be unloaded, and removes their files.
void jvm_guests_leave(struct jvm_guests *guests, struct warnings *warnings);
