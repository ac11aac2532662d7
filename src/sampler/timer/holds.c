#include "sampler/timer/holds.h"

#include "base/parallel.h"
#include "os/scheduling.h"

struct timer_holds {
    struct still_thread observed;
    size_t slot; // that one's

    struct mailbox mailbox;
    uint32_t pid, inner_pid;
    uint64_t register_mask;
    struct sample_observer *observer;
    pthread_t thread;
    atomic_bool should_stop;
};

static bool has_stood_still(const struct still_thread *thread)
{
    const struct timer_holds *holds = (const struct timer_holds *)thread;
    return mailbox_is_held(holds->mailbox, holds->slot, thread->raw->sample.time_ns);
}

static void look(void *context, struct timer_entry *entry, size_t slot)
{
    struct timer_holds *holds = context;
    if (entry->kind != ENTRY_SAMPLE || entry->tail_bytes < sizeof(struct timer_state))
        return;
    uint64_t registers[TIMER_REGISTER_COUNT];
    struct raw_sample raw = timer_sample_of(entry, holds->pid, holds->register_mask, registers);
    if (entry->tid == holds->inner_pid)
        raw.sample.tid = holds->pid;
    holds->slot = slot;
    holds->observed = (struct still_thread){
        .raw = &raw, .inner_tid = entry->tid, .has_stood_still = has_stood_still};
    holds->observer->observe(holds->observer, &holds->observed);
}

static void *run(void *argument)
{
    struct timer_holds *holds = argument;
    AUTO_FREE struct timer_entry *copy = xmalloc(LARGE_SLOT_BYTES);
    ask_for_prompt_turns();
    for (uint32_t seen = 0; !holds->should_stop;)
        mailbox_serve_holds(holds->mailbox, &seen, copy, look, holds);
    return NULL;
}

void timer_holds_update(struct timer_process *process, struct sample_observer *observer,
                        uint64_t register_mask, struct warnings *warnings)
{
    bool is_wanted = observer && observer->wants(observer, process->mappings.pid);
    if (is_wanted && !process->holds) {
        struct timer_holds *holds = xmalloc(sizeof *holds);
        *holds = (struct timer_holds){.mailbox = process->mailbox,
                                      .pid = process->mappings.pid,
                                      .inner_pid = process->mappings.inner_pid,
                                      .register_mask = register_mask,
                                      .observer = observer};
        struct error err;
        if (start_thread(&holds->thread, run, holds, &err)) {
            process->holds = holds;
        } else {
            warn_of(warnings, "an interpreter's frames cannot be read: %s", err.text);
            free(holds);
        }
    }
    if (process->holds)
        process->mailbox.header->is_observed = is_wanted;
}

void timer_holds_stop(struct timer_process *process)
{
    if (!process->holds)
        return;
    process->mailbox.header->is_observed = false;
    process->holds->should_stop = true;
    mailbox_interrupt(process->mailbox);
    pthread_join(process->holds->thread, NULL);
    free(process->holds);
    process->holds = NULL;
}
