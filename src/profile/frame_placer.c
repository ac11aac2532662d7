#include "profile/frame_placer.h"

#include "base/map.h"
#include "base/text.h"

// Bounds the work where a process maps files without end.
enum { MAX_CANDIDATES = 512 };

#define ANY_PID KERNEL_PID

// One of a list of mappings, newest first.
struct listed_mapping {
    const struct mapping *mapping;
    uint32_t earlier;
};

struct frame_placer {
    const struct space *space;
    const struct event_log *log;
    VEC(struct listed_mapping) mappings;
    struct id_map newest;         // by path or none, and pid or none
    struct id_map unmapped;       // by path: index into `guesses`
    VEC(struct module *) guesses; // the files on this disk, for libraries without mappings
};

static uint64_t list_key(const char *path, uint32_t pid)
{
    return hash_pair(path ? hash_bytes(path, strlen(path), 0) : 0, pid);
}

static void list_mapping(struct frame_placer *placer, uint64_t key, const struct mapping *mapping)
{
    uint32_t *newest = id_map_slot(&placer->newest, key);
    vec_push(&placer->mappings, (struct listed_mapping){mapping, *newest});
    *newest = (uint32_t)placer->mappings.count - 1;
}

static void list_mappings(struct frame_placer *placer)
{
    vec_each (change, &placer->log->changes) {
        if (change->change != SPACE_MAPPING || change->pid == KERNEL_PID)
            continue;
        const struct process *process = space_process(placer->space, change->pid, change->time_ns);
        const struct mapping *mapping =
            space_owner(placer->space, process, change->mapping.start, change->time_ns).mapping;
        if (!mapping || !mapping->module)
            continue;
        const char *path = module_identity(mapping->module)->path;
        list_mapping(placer, list_key(path, change->pid), mapping);
        list_mapping(placer, list_key(path, ANY_PID), mapping);
        list_mapping(placer, list_key(NULL, change->pid), mapping);
    }
}

static void guess_files(struct frame_placer *placer, struct module_set *modules)
{
    vec_each (frame, &placer->log->named_frames) {
        if (frame->kind != FRAME_NATIVE || !frame->library || *frame->library != '/')
            continue;
        uint32_t *guess = id_map_slot(&placer->unmapped, (uintptr_t)frame->library);
        if (*guess != NO_ID)
            continue;
        *guess = (uint32_t)placer->guesses.count;
        bool is_mapped = id_map_get(&placer->newest, list_key(frame->library, ANY_PID)) != NO_ID;
        struct module_identity identity = {.kind = MODULE_FILE, .path = frame->library};
        vec_push(&placer->guesses, is_mapped ? NULL : module_set_get(modules, &identity));
    }
}

struct frame_placer *frame_placer_create(const struct replay *replay)
{
    if (!replay->source->log.named_frames.count)
        return NULL;
    struct frame_placer *placer = xmalloc(sizeof *placer);
    *placer = (struct frame_placer){.space = replay->space, .log = &replay->source->log};
    list_mappings(placer);
    guess_files(placer, replay->modules);
    return placer;
}

void frame_placer_destroy(struct frame_placer *placer)
{
    if (!placer)
        return;
    vec_free(&placer->mappings);
    id_map_free(&placer->newest);
    id_map_free(&placer->unmapped);
    vec_free(&placer->guesses);
    free(placer);
}

static uint64_t address_in(const struct mapping *mapping, uint64_t offset)
{
    return mapping->start + (offset - mapping->file_offset);
}

// The listed mapping that holds the frame's offset, and that lives in `process` unless that is
// NULL. None if there are several binaries to choose from.
static const struct mapping *only_holder(const struct frame_placer *placer, uint32_t pid,
                                         const struct named_frame *frame,
                                         const struct process *process, uint64_t time_ns)
{
    const struct mapping *found = NULL;
    uint32_t id = id_map_get(&placer->newest, list_key(frame->library, pid));
    for (int tried = 0; id != NO_ID && tried < MAX_CANDIDATES; tried++) {
        const struct mapping *mapping = placer->mappings.items[id].mapping;
        id = placer->mappings.items[id].earlier;
        if (frame->address - mapping->file_offset >= mapping->size ||
            (process &&
             space_owner(placer->space, process, address_in(mapping, frame->address), time_ns)
                     .mapping != mapping))
            continue;
        if (found && found->module != mapping->module)
            return NULL;
        found = mapping;
    }
    return frame->library || id == NO_ID ? found : NULL;
}

