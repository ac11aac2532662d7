// The library that `jitsight record` preloads into every process of a command.
//
// A runtime asks getenv for its options as it starts. That is how it is recognised, even when it
// was loaded late, and the answer is how it is switched on: the environment itself stays as it was,
// so neither the program nor its children see the switches. The files that the switches cause are
// then diverted to a private folder as they are opened.
#pragma once

#include "preload/program.h"
#include "preload/protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Our own addition to an environment, which is taken out again before the program can see them.
#define HIDDEN_VARIABLE "JITSIGHT_HIDDEN" // the parent left our variables out on purpose

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// process.c: what is known of this process. Written once, before main.

struct process {
    char *library; // our own path, if there is a recording of either kind
    struct file_identity loader;
    char *timer_entry; // TIMER_VARIABLE "=...", as it was given, or NULL
    char *hooks_entry; // likewise

    bool is_recorded; // with runtimes' switches, so that the rest is valid
    char *const *arguments;
    char *scratch_entry; // SCRATCH_VARIABLE "=...", as it was given
    const char *scratch;
    struct file_identity around_scratch;
};

extern struct process process;

// The functions that ours stand in front of.
// clang-format off
#ifdef WITH_TIMER
#define TIMER_FUNCTIONS(X)                                                                         \
    X(pthread_create) X(thrd_create) X(sigaction) X(signal) X(__sysv_signal) X(sigprocmask)        \
    X(pthread_sigmask) X(mprotect)
#else
#define TIMER_FUNCTIONS(X)
#endif
#define NEXT_FUNCTIONS(X)                                                                          \
    X(getenv) X(open) X(open64) X(fopen) X(fopen64) X(fdopen) X(write) X(writev) X(fsync) X(close) \
    X(mmap) X(mmap64) X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp)   \
    X(system) X(popen) X(mkostemps) TIMER_FUNCTIONS(X)
// clang-format on
#define AS_ENUMERATOR(name) NEXT_##name,
enum next_function { NEXT_FUNCTIONS(AS_ENUMERATOR) NEXT_COUNT };
void *find_next(enum next_function function);
bool is_next_found(enum next_function function); // Finding one may call the allocator.
#define NEXT(name) ((__typeof__(name) *)find_next(NEXT_##name))

// lib/timer, where that is part of the library. The last two may run between vfork and exec.

#ifdef WITH_TIMER
void timer_join(void); // Threads may come before our constructor, so it can be called again.
// Takes what mmap gave and got, and returns `start`.
void *timer_note_mapping(void *start, size_t size, int protection, int flags, int fd,
                         off64_t offset);
bool timer_is_running(void);
void timer_note_program(const char *path, enum program_kind kind, bool is_reachable);
#else
#define timer_join() ((void)0)
#define timer_note_mapping(start, ...) (start)
#define timer_is_running() false
#define timer_note_program(path, kind, is_reachable) ((void)0)
#endif

// lib/hooks, where that is part of the library.

#ifdef WITH_HOOKS
void hooks_start(void);
#else
#define hooks_start() ((void)0)
#endif

// environment.c

// The value of "NAME=VALUE" if it has this name, else NULL.
char *entry_value(const char *entry, const char *name);
char *environment_value(char *const *environment, const char *name); // `environment` may be NULL
const char *user_setting(const char *name);                          // from this process's own
size_t count_strings(char *const *strings);                          // Accepts NULL.
// Each gives the process a new array, so that a thread that is reading the old one is safe.
void environment_add(char *entry);
void environment_remove(const char *name);

// inspect.c: looking into the program that we are in.

// A symbol of the object that holds `address`, or else a global one. `address` may be NULL.
void *symbol_near(const void *address, const char *name);
bool object_holds_text(const void *address, const char *text);
bool file_holds_text(const char *path, const char *text);
bool any_argument_holds(const char *text);

// folder.c

// Makes a private folder for one runtime's files. NULL if there is no place, or no recording.
const char *make_folder(const char *runtime);
bool is_in_own_folder(const char *path);
bool is_recording_over(void); // May run between vfork and exec.
// Whether the recorder reads runtimes' memory, so that those with a reader need no switch.
bool is_read_from_outside(void);
void leave_note(const char *name, const char *suffix); // May run between vfork and exec.

// private_file.c

struct private_file {
    int fd; // or -1
    struct file_identity identity;
    char *path;         // NULL once it takes no more bytes
    void *announcement; // or NULL
    bool is_scratch;    // it exists only for the recorder; set by the caller
};

// The kernel makes a process with several threads wait milliseconds for its first high descriptor.
void reserve_high_descriptors(void);
// Announces a new file to the recorder. One that fails to open still takes bytes, and drops them.
bool private_file_open(struct private_file *file, const char *path, int flags, mode_t mode);
void private_file_open_empty(struct private_file *file); // A regular file that drops all bytes.
// After a failure, or once the recording is over, it lets go of the file and drops what comes.
void private_file_append(struct private_file *file, const void *bytes, size_t size);
void private_file_close(struct private_file *file);
void note_file_error(int error); // Tells the recorder of those that the user can mend.

// stand_in.c

// Takes the file, and returns the number that the runtime gets for it. -1 if there are too many.
int stand_in_create(struct private_file file, bool is_dump);
FILE *open_discarding_stream(void);

// divert.c

enum diverted_files {
    DIVERT_DUMP = 1,   // jit-PID.dump
    DIVERT_MAP = 2,    // /tmp/perf-PID.map and /tmp/perfinfo-PID.map
    DISCARD_MAP = 4,   // the same, where the dump tells it all
    UNBUFFER_DUMP = 8, // the user's own, which stays where it is
};

// False if the switches must stay off.
bool divert_files(const char *runtime, enum diverted_files files);
// Creates a file in a private folder of this process.
void open_diverted(struct private_file *file, const char *name, int flags);

// switches.c, and the runtimes' own src/runtime/NAME/switch.c

// A variable by which a runtime gives itself away.
struct question {
    const char *variable;
    // Gets the address that called getenv and the true value. Returns another value, or NULL.
    const char *(*answer)(const void *asker, const char *value);
    const void *_Atomic first_asker;
    const char *_Atomic given;
};

// Each part may be zero. Lists end with zeros.
struct runtime_switch {
    const char *programs[3]; // get this library back if their environment lacks it; no versions
    struct question questions[3];
    const char *symbol; // that the asker must have, or NULL if the answer checks for itself
    // Other than these, later askers are the user's program, and get the true value.
    bool repeats_to_first_asker;
    void (*start)(void);                                // in every recorded process, before main
    bool (*discards_file)(const char *path, int flags); // sees every fopen
    // These two may run between vfork and exec.
    bool (*has_added)(const char *entry); // to the environment, so that no child may get it
    bool (*wants_option)(const char *path, char *const *arguments); // for a program that starts
    char *option[2], *option_mark; // its name and value, and the entry that tells it is ours
};

extern struct runtime_switch *const switches[]; // It ends with NULL.

// "OURS SEPARATOR THEIRS", so that the user's settings come last and win. Never freed.
const char *join_options(const char *ours, char separator, const char *theirs);
