// Our agent in a running JVM that cannot be read, through the attach mechanism that jcmd uses too.
#pragma once

#include "space/runtime.h"

struct attachment *hotspot_attach(const struct attach_request *request);

// Loads a JVMTI agent, or calls it again. `agent_path` is as the JVM sees it. If the JVM does not
// listen yet, it is asked to with SIGQUIT, but only once it is known to take that as the request.
bool hotspot_load_agent(uint32_t pid, const char *agent_path, const char *options,
                        struct error *err);
