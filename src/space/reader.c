#include "space/reader.h"

#include "space/internal.h"

void reader_load(struct reader *reader, uint64_t address, uint32_t size, uint64_t key,
                 uint64_t time_ns)
{
    vec_push(&reader->source.events,
             (struct code_event){.time_ns = time_ns, .address = address, .size = size, .key = key});
}

uint64_t reader_load_made_up(struct reader *reader, uint32_t size, uint64_t key, uint64_t time_ns)
{
    uint64_t address = reader->next_made_up_address;
    reader->next_made_up_address += (size | UINT64_C(15)) + 1;
    reader_load(reader, address, size, key, time_ns);
    return address;
}

uint64_t reader_look_up_nothing(struct code_source *source, uint64_t address, uint64_t time_ns)
{
    (void)source, (void)time_ns;
    return address;
}

void process_add_reader(struct process *process, struct reader *reader)
{
    struct reader **link = &process->readers;
    while (*link && *link != reader)
        link = &(*link)->next;
    if (*link)
        return;
    *link = reader;
    reader->next = NULL;
    reader->stored_note = NULL;
}

struct reader *process_readers(const struct process *process)
{
    return process->readers;
}

struct offer {
    const struct process *process;
    uint64_t address, generation, from_ns, until_ns;
};

// NO_ID if it was just offered, as most callers were.
static uint32_t code_to_offer(struct space *space, const struct process *process, uint64_t address,
                              uint64_t time_ns)
{
    enum { KEPT_OFFERS = 2048 };
    if (!space->offers)
        space->offers = xcalloc(KEPT_OFFERS, sizeof *space->offers);
    struct offer *last = &space->offers[hash_word(address) % KEPT_OFFERS];
    if (last->address == address && last->process == process &&
        last->generation == space->generation && time_ns >= last->from_ns &&
        time_ns < last->until_ns)
        return NO_ID;
    struct owner owner = space_owner(space, process, address, time_ns);
    *last = (struct offer){process, address, space->generation, owner.from_ns, owner.until_ns};
    return owner.code;
}

void space_offer_code(struct space *space, const struct process *process, struct reader *reader,
                      uint64_t address, uint64_t time_ns)
{
    uint32_t id = code_to_offer(space, process, address, time_ns);
    struct code_entry *code = id == NO_ID ? NULL : code_entry(space, id);
    if (!code || code->is_inspected)
        return;
    code->is_inspected = true;
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    pthread_mutex_lock(&space->describe_lock);
    if (code->source->ops->describe(code->source, &code->load, CODE_NAME, &arena, &details))
        reader->inspect_code(reader, &code->load, details.raw_name, time_ns);
    pthread_mutex_unlock(&space->describe_lock);
}

uint64_t space_ask_readers(struct space *space, const struct process *process, uint64_t address,
                           uint64_t time_ns)
{
    for (struct reader *reader = process->readers; reader; reader = reader->next) {
        address = reader->source.ops->look_up(&reader->source, address, time_ns);
        if (reader->source.events.count)
            space_add_code(space, &reader->source);
    }
    return address;
}
