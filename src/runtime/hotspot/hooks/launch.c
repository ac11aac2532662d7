#include "launch.h"

#include "hooks/libc/libc.h"

#include <stdio_ext.h>

#define NOTICE "Picked up JAVA_TOOL_OPTIONS: "

// The JVM prints the options that it has picked up. So that the program's standard error stays as
// it is alone, that stream gets a buffer for a moment, and the line is taken out again.
static struct {
    size_t size;       // 0 unless it is awaited
    const char *alone; // the options without the agent, or NULL
    char buffer[BUFSIZ];
} notice;

const char *add_hooks_agent(const void *asker, const char *users, const char *ours,
                            bool writes_archive)
{
    if (!hooks_want(HOOK_ALLOC) && !hooks_want(HOOK_LOCK))
        return ours;
    libc_hooks.own_code = libc_hooks.own_locks = range_of_object(asker);
#ifndef WITH_JVMTI
    tell_warning("this jitsight was built without a JDK, so Java's objects and locks are missing");
    return ours;
#endif
    if (writes_archive) {
        tell_warning("it would not write its class archive with an agent, so Java's objects and "
                     "locks are missing");
        return ours;
    }
    char option[PATH_MAX + sizeof "-agentpath:"];
    snprintf(option, sizeof option, "-agentpath:%s", process.library);
    notice.alone = ours ? ours : users;
    const char *options = join_options(option, ' ', notice.alone);
    size_t size = options ? strlen(NOTICE "\n") + strlen(options) : sizeof notice.buffer;
    bool is_unbuffered = __fbufsize(stderr) <= 1 && !__flbf(stderr);
    if (size < sizeof notice.buffer && is_unbuffered &&
        setvbuf(stderr, notice.buffer, _IOFBF, sizeof notice.buffer) == 0)
        notice.size = size;
    return options ? options : ours;
}

const char *after_tool_options(const void *asker, const char *value)
{
    (void)asker, (void)value;
    if (!notice.size)
        return NULL;
    bool is_only_notice = __fpending(stderr) == notice.size;
    if (is_only_notice)
        __fpurge(stderr);
    fflush(stderr);
    setvbuf(stderr, NULL, _IONBF, 0);
    if (is_only_notice && notice.alone)
        fprintf(stderr, NOTICE "%s\n", notice.alone);
    notice.size = 0;
    return NULL;
}
