// Finds the execution context that a native thread is running. From 3.3 on Ruby exports no variable
// that leads there, but nearly every function of the VM is passed the context, and so leaves its
// address on the native stack. A context is this thread's if the stack pointer lies in its stack.
#include "runtime/ruby/ruby.h"

enum {
    SAMPLE_X86_SP = 7, // as perf numbers the registers
    THREAD_VM = 32,
    SEARCHED_BYTES = 64 << 10,
    MAX_VM_STACK_WORDS = 1 << 28,
    MAX_THREADS = 1 << 16,
    EAGER_SEARCHES = 8,
    SAMPLES_BETWEEN_SEARCHES = 256,
};

uint64_t ruby_stack_word(const struct ruby *ruby, const struct heap_thread *thread,
                         uint64_t address)
{
    const struct sample_event *sample = thread->sample;
    uint64_t offset = address - sample_register(sample, SAMPLE_X86_SP);
    if (offset < sample->stack_bytes && sample->stack_bytes - offset >= 8)
        return load_u64(sample->stack + offset, false);
    return ruby_word(ruby, address);
}

// context = vm_stack words frame tag ... thread ... stack_start stack_end stack_bytes
static bool read_context(const struct ruby *ruby, uint64_t address, uint64_t sp,
                         struct ruby_context *ret)
{
    const struct ruby_layout *layout = ruby->layout;
    uint64_t start = ruby_word(ruby, address), words = ruby_word(ruby, address + 8);
    ret->frame = ruby_word(ruby, address + 16);
    ret->vm_stack = start;
    ret->frames_end = start + 8 * words;
    if (!start || words > MAX_VM_STACK_WORDS || ret->frame <= start ||
        ret->frame > ret->frames_end || (ret->frames_end - ret->frame) % layout->frame_bytes)
        return false;
    ret->tag = ruby_word(ruby, address + 24);
    ret->thread = ruby_word(ruby, address + layout->ec_thread);
    uint64_t stack = address + layout->ec_stack_start, top = ruby_word(ruby, stack);
    return ruby_word(ruby, ret->thread + layout->thread_ec) == address && sp <= top &&
           top - sp <= ruby_word(ruby, stack + 16);
}

static bool search_stack(const struct ruby *ruby, const struct heap_thread *thread, uint64_t sp,
                         struct ruby_context *ret)
{
    for (uint64_t offset = 0; offset < SEARCHED_BYTES; offset += 8) {
        uint64_t word = ruby_stack_word(ruby, thread, (sp & ~UINT64_C(7)) + offset);
        if (word % 8 == 0 && word >> 16 && !(word >> 47) && word - sp >= SEARCHED_BYTES &&
            read_context(ruby, word, sp, ret))
            return true;
    }
    return false;
}

// A library's own threads have no context, and a search in vain takes long.
static bool is_time_to_search(uint32_t misses)
{
    return misses < EAGER_SEARCHES || !(misses & (misses - 1)) ||
           misses % SAMPLES_BETWEEN_SEARCHES == 0;
}

bool ruby_find_context(struct ruby *ruby, const struct heap_thread *thread,
                       struct ruby_context *ret)
{
    if (ruby->threads.count == MAX_THREADS) {
        vec_free(&ruby->threads);
        id_map_free(&ruby->thread_of_tid);
    }
    uint32_t number = id_map_number(&ruby->thread_of_tid, thread->tid);
    if (number == ruby->threads.count)
        vec_push(&ruby->threads, (struct ruby_thread){0});
    struct ruby_thread *known = &ruby->threads.items[number];
    uint64_t sp = sample_register(thread->sample, SAMPLE_X86_SP);
    if (!known->address ||
        !read_context(ruby, ruby_word(ruby, known->address + ruby->layout->thread_ec), sp, ret)) {
        if (!is_time_to_search(known->misses++) || !search_stack(ruby, thread, sp, ret))
            return false;
        ruby->vm = ruby_word(ruby, ret->thread + THREAD_VM);
    }
    *known = (struct ruby_thread){.address = ret->thread};
    return true;
}
