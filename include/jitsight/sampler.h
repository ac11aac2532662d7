/* Records a profile of the calling process, into a file that jitsight and perf read.
 *
 * Nothing here prints, exits or changes errno, and nothing passed in is kept but `context`. Any
 * thread may call these functions, but no signal handler. The work is done on threads of the
 * library's own, which block all signals and are left out of the profile.
 *
 * The options may gain members at their end: clear them, and set `struct_size` to their sizeof.
 * Zero is every member's default. Nothing else here ever changes.
 */
#ifndef JITSIGHT_SAMPLER_H
#define JITSIGHT_SAMPLER_H

#include <stddef.h>
#include <stdint.h>

#ifndef JITSIGHT_API
#define JITSIGHT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum jitsight_sampler_method {
    JITSIGHT_SAMPLER_AUTO = 0, /* perf events where they are allowed, else the timer */
    JITSIGHT_SAMPLER_PERF = 1,
    JITSIGHT_SAMPLER_TIMER = 2 /* installs a handler for SIGURG, in front of the program's */
};

struct jitsight_sampler_options {
    size_t struct_size;
    const char *path; /* NULL: jitsight.data. An earlier file becomes PATH.old. */
    /* Gets each warning, and the cause of a failure, as a line for people. It is called only from
     * within jitsight_sampler_start and jitsight_sampler_stop, on their thread. May be NULL. */
    void (*on_message)(void *context, const char *text);
    void *context;
    uint32_t rate_hz; /* samples for each second of a thread's CPU time; 0: 999 */
    uint32_t method;  /* an enum jitsight_sampler_method */
};

struct jitsight_sampler;

/* Samples all threads, and those that start later. `options` may be NULL.
 * Returns 0 and sets `*sampler`, or returns an errno value and sets it to NULL:
 *   EINVAL  an option is wrong, or is set although this version does not know it
 *   EBUSY   the timer is needed, and another recording has it
 *   others  as the system gave them */
JITSIGHT_API int jitsight_sampler_start(const struct jitsight_sampler_options *options,
                                        struct jitsight_sampler **sampler);

/* JITSIGHT_SAMPLER_PERF or JITSIGHT_SAMPLER_TIMER. */
JITSIGHT_API uint32_t jitsight_sampler_method_used(const struct jitsight_sampler *sampler);

/* Completes the file and frees the sampler, which may be NULL. Returns 0 or an errno value; what
 * was written before a failure can be read. A forked child is not recorded, and gets ECHILD. */
JITSIGHT_API int jitsight_sampler_stop(struct jitsight_sampler *sampler);

#ifdef __cplusplus
}
#endif

#endif
