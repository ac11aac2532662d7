// Gives a JVM that is starting the agent of `-e alloc` and `-e lock`, which is this very library.
#pragma once

#include <stdbool.h>

// Returns JAVA_TOOL_OPTIONS as the JVM is to see it. That and `ours` are NULL for the user's own.
const char *add_hooks_agent(const void *asker, const char *users, const char *ours,
                            bool writes_archive);
// For the variable that the JVM asks for next. It leaves that as it is.
const char *after_tool_options(const void *asker, const char *value);
