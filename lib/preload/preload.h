// The library that `jitsight record` preloads into every process of a command.
//
// A runtime asks getenv for its options as it starts. That is how it is recognised, even when it
// was loaded late, and the answer is how it is switched on: the environment itself stays as it was,
// so neither the program nor its children see the switches. The files that the switches cause are
// then diverted to a private folder as they are opened.
#pragma once

#include "preload/program.h"
#include "preload/protocol.h"

#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Our own additions to an environment, which are taken out again before the program can see them.
#define HIDDEN_VARIABLE "JITSIGHT_HIDDEN" // the parent left our variables out on purpose
#define ERLANG_VARIABLE "JITSIGHT_ERLANG" // the emulator's -JPperf is ours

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
    X(pthread_sigmask) X(mmap) X(mmap64) X(mprotect)
#else
#define TIMER_FUNCTIONS(X)
#endif
#define NEXT_FUNCTIONS(X)                                                                          \
    X(getenv) X(open) X(open64) X(fopen) X(fopen64) X(fdopen) X(write) X(execve) X(execvpe)        \
    X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(system) X(popen) TIMER_FUNCTIONS(X)
// clang-format on
#define AS_ENUMERATOR(name) NEXT_##name,
enum next_function { NEXT_FUNCTIONS(AS_ENUMERATOR) NEXT_COUNT };
void *find_next(enum next_function function);
bool is_next_found(enum next_function function); // Finding one may call the allocator.
#define NEXT(name) ((__typeof__(name) *)find_next(NEXT_##name))

// lib/timer, where that is part of the library. The last two may run between vfork and exec.

#ifdef WITH_TIMER
void timer_join(void); // Threads may come before our constructor, so it can be called again.
bool timer_is_running(void);
void timer_note_program(const char *path, enum program_kind kind, bool is_reachable);
#else
#define timer_join() ((void)0)
#define timer_is_running() false
#define timer_note_program(path, kind, is_reachable) ((void)0)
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
bool file_holds_line(const char *path, const char *start);
bool any_argument_holds(const char *text);

// folder.c

// Makes a private folder for one runtime's files. NULL if there is no place, or no recording.
const char *make_folder(const char *runtime);
void remove_folder(const char *path);
bool is_recording_over(void);                          // May run between vfork and exec.
void leave_note(const char *name, const char *suffix); // May run between vfork and exec.

// divert.c

enum diverted_files {
    DIVERT_DUMP = 1,     // jit-PID.dump
    DIVERT_MAP = 2,      // /tmp/perf-PID.map and /tmp/perfinfo-PID.map
    DISCARD_LOG = 4,     // V8's isolate-*.log
    UNBUFFER_DUMP = 8,   // whether diverted or not
    DISCARD_NOTICE = 16, // YJIT's line on standard output
};

// False if the files would have no place, so that the switches must stay off.
bool divert_files(const char *runtime, enum diverted_files files);
// Creates a file in the folder of `divert_files`. Else opens /dev/null.
int open_diverted(const char *name, int flags);
void announce_file(int fd); // Maps it as code, which tells the recorder of it.

// dump_stream.c

// A stream that writes each load record as soon as it is whole. It takes over `fd`.
FILE *open_dump_stream(int fd, bool is_diverted);

// The runtimes. An answer gets the address that called getenv and the variable's true value, and
// returns the value to give instead, or NULL for the true one.

typedef const char *answer_function(const void *asker, const char *value);
answer_function answer_node, answer_jvm, answer_dotnet_host, answer_mono_options, answer_mono_debug;
answer_function answer_python_map, answer_python_dump, answer_ruby, answer_php;
answer_function answer_julia, answer_julia_folder;

void note_unswitchable_python(void);
void notice_php_settings(const char *path); // A file of the user's may set what we did.
bool is_dotnet_switch_of_ours(const char *entry);
// Whether to add -JPperf to this command. May run between vfork and exec.
bool wants_erlang_switch(const char *path, char *const *arguments);

// "OURS SEPARATOR THEIRS", so that the user's settings come last and win. Never freed.
const char *join_options(const char *ours, char separator, const char *theirs);
