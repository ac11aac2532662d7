#include "runtime/switch_notes.h"

#include "base/text.h"
#include "os/folders.h"
#include "preload/protocol.h"
#include "runtime/runtimes.h"

static const struct explanation notes[] = {
    {NOTE_SECOND_RUNTIME, "a process held two runtimes that write the same files, so only the "
                          "first was switched on; give the second its own switch"},
    {NOTE_DISK_FULL, "the disk of the scratch folder is full, so generated code has no names from "
                     "then on; free some space, or point TMPDIR at another disk"},
    {NOTE_SIZE_LIMIT, "a process's dump reached its limit on the size of files, so generated code "
                      "has no names from then on; raise `ulimit -f`"},
    {NOTE_UNREACHABLE,
     "a process could not reach " PRELOAD_LIBRARY ", as in a container or a chroot, so "
     "runtimes that it started were left off; give them their own switches"},
    {0},
};

// Of the many such programs that a command may run, only runtimes are worth a word.
static void warn_of_program(const char *program, const char *reason, struct warnings *warnings)
{
    runtime_list row = runtimes;
    while (program && *row && compare_text(program, (*row)->check.id) != 0 &&
           !matches_any((*row)->binaries, program))
        row++;
    if (program && *row)
        warn_of(warnings,
                "%s %s, so its switches were left off; set them yourself, as the manual's page "
                "on runtimes shows",
                program, reason);
}

static void explain(const char *note, const struct explanation *table, struct warnings *warnings)
{
    for (; table->key; table++)
        if (text_equal(note, table->key))
            warn_of(warnings, "%s", table->text);
}

void warn_of_note(const char *note, struct warnings *warnings)
{
    explain(note, notes, warnings);
    for (runtime_list row = runtimes; *row; row++)
        explain(note, (*row)->notes, warnings);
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
    (void)scratch_fd;
    warn_of_note(entry, warnings);
}

void warn_of_runtimes_left_off(int scratch_fd, struct warnings *warnings)
{
    for_each_entry(scratch_fd, ".", warn_of_entry, warnings);
}
