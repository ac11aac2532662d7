#include "sampler/timer/mappings.h"

#include "format/jit/files.h"
#include "os/proc.h"
#include "sampler/proc_listing.h"
#include "space/space.h"

#include <inttypes.h>
#include <stdio.h>

#define ANONYMOUS_PATH "//anon"

enum {
    MOST_KNOWN = 4096, // What is forgotten is only told again.
    ROUTINE_SCAN_MS = 100,
    PAUSE_PER_COST = 20,
};

struct known_mapping {
    uint64_t start, end;
    uint64_t content; // the same for all parts of one mapping of a file; 0 for memory
};

static struct known_mapping as_known(const struct mapping_event *mapping)
{
    uint64_t base = mapping->start - mapping->file_offset;
    return (struct known_mapping){
        mapping->start, add_saturating(mapping->start, mapping->size),
        path_is_memory(mapping->path) ? 0 : hash_bytes(mapping->path, strlen(mapping->path), base)};
}

static const struct known_mapping *newest_overlap(const struct timer_mappings *mappings,
                                                  uint64_t start, uint64_t end)
{
    for (size_t i = mappings->known.count; i--;) {
        const struct known_mapping *known = &mappings->known.items[i];
        if (known->start < end && start < known->end)
            return known;
    }
    return NULL;
}

static bool covers(const struct known_mapping *old, struct known_mapping part)
{
    return old && old->content == part.content && old->start <= part.start && part.end <= old->end;
}

static void put_mapping(const struct timer_mappings *mappings, struct mapping_event mapping,
                        uint32_t tid, uint64_t time_ns, struct timer_output *output)
{
    if (mapping.build_id.size) // as in the kernel's records, and so in the recording
        mapping.inode = mapping.inode_generation = 0;
    GIVE_EVENT(output->sink, EVENT_CHANGE,
               .change = {SPACE_MAPPING, mappings->pid, tid, time_ns, .mapping = mapping});
}

void timer_mappings_take(struct timer_mappings *mappings, const struct timer_entry *entry,
                         struct timer_output *output)
{
    const struct timer_mapping *told = &entry->mapping;
    struct mapping_event mapping = {
        .start = told->start,
        .size = told->size,
        .file_offset = told->file_offset,
        .path = entry->tail[0] ? (const char *)entry->tail : ANONYMOUS_PATH,
        .inode = told->inode,
        .is_executable = true,
        .build_id = build_id_from(told->build_id, MIN(told->build_id_bytes, TIMER_BUILD_ID_BYTES))};
    struct known_mapping new = as_known(&mapping);
    const struct known_mapping *old = newest_overlap(mappings, new.start, new.end);
    // A program that patches a library's code has not replaced the library.
    if (entry->kind == ENTRY_MADE_EXECUTABLE && old && (old->content || covers(old, new)))
        return;
    put_mapping(mappings, mapping, entry->tid, entry->time_ns, output);
    if (mappings->known.count < MOST_KNOWN)
        vec_push(&mappings->known, new);
}

void timer_mappings_note_sample(struct timer_mappings *mappings, uint64_t ip, uint64_t time_ns)
{
    if (!mappings->first_sample_ns || time_ns < mappings->first_sample_ns)
        mappings->first_sample_ns = time_ns;
    mappings->has_stray_sample |= !newest_overlap(mappings, ip, ip + 1);
}

// A forked child still maps its parent's dump.
static bool is_inherited_jit_file(const struct timer_mappings *mappings, const char *path)
{
    struct jit_file_name name = jit_file_classify(path);
    return name.kind && name.pid != mappings->inner_pid;
}

// An exec takes the mailbox away, and a later process of this pid has none or another.
static bool is_same_program(const struct timer_mappings *mappings, const struct buffer *maps)
{
    char start[sizeof "ffffffffffffffff-"];
    int length = snprintf(start, sizeof start, "%08" PRIx64 "-", mappings->mailbox_address);
    return maps->count &&
           (!mappings->mailbox_address || memmem(maps->items, maps->count, start, (size_t)length));
}

// Where there was nothing, it explains the samples that came meanwhile. Where there was something
// else, nobody knows which of the two they were in, and only later ones are given to it.
static void put_if_new(const struct timer_mappings *mappings, struct mapping_event *mapping,
                       uint64_t now_ns, struct timer_output *output)
{
    struct known_mapping new = as_known(mapping);
    const struct known_mapping *old = newest_overlap(mappings, new.start, new.end);
    if (covers(old, new))
        return;
    mapping->build_id = proc_mapping_build_id(mappings->pid, mapping);
    bool replaces = old && old->content != new.content;
    put_mapping(mappings, *mapping, mappings->pid,
                replaces || !mappings->first_sample_ns ? now_ns : mappings->first_sample_ns - 1,
                output);
}

void timer_mappings_scan(struct timer_mappings *mappings, struct timer_output *output)
{
    uint64_t cpu_before_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(proc_mappings_free) struct proc_mappings listed = proc_mappings_read(mappings->pid);
    if (is_same_program(mappings, &listed.text)) {
        uint64_t now_ns = monotonic_now_ns();
        vec_each (mapping, &listed.all)
            if (output && !is_inherited_jit_file(mappings, mapping->path))
                put_if_new(mappings, mapping, now_ns, output);
        mappings->known.count = 0;
        vec_each (mapping, &listed.all)
            vec_push(&mappings->known, as_known(mapping));
    }
    mappings->scanned_ns = monotonic_now_ns();
    mappings->scan_cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

void timer_mappings_update(struct timer_mappings *mappings, struct timer_output *output)
{
    if (!mappings->first_sample_ns)
        return;
    uint64_t pause_ns = MAX(mappings->has_stray_sample ? 0 : ROUTINE_SCAN_MS * NS_PER_MS,
                            PAUSE_PER_COST * mappings->scan_cost_ns);
    if (monotonic_now_ns() - mappings->scanned_ns >= pause_ns)
        timer_mappings_scan(mappings, output);
    mappings->first_sample_ns = 0;
    mappings->has_stray_sample = false;
}

void timer_mappings_free(struct timer_mappings *mappings)
{
    vec_free(&mappings->known);
}
