// The hooks' mailbox, and what goes into it.
#include "hooks/hooks.h"
#include "timer/capture.h"
#include "timer/greeting.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAUSE_NS = 1000000, MOST_PAUSES = 50, CHARGE_FOR_PAUSE = 16 };

HOOK_LOCAL bool is_inside_hook;

static struct invitation recorder;
// One that is replaced stays mapped, since another thread may still write to it.
static struct mailbox mailboxes[8];
static const struct mailbox *_Atomic current;
static atomic_bool has_waited_in_vain;

bool hooks_join(const char *invitation)
{
    static unsigned count;
    struct invitation next = {0};
    if (!read_invitation(invitation, &next))
        return false;
    struct mailbox box = hand_over_mailbox(&next, 0);
    if (!box.header)
        return false;
    tell_warning("a later recording has taken over its allocations and locks");
    struct mailbox *place = &mailboxes[count++ % (sizeof mailboxes / sizeof *mailboxes)];
    *place = box;
    recorder = next;
    current = place;
    return true;
}

void hooks_join_as_child(void)
{
    const struct mailbox *inherited = atomic_exchange(&current, NULL);
    if (!inherited)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_over = inherited->header->is_closed;
    munmap(inherited->header, inherited->bytes);
    mailboxes[0] = is_over ? (struct mailbox){0} : hand_over_mailbox(&recorder, 0);
    current = mailboxes[0].header ? mailboxes : NULL;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

bool hooks_want(enum hook_event event)
{
    const struct mailbox *box = current;
    return box && recorder.request >> event & 1 && !box->header->is_closed;
}

// A lost entry falsifies a total, or makes a leak of what was freed, so a burst waits for room. A
// recorder that is stopped or gone costs only one such wait.
static struct timer_entry *claim(const struct mailbox *box, enum entry_kind kind, size_t tail_bytes,
                                 enum hook_event event)
{
    for (int pauses = 0; box && !box->header->is_closed; pauses++) {
        struct timer_entry *entry = mailbox_claim(*box, kind, tail_bytes);
        if (entry) {
            has_waited_in_vain = false;
            return entry;
        }
        pace_charge(event, CHARGE_FOR_PAUSE);
        if (has_waited_in_vain || pauses == MOST_PAUSES) {
            has_waited_in_vain = true;
            box->header->lost_samples++;
            if (recorder.pid && kill(recorder.pid, 0) != 0 && errno == ESRCH)
                box->header->is_closed = true;
            break;
        }
        // Not through libc, where a thread could be cancelled.
        syscall(SYS_nanosleep, (const long[]){0, PAUSE_NS}, NULL);
    }
    return NULL;
}

static uint16_t length_of(const char *text)
{
    return text ? (uint16_t)strnlen(text, MOST_HOOK_TEXT_BYTES) : 0;
}

static void end_with_text(struct timer_entry *entry, size_t at, const char *text)
{
    entry->hook.text_bytes = length_of(text);
    entry->tail_bytes = at + entry->hook.text_bytes;
    if (text)
        memcpy(entry->tail + at, text, entry->hook.text_bytes);
}

// glibc keeps a thread's own record just above its stack, and other memory follows at once.
static size_t stack_bytes_above(uintptr_t sp)
{
    uintptr_t to_record = (uintptr_t)pthread_self() - sp;
    return to_record < recorder.stack_bytes ? to_record : (size_t)recorder.stack_bytes;
}

// The frame whose registers are taken must still be there while the stack is copied.
__attribute__((noinline)) static size_t copy_own_state(struct timer_entry *entry)
{
    ucontext_t context = {0};
    getcontext(&context);
    struct timer_state *state = (struct timer_state *)entry->tail;
    uintptr_t sp = capture_registers(&context, state);
    return sizeof *state + capture_memory(state->stack, sp, stack_bytes_above(sp), entry->tid);
}

void tell_sample(const struct hook_sample *sample)
{
    int saved_errno = errno;
    const struct mailbox *box = current;
    size_t size = sample->frames ? sample->frame_count * sizeof *sample->frames
                                 : sizeof(struct timer_state) + (size_t)recorder.stack_bytes;
    struct timer_entry *entry = claim(box, sample->frames ? ENTRY_LISTED_SAMPLE : ENTRY_SAMPLE,
                                      size + length_of(sample->type), sample->event);
    if (entry) {
        entry->hook = (struct hook_fields){.weight = sample->weight,
                                           .object = sample->object,
                                           .event = sample->event,
                                           .flags = sample->flags};
        if (sample->frames)
            memcpy(entry->tail, sample->frames, size);
        else
            size = copy_own_state(entry);
        end_with_text(entry, size, sample->type);
        // Standing still for a reader costs more than all the rest.
        pace_charge(sample->event, box->header->is_observed ? 3 : 1);
        mailbox_hold(*box, entry);
        mailbox_publish(*box, entry);
    }
    errno = saved_errno;
}

static void tell(enum entry_kind kind, struct hook_fields fields, const char *text)
{
    int saved_errno = errno;
    const struct mailbox *box = current;
    struct timer_entry *entry = claim(box, kind, length_of(text), HOOK_ALLOC);
    if (entry) {
        entry->hook = fields;
        end_with_text(entry, 0, text);
        mailbox_publish(*box, entry);
    }
    errno = saved_errno;
}

void tell_freed(uint64_t object)
{
    tell(ENTRY_FREED, (struct hook_fields){.object = object}, NULL);
}

void tell_type(uint64_t object, const char *type)
{
    tell(ENTRY_TYPED, (struct hook_fields){.object = object}, type);
}

void tell_collection(const char *name, uint64_t start_ns, enum hook_flags flags)
{
    tell(ENTRY_COLLECTION, (struct hook_fields){.start_ns = start_ns, .flags = flags}, name);
}

void tell_warning(const char *text)
{
    tell(ENTRY_WARNING, (struct hook_fields){0}, text);
}
