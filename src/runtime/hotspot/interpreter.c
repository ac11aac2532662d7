// The interpreter is a row of codelets: one for each bytecode, and one for entering each kind of
// method. Only in the entries is the frame pointer not yet that of the method.
#include "runtime/hotspot/jvm.h"

#include "base/search.h"
#include "runtime/hotspot/emulate/machine.h"

enum { MAX_CODELETS = 1024 };

void interpreter_open(struct hotspot *jvm, struct blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t queue = remote_u64(memory, layout->interpreter);
    uint64_t at = remote_u64(memory, queue + layout->queue.buffer);
    uint64_t end = at + remote_u32(memory, queue + layout->queue.end);
    jvm->interpreter = blob;
    jvm->method_entries.count = 0;
    for (size_t i = 0; i < MAX_CODELETS && at >= blob->start && at < end; i++) {
        uint32_t size = remote_u32(memory, at + layout->queue.codelet_size);
        if (!size || size > subtract_saturating(blob->end, at))
            return;
        char name[128];
        remote_memory_read_text(memory, remote_u64(memory, at + layout->queue.codelet_name), name,
                                sizeof name);
        if (strstr(name, "method entry point")) {
            size_t offset = jvm->cpu->find_frame_set(blob->bytes + (at - blob->start), size);
            vec_push(&jvm->method_entries, (struct method_entry){at, at + size, at + offset});
        }
        at += size;
    }
}

const struct method_entry *interpreter_entry_at(const struct hotspot *jvm, uint64_t address)
{
    const struct method_entry *entries = jvm->method_entries.items;
    size_t index = count_before(i, jvm->method_entries.count, entries[i].end <= address);
    return index < jvm->method_entries.count && entries[index].start <= address ? &entries[index]
                                                                                : NULL;
}
