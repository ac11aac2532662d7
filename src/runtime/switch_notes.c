#include "runtime/switch_notes.h"

#include "base/text.h"
#include "os/folders.h"
#include "preload/protocol.h"
#include "runtime/runtime.h"

#include <unistd.h>

struct explanation {
    const char *key, *text;
};

static const struct explanation notes[] = {
    {NOTE_NODE_JITLESS, "Node ran without its JIT, so JavaScript functions have no names; leave "
                        "out --jitless or --lite-mode"},
    {NOTE_NODE_SNAPSHOT,
     "Node's switches were left off, since a start-up snapshot loads only under the flags that "
     "built it; give --perf-prof --interpreted-frames-native-stack both to build it and to run it"},
    {NOTE_NODE_UNKNOWN, "Node's switches were left off, since this build has no safe way to take "
                        "them; give it --perf-prof yourself"},
    {NOTE_JVM_NO_AGENT,
     "the JVM could not reach " AGENT_LIBRARY ", so Java methods have no names; "
     "give Java 17 or later -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    {NOTE_PYTHON_OLD,
     "Python before 3.12 cannot name its functions; use 3.12 or later to see them"},
    {NOTE_PYTHON_ISOLATED, "Python ignores its environment under -I and -E, so its functions have "
                           "no names; add -X perf_jit (-X perf in 3.12)"},
    {NOTE_PYTHON_JIT, "Python cannot name its functions while its JIT is on; unset PYTHON_JIT to "
                      "see them"},
    {NOTE_RUBY_NO_YJIT,
     "Ruby methods have names only under YJIT; run Ruby 3.3 or later with --yjit"},
    {NOTE_ERLANG_NO_JIT, "this Erlang emulator has no JIT, so its functions have no names; use "
                         "OTP 24 or later, built with the JIT"},
    {NOTE_ERLANG_PROTECTED, "Erlang names its functions only where memory may be both writable and "
                            "executable; record it without MemoryDenyWriteExecute"},
    {NOTE_SECOND_RUNTIME, "a process held two runtimes that write the same files, so only the "
                          "first was switched on; give the second its own switch"},
    {NOTE_DISK_FULL, "the disk of the scratch folder is full, so generated code has no names from "
                     "then on; free some space, or point TMPDIR at another disk"},
    {NOTE_SIZE_LIMIT, "a process's dump reached its limit on the size of files, so generated code "
                      "has no names from then on; raise `ulimit -f`"},
    {NOTE_UNREACHABLE,
     "a process could not reach " PRELOAD_LIBRARY ", as in a container or a chroot, so "
     "runtimes that it started were left off; give them their own switches"},
};

// For a runtime that was switched on and wrote nothing.
static const struct explanation idle_jits[] = {
    {"ruby", "YJIT compiled nothing, so Ruby methods have no names; run ruby with --yjit"},
    {"php", "PHP's JIT was off, so PHP functions have no names; run php with -d "
            "opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M"},
};

// Of the many such programs that a command may run, only runtimes are worth a word.
static void warn_of_program(const char *program, const char *reason, struct warnings *warnings)
{
    bool is_launcher = program && (text_equal(program, "java") || text_equal(program, "dotnet") ||
                                   text_equal(program, "julia") || text_equal(program, "python"));
    if (is_launcher || (program && runtime_of_binary(program)))
        warn_of(warnings,
                "%s %s, so its switches were left off; set them yourself, as the manual's page "
                "on runtimes shows",
                program, reason);
}

void warn_of_note(const char *note, struct warnings *warnings)
{
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (text_equal(note, notes[i].key))
            warn_of(warnings, "%s", notes[i].text);
    warn_of_program(after_prefix(note, NOTE_STATIC), "is linked statically", warnings);
    warn_of_program(after_prefix(note, NOTE_FOREIGN), "is built for another C library or machine",
                    warnings);
}

void warn_of_mapped_note(const char *path, struct warnings *warnings)
{
    const char *rest = after_prefix(path, "/memfd:" MAPPED_NOTE_PREFIX);
    AUTO_FREE char *note = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL; // before "(deleted)"
    if (note)
        warn_of_note(note, warnings);
}

static void warn_of_entry(int scratch_fd, const char *entry, void *warnings)
{
    warn_of_note(entry, warnings);
    const char *runtime = after_prefix(entry, NOTE_SWITCHED_ON);
    AUTO_FREE char *wrote = runtime ? xasprintf(NOTE_WROTE_CODE "%s", runtime) : NULL;
    for (size_t i = 0; runtime && i < COUNT_OF(idle_jits); i++)
        if (text_equal(runtime, idle_jits[i].key) && faccessat(scratch_fd, wrote, F_OK, 0) != 0)
            warn_of(warnings, "%s", idle_jits[i].text);
}

void warn_of_runtimes_left_off(int scratch_fd, struct warnings *warnings)
{
    for_each_entry(scratch_fd, ".", warn_of_entry, warnings);
}
