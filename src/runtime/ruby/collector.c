// Tells when a stripped Ruby collects: lazy sweeping has neither a symbol nor a probe.
#include "runtime/ruby/ruby.h"

#include "base/cursor.h"

enum { SAMPLE_X86_SP = 7 }; // as perf numbers the registers

// The flag's place changes even in patch releases, but up to 3.3 rb_during_gc spells it out:
//     mov rax, [rax + OBJSPACE]; movzx eax, byte [rax + FLAGS]; shr al, BIT; and eax, 1
static void find_flag(struct ruby *ruby)
{
    uint8_t code[64];
    struct remote_symbol function = ruby->collector.during_gc;
    ruby->collector.during_gc = (struct remote_symbol){0};
    if (function.size > sizeof code ||
        !remote_memory_read(ruby->memory, function.address, code, function.size))
        return;
    for (const uint8_t *at = code; at + 17 <= code + function.size; at++) {
        if (memcmp(at, "\x48\x8b\x80", 3) == 0 && memcmp(at + 7, "\x0f\xb6\x40", 3) == 0 &&
            memcmp(at + 11, "\xc0\xe8", 2) == 0 && at[13] < 8 &&
            memcmp(at + 14, "\x83\xe0\x01", 3) == 0) {
            ruby->collector.flags = ruby_word(ruby, ruby->vm + load_u32(at + 3, false)) + at[10];
            ruby->collector.mask = (uint8_t)(1 << at[13]);
        }
    }
}

// The flag is the whole VM's, and a thread without the lock may run beside the one that collects.
// A stale word can only make this true in vain.
static bool may_lack_lock(const struct ruby *ruby, const struct heap_thread *thread, uint64_t tag)
{
    const struct sample_event *sample = thread->sample;
    uint64_t size = MIN(sample->stack_bytes, tag - sample_register(sample, SAMPLE_X86_SP));
    struct remote_symbol nogvl = ruby->collector.nogvl;
    for (uint64_t at = 0; at + 8 <= size; at += 8)
        if (load_u64(sample->stack + at, false) - nogvl.address < nogvl.size)
            return true;
    return thread->is_blocked || !size || !nogvl.size;
}

void ruby_note_collection(struct ruby *ruby, const struct heap_thread *thread, uint64_t tag,
                          struct heap_stack *stack)
{
    static const struct heap_function collector = {
        .name = {.name = COLLECTOR_CODE_NAME}, .tier = TIER_NATIVE, .size = 1};
    if (!stack->count || stack->count == MAX_HEAP_FRAMES || !ruby->vm)
        return;
    if (ruby->collector.during_gc.size)
        find_flag(ruby);
    if (!ruby->collector.mask ||
        !(remote_u8(ruby->memory, ruby->collector.flags) & ruby->collector.mask) ||
        may_lack_lock(ruby, thread, tag))
        return;
    memmove(stack->frames + 1, stack->frames, stack->count++ * sizeof *stack->frames);
    stack->frames[0] =
        (struct heap_frame){.function = heap_functions_add(ruby->functions, &collector)};
}
