// One run of `record`: of a command, of running processes or of the machine.
#pragma once

#include "sampler/sampler.h"
#include "store/rotation.h"

#include <stdatomic.h>
#include <sys/stat.h>

enum sampler_choice { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_TIMER };

// Gets the rotated files.
struct record_consumer {
    struct rotation_consumer files;
    // Called when sampling and the command have begun; from then on it may start threads.
    void (*begin)(void *context);
    // Called on any thread after the last file, perhaps twice. The command may run on.
    void (*end)(void *context);
    atomic_bool should_stop; // set by any thread, it ends the recording, but not the command
};

struct record_options {
    const char *path;
    // With another target, the command only says for how long. NULL: until a signal.
    char *const *argv;
    char *const *environment;
    bool skips_runtime_setup, watches_crashes;
    struct sampler_target target; // without pids for a command
    enum sampler_choice choice;
    struct sampler_options sampler;
    uint64_t duration_ns, rotate_ns, kept_files; // each may be 0
    struct record_consumer *consumer;            // with `rotate_ns`; or NULL
    // Called on another thread if the command outlives the recording. As in rounds.h.
    void (*on_early_end)(const struct error *failure);
};

struct record_outcome {
    int exit_status;  // the command's, as a shell would give it
    int fatal_signal; // that ended it, or 0
    bool has_file;    // that can be read, even after a failure
    bool used_timer;
    struct stat file;  // the one that was written, or the last
    char *last_path;   // of the rotated files, for the caller to free; else NULL
    size_t file_count; // of those that are kept
};

bool record_command(const struct record_options *options, struct warnings *warnings,
                    struct record_outcome *ret, struct error *err);
