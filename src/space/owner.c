// The rules that decide whose an address was.
#include "space/internal.h"

// Bounds the work where processes fork one another without end.
enum { MAX_ANCESTORS = 1024 };

struct question {
    const struct space *space;
    uint64_t address, time_ns;
    struct validity *validity;
    bool is_in_binary;
};

typedef struct timeline_hit asking_function(const struct process *process,
                                            struct question question);

// A forked process has what its parent had at the fork, unless it has something of its own.
static struct timeline_hit ask_lineage(const struct process *process, struct question question,
                                       asking_function *ask)
{
    struct validity ignored = {0};
    struct timeline_hit hit = ask(process, question);
    for (unsigned step = 0; !hit.span && process->parent && step < MAX_ANCESTORS; step++) {
        question.time_ns = process->from_ns;
        question.validity = &ignored;
        process = process->parent;
        hit = ask(process, question);
    }
    return hit;
}

static struct timeline_hit ask_binaries(const struct process *process, struct question question)
{
    return timeline_at(&process->binaries, question.address, question.time_ns, question.validity);
}

static struct timeline_hit ask_memory(const struct process *process, struct question question)
{
    return timeline_at(&process->memory, question.address, question.time_ns, question.validity);
}

static struct timeline_hit ask_living_code(const struct process *process, struct question question)
{
    uint64_t time_ns = question.time_ns;
    struct timeline_hit logged =
        timeline_at(&process->logged, question.address, time_ns, question.validity);
    if (!process->listed.spans.count)
        return logged;
    validity_cut(question.validity, time_ns, process->logged_until_ns);
    if (logged.span && time_ns < process->logged_until_ns)
        return logged;
    struct timeline_hit listed =
        timeline_at(&process->listed, question.address, time_ns, question.validity);
    if (!logged.span || !listed.span)
        return logged.span ? logged : listed;

    // Past the end of a dump that was never flushed, the map knows of code that replaced its own.
    uint32_t uncertain_ms = code_entry(question.space, listed.span->value)->uncertain_ms;
    uint64_t listed_ns = uncertain_ms == UNCERTAIN_FOR_EVER
                             ? FOR_EVER
                             : add_saturating(listed.span->from_ns, uncertain_ms * NS_PER_MS);
    if (!logged.span->label || logged.span->label == listed.span->label ||
        listed_ns <= process->logged_until_ns)
        return logged;
    validity_cut(question.validity, time_ns, listed_ns);
    if (time_ns < listed_ns && !listed.rival)
        listed.rival = logged.span;
    return listed;
}

static struct timeline_hit next_in(const struct timeline *timeline, struct question question,
                                   uint64_t patience_ns)
{
    struct validity ignored = {0};
    uint64_t next_ns =
        timeline_next(timeline, question.address, question.time_ns, patience_ns, question.validity);
    return next_ns == FOR_EVER ? (struct timeline_hit){0}
                               : timeline_at(timeline, question.address, next_ns, &ignored);
}

// Runtimes log code just after it first runs, and may write a map only when they exit.
static struct timeline_hit ask_later_code(const struct process *process, struct question question)
{
    struct timeline_hit hit = next_in(&process->logged, question, LATE_CODE_NS);
    return hit.span || question.is_in_binary ? hit : next_in(&process->listed, question, FOR_EVER);
}

static const struct mapping *newer_mapping(const struct space *space, const struct process *process,
                                           const struct span *binary, const struct span *memory)
{
    if (!memory || (binary && binary->value > memory->value))
        return binary ? space->mappings.items[binary->value] : NULL;
    const struct mapping *over = space->mappings.items[memory->value];
    const struct mapping *under = binary ? space->mappings.items[binary->value] : NULL;
    // A program may copy its own text to huge pages. A library may instead have been unloaded, of
    // which the kernel says nothing, so only the program keeps its names.
    return under && under->module == process->program ? under : over;
}

struct owner space_owner(const struct space *space, const struct process *process, uint64_t address,
                         uint64_t time_ns)
{
    struct validity validity = {0, FOR_EVER};
    struct question question = {space, address, time_ns, &validity};
    const struct span *binary = ask_lineage(process, question, ask_binaries).span;
    const struct span *memory = ask_lineage(process, question, ask_memory).span;
    struct owner owner = {
        .mapping = newer_mapping(space, process, binary, memory), .code = NO_ID, .rival = NO_ID};

    question.is_in_binary = owner.mapping && owner.mapping->module;
    struct timeline_hit code = ask_lineage(process, question, ask_living_code);
    // A binary mapped over code has ended it. Without times, a map cannot say which came first.
    if (code.span && binary && code.span->from_ns &&
        code.span->from_ns < space->mappings.items[binary->value]->time_ns)
        code.span = NULL;
    if (!code.span)
        code = ask_lineage(process, question, ask_later_code);
    if (code.span) {
        owner.code = code.span->value;
        owner.rival = code.rival ? code.rival->value : NO_ID;
        owner.is_ambiguous = code.rival != NULL;
    }
    owner.from_ns = validity.from_ns;
    owner.until_ns = validity.until_ns;
    return owner;
}

bool process_may_have_code_at(const struct process *process, uint64_t address)
{
    for (unsigned step = 0; process && step <= MAX_ANCESTORS; step++, process = process->parent)
        if (timeline_may_hold(&process->logged, address) ||
            timeline_may_hold(&process->listed, address))
            return true;
    return false;
}
