#include "sampler/hooks/entries.h"

#include "base/text.h"
#include "os/proc.h"

#include <inttypes.h>

// No honest hook weighs more, and sums must not overflow.
#define HEAVIEST_SAMPLE (UINT64_C(1) << 48)

struct reading {
    struct hooked_process *process;
    struct hook_output *output;
};

static uint32_t outer_tid(const struct reading *reading, uint32_t tid)
{
    const struct timer_mappings *ids = &reading->process->timer.mappings;
    struct id_map *known = &reading->process->outer_of_tid;
    if (tid == ids->inner_pid)
        return ids->pid;
    if (ids->pid == ids->inner_pid || !reading->output->finds_outer_tids)
        return tid;
    if (id_map_get(known, tid) == NO_ID) {
        AUTO_VEC u32_vec tids = {0};
        proc_list_threads(ids->pid, &tids);
        *id_map_slot(known, tid) = ids->pid; // if it has ended
        struct proc_status status;
        vec_each (outer, &tids)
            if (proc_read_status(*outer, &status))
                *id_map_slot(known, status.inner_tid) = *outer;
    }
    return id_map_get(known, tid);
}

// Takes the text off the tail. NULL if it is empty, or one too many.
static const char *take_text(struct hook_output *output, struct timer_entry *entry)
{
    entry->tail_bytes -= entry->hook.text_bytes;
    const char *text = (const char *)entry->tail + entry->tail_bytes;
    size_t length = strnlen(text, entry->hook.text_bytes);
    uint64_t key = hash_bytes(text, length, 0);
    if (!length || (output->texts.strings.count == MOST_OBJECT_TYPES &&
                    id_map_get(&output->known_texts, key) == NO_ID))
        return NULL;
    id_map_number(&output->known_texts, key);
    return pool_slice(&output->texts, text, length);
}

static void take_sample(const struct reading *reading, const struct timer_entry *entry,
                        const char *type)
{
    const struct hook_output *output = reading->output;
    const struct hook_fields *fields = &entry->hook;
    bool is_listed = entry->kind == ENTRY_LISTED_SAMPLE;
    if (fields->event >= HOOK_EVENT_COUNT || output->types[fields->event] == NO_ID ||
        fields->weight > HEAVIEST_SAMPLE ||
        entry->tail_bytes < (is_listed ? sizeof(struct listed_frame) : sizeof(struct timer_state)))
        return;
    uint64_t registers[TIMER_REGISTER_COUNT];
    struct raw_sample raw = timer_sample_of(entry, reading->process->timer.mappings.pid,
                                            is_listed ? 0 : output->register_mask, registers);
    raw.sample.type = output->types[fields->event];
    raw.sample.period = fields->weight;
    raw.hook = (struct hook_details){.is_from_hook = true,
                                     .has_listed_frames = is_listed,
                                     .flags = fields->flags,
                                     .object = fields->event == HOOK_ALLOC ? fields->object : 0,
                                     .type = type};
    if (is_listed) {
        size_t count = MIN(entry->tail_bytes / sizeof(struct listed_frame), MOST_LISTED_FRAMES);
        raw.sample.chain = (struct words){entry->tail, (uint32_t)(2 * count)};
    }
    GIVE_EVENT(output->sink, EVENT_SAMPLE, .raw = raw);
}

static void take_entry(void *context, struct timer_entry *entry)
{
    const struct reading *reading = context;
    struct hook_output *output = reading->output;
    uint32_t pid = reading->process->timer.mappings.pid;
    if (entry->hook.text_bytes > MIN(entry->tail_bytes, MOST_HOOK_TEXT_BYTES))
        return;
    const char *text = take_text(output, entry);
    entry->time_ns = MAX(MIN(entry->time_ns, monotonic_now_ns()), 1);
    entry->tid = outer_tid(reading, entry->tid);
    struct heap_change change = {.pid = pid,
                                 .time_ns = entry->time_ns,
                                 .start_ns = MIN(entry->hook.start_ns, entry->time_ns),
                                 .object = entry->hook.object,
                                 .flags = entry->hook.flags,
                                 .text = text};
    if (entry->kind == ENTRY_SAMPLE || entry->kind == ENTRY_LISTED_SAMPLE) {
        take_sample(reading, entry, text);
    } else if (entry->kind == ENTRY_FREED || entry->kind == ENTRY_TYPED) {
        change.kind = entry->kind == ENTRY_FREED ? OBJECT_FREED : OBJECT_TYPED;
        GIVE_EVENT(output->sink, EVENT_HEAP, .heap = change);
    } else if (entry->kind == ENTRY_COLLECTION) {
        change.kind = HEAP_COLLECTED;
        change.tid = change.flags & STOPS_ALL_THREADS ? MARKER_ANY_THREAD : entry->tid;
        GIVE_EVENT(output->sink, EVENT_HEAP, .heap = change);
    } else if (entry->kind == ENTRY_WARNING && text) {
        entry->thread_name[TIMER_NAME_BYTES - 1] = '\0';
        warn_of(output->warnings, "process %" PRIu32 " (%s): %s", pid, entry->thread_name, text);
    }
}

void hooked_process_drain(struct hooked_process *process, struct hook_output *output)
{
    mailbox_drain(process->timer.mailbox, output->entry, take_entry,
                  &(struct reading){process, output});
}
