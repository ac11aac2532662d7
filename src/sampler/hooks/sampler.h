// The samples of `-e alloc` and `-e lock`, which hooks inside the program take (lib/hooks). This
// wraps another sampler, which tells of mappings and threads, and adds them to that one's events.
#pragma once

#include "sampler/sampler.h"

struct hook_sampler;

// It starts no thread, and its descriptors close on exec.
struct hook_sampler *hook_sampler_create(const struct sampler_options *options,
                                         struct warnings *warnings);
// Replaces `*environment` by the one to run a command in, which belongs to the sampler.
bool hook_sampler_preload(struct hook_sampler *hooks, char *const **environment, struct error *err);
// For a running process: listens at a path that we know as `ours` and it as `theirs`. Returns the
// invitation for its hooks, which the caller frees; NULL on failure.
char *hook_sampler_invite(struct hook_sampler *hooks, const char *ours, const char *theirs,
                          struct error *err);
// Takes over `base`, and adds the events' types to the log. Unless `keeps_base_samples`, the base's
// own are taken out. Destroying the result destroys all.
struct sampler *hook_sampler_wrap(struct hook_sampler *hooks, struct sampler *base,
                                  bool keeps_base_samples, struct event_log *log);
void hook_sampler_destroy(struct hook_sampler *hooks); // One that wraps none. Accepts NULL.
