// Our agent as a jvm in the JVMs that we attach to. All zeros is an empty set.
#pragma once

#include "os/helper_library.h"
#include "sampler/sampler.h"

struct attached_jvms {
    VEC(struct attached_jvm) all;
    struct helper_libraries *libraries;
};

// Loads the agent into those of the target's processes that are JVMs and have none at work. When it
// returns, their dumps list all the code that exists. Failures become warnings.
void jvm_guests_enter(struct attached_jvms *jvms, const struct sampler_target *target,
                      struct warnings *warnings);
// Whether the file at this path, as a JVM sees it, is one of the agents'.
bool jvm_guests_caused(const struct attached_jvms *jvms, const char *path);
// Silences the agents, which cannot be unloaded, and removes their files.
void jvm_guests_leave(struct attached_jvms *jvms, struct warnings *warnings);
