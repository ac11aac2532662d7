#include "live/readers.h"

#include "binary/module_elf.h"
#include "os/remote_memory.h"
#include "unwind/runtime_step.h"

#include <errno.h>
#include <inttypes.h>

bool find_bias(const struct elf_file *elf, const struct mapping *mapping, uint64_t *ret)
{
    vec_each (segment, &elf->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X) {
            *ret = mapping->start - mapping->file_offset + segment->offset - segment->svma;
            return true;
        }
    return false;
}

void warn_of_closed_memory(struct warnings *warnings, const struct runtime *runtime, uint32_t pid,
                           int error)
{
    if (error != ENOENT && error != ESRCH)
        warn_of(warnings,
                "cannot read the memory of process %" PRIu32
                " (%s): %s; run as root, or set kernel.yama.ptrace_scope to 0",
                pid, runtime->name, strerror(error));
}

void open_reader_for(struct space *space, runtime_list known, struct event_log *log,
                     const struct space_event *change, const struct mapping *mapping,
                     struct warnings *warnings)
{
    const struct process *process = space_process(space, change->pid, change->time_ns);
    const struct runtime *runtime =
        runtime_of_binary(known, module_identity(mapping->module)->path);
    if (!runtime || !runtime->open_reader)
        return;
    struct reader_options options = {.reader = {.source = {.path = runtime->name,
                                                           .pid = change->pid,
                                                           .process_time_ns = change->time_ns,
                                                           .timing = TIMING_EXACT,
                                                           .complete_until_ns = UINT64_MAX},
                                                .next_made_up_address = MADE_UP_ADDRESSES},
                                     .architecture = log->architecture,
                                     .elf = module_elf(mapping->module)};
    for (struct reader *other = process_readers(process); other; other = other->next) {
        if (other->source.path == runtime->name)
            return;
        options.reader.next_made_up_address += MADE_UP_BYTES_OF_A_READER;
    }
    if (!options.elf || !find_bias(options.elf, mapping, &options.bias))
        return;
    options.memory = remote_memory_open(change->pid);
    if (!options.memory)
        warn_of_closed_memory(warnings, runtime, change->pid, errno);
    struct reader *reader = options.memory ? runtime->open_reader(&options) : NULL;
    if (!reader) {
        remote_memory_close(options.memory);
        return;
    }
    vec_push(&log->code, &reader->source);
    space_add_code(space, &reader->source);
}

static bool lacks_frame_pointer(const struct process *process, uint64_t address, uint64_t time_ns)
{
    for (struct reader *reader = process_readers(process); reader; reader = reader->next)
        if (reader->omits_frame_pointers && reader->step->owns(reader->step, address, time_ns))
            return true;
    return false;
}

// Past code without a frame pointer, the kernel's chain skips callers or follows frames that are
// gone. So it is cut there, and only its context words stay.
static void ask_about_chain(struct space *space, const struct process *process, u64_vec *chain,
                            uint64_t time_ns)
{
    size_t count = 0;
    bool is_cut = false, is_return = false;
    vec_each (word, chain) {
        bool is_address = *word < CHAIN_FIRST_CONTEXT;
        if (!is_address) {
            chain->items[count++] = *word;
        } else if (!is_cut) {
            uint64_t address = *word - is_return; // A return address stands for the byte before it.
            chain->items[count++] = space_ask_readers(space, process, address, time_ns) + is_return;
            is_cut = lacks_frame_pointer(process, address, time_ns);
        }
        is_return = is_address;
    }
    chain->count = count;
}

static void offer_code(struct space *space, const struct process *process, struct reader *reader,
                       const struct sample_event *sample)
{
    space_offer_code(space, process, reader, sample->ip, sample->time_ns);
    bool is_return = false;
    for (uint32_t i = 0; i < sample->chain.count; i++) {
        uint64_t word = word_at(sample->chain, i);
        if (word < CHAIN_FIRST_CONTEXT)
            space_offer_code(space, process, reader, word - is_return, sample->time_ns);
        is_return = word < CHAIN_FIRST_CONTEXT;
    }
}

void ask_readers_about(struct space *space, const struct process *process,
                       struct sample_event *sample, u64_vec *scratch)
{
    uint64_t time_ns = sample->time_ns;
    if (!sample->stack) {
        if (sample->chain.bytes != (const uint8_t *)scratch->items) {
            scratch->count = 0;
            vec_append(scratch, sample->chain.bytes, sample->chain.count);
        }
        ask_about_chain(space, process, scratch, time_ns);
        sample->chain = words_over(scratch->items, scratch->count);
    }
    // The unwinder may have given the leaf another address.
    if (sample->stack && sample->mode == MODE_USER && sample->chain.count > 1)
        sample->ip = word_at(sample->chain, 1);
    sample->ip = space_ask_readers(space, process, sample->ip, time_ns);
    for (uint32_t i = 0; i < sample->branches.count; i++)
        if (i % BRANCH_WORDS < 2)
            space_ask_readers(space, process, word_at(sample->branches, i), time_ns);
    for (struct reader *reader = process_readers(process); reader; reader = reader->next)
        if (reader->inspect_code)
            offer_code(space, process, reader, sample);
}

void take_readers_notes(const struct process *process, struct event_log *log)
{
    for (struct reader *reader = process_readers(process); reader; reader = reader->next) {
        if (reader->note != reader->stored_note)
            vec_push(&log->notes, pool_text(&log->strings, reader->note));
        reader->stored_note = reader->note;
    }
}
