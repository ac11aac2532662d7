#include "timer/mailbox.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// memory = header, small slots, as many large slots as fit
enum {
    SMALL_SLOTS_AT = 4096,
    LARGE_SLOTS_AT = SMALL_SLOTS_AT + SMALL_SLOT_COUNT * SMALL_SLOT_BYTES,
    SMALL_WORDS = SMALL_SLOT_COUNT / SLOTS_PER_WORD,
    BYTES_PER_LARGE_WORD = SLOTS_PER_WORD * LARGE_SLOT_BYTES,
    MOST_LARGE_WORDS = SLOT_WORDS - SMALL_WORDS,
};

_Static_assert(sizeof(struct mailbox_header) <= SMALL_SLOTS_AT, "the header overlaps the slots");

// Each word's worth holds 30 ms of one CPU's samples at the highest rate that a kernel ticks.
size_t mailbox_usual_bytes(void)
{
    enum { LEAST_WORDS = 8, WORDS_PER_CPU = 2 };
    long words = WORDS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    words = words < LEAST_WORDS ? LEAST_WORDS : words > MOST_LARGE_WORDS ? MOST_LARGE_WORDS : words;
    return LARGE_SLOTS_AT + (size_t)words * BYTES_PER_LARGE_WORD;
}

bool mailbox_size_is_valid(uint64_t bytes)
{
    return bytes >= LARGE_SLOTS_AT + BYTES_PER_LARGE_WORD &&
           bytes <= LARGE_SLOTS_AT + (uint64_t)MOST_LARGE_WORDS * BYTES_PER_LARGE_WORD;
}

static size_t word_count(struct mailbox box)
{
    return SMALL_WORDS + (box.bytes - LARGE_SLOTS_AT) / BYTES_PER_LARGE_WORD;
}

static struct timer_entry *entry_in(struct mailbox box, size_t slot)
{
    size_t offset = slot < SMALL_SLOT_COUNT
                        ? SMALL_SLOTS_AT + slot * SMALL_SLOT_BYTES
                        : LARGE_SLOTS_AT + (slot - SMALL_SLOT_COUNT) * LARGE_SLOT_BYTES;
    return (struct timer_entry *)((char *)box.header + offset);
}

static size_t slot_of(struct mailbox box, const struct timer_entry *entry)
{
    size_t offset = (size_t)((const char *)entry - (const char *)box.header);
    return offset < LARGE_SLOTS_AT
               ? (offset - SMALL_SLOTS_AT) / SMALL_SLOT_BYTES
               : SMALL_SLOT_COUNT + (offset - LARGE_SLOTS_AT) / LARGE_SLOT_BYTES;
}

static size_t tail_room(size_t word)
{
    return (word < SMALL_WORDS ? SMALL_SLOT_BYTES : LARGE_SLOT_BYTES) - sizeof(struct timer_entry);
}

uint64_t timer_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct timer_entry *claim_slot(struct mailbox box, size_t tail_bytes)
{
    size_t first = tail_bytes <= tail_room(0) ? 0 : SMALL_WORDS;
    for (size_t word = first; word < word_count(box) && tail_bytes <= tail_room(word); word++) {
        _Atomic uint32_t *claimed = &box.header->claimed[word];
        for (uint32_t seen = *claimed; seen != UINT32_MAX;) {
            unsigned bit = (unsigned)__builtin_ctz(~seen);
            if (atomic_compare_exchange_weak(claimed, &seen, seen | 1u << bit))
                return entry_in(box, word * SLOTS_PER_WORD + bit);
        }
    }
    return NULL;
}

struct timer_entry *mailbox_claim(struct mailbox box, enum entry_kind kind, size_t tail_bytes)
{
    struct timer_entry *entry = claim_slot(box, tail_bytes);
    if (!entry)
        return NULL;
    *entry = (struct timer_entry){.kind = kind,
                                  .tid = (uint32_t)syscall(SYS_gettid),
                                  .time_ns = timer_now_ns(),
                                  .tail_bytes = tail_bytes};
    syscall(SYS_prctl, PR_GET_NAME, entry->thread_name, 0, 0, 0);
    return entry;
}

