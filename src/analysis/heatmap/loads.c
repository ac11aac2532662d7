#include "analysis/heatmap/loads.h"

#include "base/map.h"

#include <inttypes.h>

struct load_finder {
    const struct module_layout *layout;
    binary_load_vec *loads;
    struct id_map newest_of_process;
};

struct module *module_mapped_by(const struct profile *profile, const struct space_event *change)
{
    if (change->change != SPACE_MAPPING || !change->mapping.is_executable)
        return NULL;
    const struct space *space = profile->replay.space;
    const struct process *process = space_process(space, change->pid, change->time_ns);
    const struct mapping *mapping =
        space_owner(space, process, change->mapping.start, change->time_ns).mapping;
    return mapping && mapping->path == change->mapping.path ? mapping->module : NULL;
}

static bool maps_part_of(const struct mapping_event *mapping, const struct module_segment *segment)
{
    return segment->is_executable &&
           mapping->file_offset < add_saturating(segment->file_offset, segment->size) &&
           segment->file_offset < add_saturating(mapping->file_offset, mapping->size);
}

static uint64_t base_of(const struct mapping_event *mapping, const struct module_segment *segment)
{
    return mapping->start - mapping->file_offset - (segment->svma - segment->file_offset);
}

static uint64_t segment_bit(size_t index)
{
    return UINT64_C(1) << MIN(index, 63);
}

// Neighbours may share a page of the file, so a segment that starts in the mapping comes before
// one that only reaches into it.
static uint32_t segment_of(const struct module_layout *layout, const struct mapping_event *mapping)
{
    uint32_t found = NO_ID;
    for (uint32_t i = 0; i < layout->segment_count; i++) {
        if (!maps_part_of(mapping, &layout->segments[i]))
            continue;
        if (layout->segments[i].file_offset >= mapping->file_offset)
            return i;
        found = i;
    }
    return found;
}

static void extend(struct binary_load *load, const struct mapping_event *mapping, size_t segment)
{
    load->segments |= segment_bit(segment);
    load->segment_count = (uint32_t)__builtin_popcountll(load->segments);
    load->size = MAX(load->size, mapping->start + mapping->size - load->base);
}

static bool join_load(struct load_finder *finder, uint32_t newest,
                      const struct mapping_event *mapping)
{
    enum { MAX_LOADS_TRIED = 64 };
    const struct module_layout *layout = finder->layout;
    uint32_t id = newest;
    for (int tried = 0; id != NO_ID && tried < MAX_LOADS_TRIED; tried++) {
        for (size_t i = 0; i < layout->segment_count; i++) {
            if (maps_part_of(mapping, &layout->segments[i]) &&
                base_of(mapping, &layout->segments[i]) == finder->loads->items[id].base) {
                extend(&finder->loads->items[id], mapping, i);
                return true;
            }
        }
        id = finder->loads->items[id].earlier;
    }
    return false;
}

// A process may load a binary twice, but then maps a segment again or keeps the two apart.
static bool contradicts(const struct load_finder *finder, uint32_t id, uint32_t segment,
                        uint64_t base)
{
    const struct module_segment *last =
        &finder->layout->segments[finder->layout->segment_count - 1];
    uint64_t known = finder->loads->items[id].base;
    return !(finder->loads->items[id].segments & segment_bit(segment)) &&
           MIN(base - known, known - base) < add_saturating(last->svma, last->size);
}

static bool add_mapping(struct load_finder *finder, const struct profile *profile,
                        const struct space_event *change, struct error *err)
{
    const struct mapping_event *mapping = &change->mapping;
    const struct process *process =
        space_process(profile->replay.space, change->pid, change->time_ns);
    uint32_t *newest = id_map_slot(&finder->newest_of_process, process_number(process));
    uint32_t segment = segment_of(finder->layout, mapping);
    if (segment == NO_ID || join_load(finder, *newest, mapping))
        return true;
    uint64_t base = base_of(mapping, &finder->layout->segments[segment]);
    if (*newest != NO_ID && contradicts(finder, *newest, segment, base))
        return fail(err, ERR_MALFORMED,
                    "%s: the text segments of %s disagree on its base in process %" PRIu32
                    ": 0x%" PRIx64 ", but 0x%" PRIx64 " for the mapping at 0x%" PRIx64
                    "; the file is not the one that ran (--symfs finds another)",
                    profile->replay.source->name, mapping->path, change->pid,
                    finder->loads->items[*newest].base, base, mapping->start);
    vec_push(finder->loads,
             (struct binary_load){.pid = change->pid, .base = base, .earlier = *newest});
    *newest = (uint32_t)finder->loads->count - 1;
    extend(&vec_last(finder->loads), mapping, segment);
    return true;
}

bool binary_loads(const struct profile *profile, struct module *module, binary_load_vec *ret,
                  struct error *err)
{
    struct load_finder finder = {.layout = module_layout(module), .loads = ret};
    bool ok = true;
    vec_each (change, &profile->log->changes)
        if (ok && finder.layout && module_mapped_by(profile, change) == module)
            ok = add_mapping(&finder, profile, change, err);
    id_map_free(&finder.newest_of_process);
    return ok;
}