static const struct mapping *own_mapping(const struct frame_placer *placer,
                                         const struct named_frame *frame,
                                         const struct process *process, uint64_t time_ns)
{
    // Placed only where the offset happens to be unique, one function would lie in two libraries.
    if (frame->symbol && !frame->library)
        return NULL;
    const struct mapping *mapping =
        only_holder(placer, process_pid(process), frame, process, time_ns);
    // A forked process has its parent's.
    return mapping || !frame->library ? mapping
                                      : only_holder(placer, ANY_PID, frame, process, time_ns);
}

uint64_t placed_address(const struct frame_placer *placer, const struct named_frame *frame,
                        const struct process *process, uint64_t time_ns)
{
    if (!frame->is_file_offset)
        return frame->address;
    const struct mapping *mapping = own_mapping(placer, frame, process, time_ns);
    return mapping ? address_in(mapping, frame->address) : 0;
}

// For a thread whose process is not known, or text without mappings.
static void place_by_library(const struct frame_placer *placer, const struct named_frame *frame,
                             struct location *ret)
{
    const struct mapping *mapping =
        frame->is_file_offset ? only_holder(placer, ANY_PID, frame, NULL, 0) : NULL;
    uint32_t index = id_map_get(&placer->unmapped, (uintptr_t)frame->library);
    struct module *guess = index == NO_ID ? NULL : placer->guesses.items[index];
    // An address says where in a file only if the file is not position-independent.
    if (mapping) {
        ret->module = mapping->module;
    } else if (guess &&
               (frame->is_file_offset || module_code_offset(guess, ret->address, &ret->offset))) {
        ret->module = guess;
        ret->is_guessed = true;
    }
}

static bool fits(const struct named_frame *frame, const struct mapping *mapping)
{
    return mapping && mapping->module && frame->kind != FRAME_JIT &&
           (frame->kind != FRAME_NATIVE || !frame->library ||
            text_equal(path_basename(frame->library),
                       path_basename(module_identity(mapping->module)->path)));
}

static enum location_kind kind_of(const struct named_frame *frame, const struct location *location,
                                  const struct owner *owner)
{
    if (location->module)
        return LOCATION_BINARY;
    if (frame->kind == FRAME_JIT ||
        (frame->kind == FRAME_UNTOLD && (owner->mapping || owner->code != NO_ID)))
        return LOCATION_MEMORY;
    bool is_bare_address = frame->address && !frame->symbol && frame->kind == FRAME_UNTOLD;
    return is_bare_address ? LOCATION_UNMAPPED : LOCATION_NAMED;
}

struct owner place_named_frame(const struct frame_placer *placer, uint32_t index, uint64_t time_ns,
                               struct location *ret)
{
    const struct named_frame *frame = &placer->log->named_frames.items[index];
    uint64_t address = placed_address(placer, frame, ret->process, time_ns);
    bool steps_back = ret->is_return && frame->address;
    ret->named_frame = index + 1;
    ret->address = ret->offset = (address ? address : frame->address) - steps_back;
    struct owner owner = {.code = NO_ID, .until_ns = UINT64_MAX};
    if (address)
        owner = space_owner(placer->space, ret->process, ret->address, time_ns);
    if (fits(frame, owner.mapping)) {
        ret->module = owner.mapping->module;
        ret->offset = mapping_offset(owner.mapping, ret->address);
    } else if (frame->kind == FRAME_NATIVE && frame->library) {
        place_by_library(placer, frame, ret);
    }
    ret->kind = kind_of(frame, ret, &owner);
    if (!frame->symbol && ret->kind != LOCATION_NAMED) {
        ret->code = owner.code;
        ret->is_ambiguous = owner.is_ambiguous;
    }
    return owner;
}