static void wait_on(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns)
{
    const long timeout[] = {0, (long)timeout_ns}; // as the system call has it, whatever time_t is
    syscall(SYS_futex, word, FUTEX_WAIT, seen, timeout, NULL, 0);
}

static void wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void mailbox_interrupt(struct mailbox box)
{
    box.header->holds++;
    wake_all(&box.header->holds);
}

void mailbox_close(struct mailbox box)
{
    box.header->is_closed = true;
    madvise((char *)box.header + SMALL_SLOTS_AT, box.bytes - SMALL_SLOTS_AT, MADV_REMOVE);
}

void mailbox_hold(struct mailbox box, const struct timer_entry *entry)
{
    enum { LONGEST_HOLD_NS = 10000000 };
    if (!box.header->is_observed)
        return;
    size_t slot = slot_of(box, entry);
    _Atomic uint32_t *held = &box.header->held[slot / SLOTS_PER_WORD];
    uint32_t bit = 1u << slot % SLOTS_PER_WORD;
    *held |= bit;
    mailbox_interrupt(box);
    uint64_t end_ns = timer_now_ns() + LONGEST_HOLD_NS, now_ns;
    for (uint32_t seen; (seen = *held) & bit && (now_ns = timer_now_ns()) < end_ns;)
        wait_on(held, seen, end_ns - now_ns);
    // A recorder that is stopped or gone must cost no more than this one wait.
    if (atomic_fetch_and(held, ~bit) & bit)
        box.header->is_observed = false;
}

void mailbox_publish(struct mailbox box, struct timer_entry *entry)
{
    size_t slot = slot_of(box, entry);
    box.header->ready[slot / SLOTS_PER_WORD] |= 1u << slot % SLOTS_PER_WORD;
}

bool mailbox_is_piling_up(struct mailbox box)
{
    return box.header->claimed[SMALL_WORDS] == UINT32_MAX;
}

static bool copy_entry(struct mailbox box, size_t slot, struct timer_entry *copy)
{
    const struct timer_entry *shared = entry_in(box, slot);
    memcpy(copy, shared, sizeof *copy);
    atomic_signal_fence(memory_order_seq_cst); // The size that is checked must be the copy's.
    if (copy->tail_bytes > tail_room(slot / SLOTS_PER_WORD))
        return false;
    memcpy(copy->tail, shared->tail, copy->tail_bytes);
    return true;
}

void mailbox_drain(struct mailbox box, struct timer_entry *copy,
                   void (*take)(void *context, struct timer_entry *entry), void *context)
{
    for (size_t word = 0; word < word_count(box); word++) {
        _Atomic uint32_t *ready = &box.header->ready[word];
        for (uint32_t left = *ready ? atomic_exchange(ready, 0) : 0; left; left &= left - 1) {
            unsigned bit = (unsigned)__builtin_ctz(left);
            bool is_whole = copy_entry(box, word * SLOTS_PER_WORD + bit, copy);
            box.header->claimed[word] &= ~(1u << bit);
            if (is_whole)
                take(context, copy);
        }
    }
}

bool mailbox_is_held(struct mailbox box, size_t slot, uint64_t time_ns)
{
    return box.header->held[slot / SLOTS_PER_WORD] >> slot % SLOTS_PER_WORD & 1 &&
           entry_in(box, slot)->time_ns == time_ns;
}

void mailbox_serve_holds(struct mailbox box, uint32_t *holds, struct timer_entry *copy,
                         void (*look)(void *context, struct timer_entry *entry, size_t slot),
                         void *context)
{
    enum { LONGEST_WAIT_NS = 500000000 }; // since the process can undo an interruption
    wait_on(&box.header->holds, *holds, LONGEST_WAIT_NS);
    *holds = box.header->holds;
    for (size_t word = 0; word < word_count(box); word++) {
        _Atomic uint32_t *held = &box.header->held[word];
        for (uint32_t left = *held; left; left &= left - 1) {
            unsigned bit = (unsigned)__builtin_ctz(left);
            if (copy_entry(box, word * SLOTS_PER_WORD + bit, copy))
                look(context, copy, word * SLOTS_PER_WORD + bit);
            *held &= ~(1u << bit);
            wake_all(held);
        }
    }
}
