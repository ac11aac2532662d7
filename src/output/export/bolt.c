#include "analysis/heatmap/loads.h"
#include "analysis/heatmap/targets.h"
#include "base/sort.h"
#include "base/text.h"
#include "output/export/bolt_names.h"
#include "output/export/export.h"
#include "output/export/formats.h"

#include <inttypes.h>

// Any address outside the binary's functions.
#define ELSEWHERE UINT64_MAX

// A branch, or a sampled address with `to` 0.
struct tally {
    uint64_t from, to;
    uint64_t count, mispredicted;
};

struct bolt_writer {
    const struct profile *profile;
    struct module *module;
    const uint64_t *count_of_stack;
    struct bolt_names names;
    VEC(struct tally) tallies;
    struct hash_index index;
};

static uint64_t address_of(const struct bolt_writer *writer, const struct location *location)
{
    uint64_t offset;
    return location->module == writer->module &&
                   bolt_name_at(&writer->names, location->svma, &offset)
               ? location->svma
               : ELSEWHERE;
}

static struct tally *tally_of(struct bolt_writer *writer, uint64_t from, uint64_t to)
{
    uint64_t hash = hash_pair(from, to);
    index_each (id, &writer->index, hash)
        if (writer->tallies.items[id].from == from && writer->tallies.items[id].to == to)
            return &writer->tallies.items[id];
    index_add(&writer->index, hash, (uint32_t)writer->tallies.count);
    vec_push(&writer->tallies, (struct tally){from, to});
    return &vec_last(&writer->tallies);
}

static void count_samples(struct bolt_writer *writer)
{
    const struct sample_tables *tables = &writer->profile->tables;
    for (size_t id = 0; id < tables->stacks.count; id++) {
        if (!writer->count_of_stack[id])
            continue;
        uint64_t address =
            address_of(writer, stack_location(writer->profile, &tables->stacks.items[id], 0));
        if (address != ELSEWHERE)
            tally_of(writer, address, 0)->count += writer->count_of_stack[id];
    }
}

static void count_branches(struct bolt_writer *writer)
{
    const struct sample_tables *tables = &writer->profile->tables;
    for (size_t id = 0; id < tables->stacks.count; id++) {
        const struct stack *stack = &tables->stacks.items[id];
        uint64_t count = writer->count_of_stack[id];
        for (uint32_t i = 0; count && i < stack->branch_count; i++) {
            struct taken_branch branch = stack_branch(writer->profile, stack, i);
            uint64_t from = address_of(writer, &tables->locations.items[branch.from]);
            uint64_t to = address_of(writer, &tables->locations.items[branch.to]);
            if (from == ELSEWHERE && to == ELSEWHERE)
                continue;
            struct tally *tally = tally_of(writer, from, to);
            tally->count += count;
            tally->mispredicted += branch.is_mispredicted ? count : 0;
        }
    }
}

// A backslash escapes a space or itself. Nothing can escape a line's end, or make it safe to show
// a control character.
static void write_word(FILE *out, const char *word)
{
    for (size_t length; *word; word += MAX(length, 1)) {
        uint32_t point;
        length = utf8_decode(word, &point);
        if (*word == ' ' || *word == '\\')
            fputc('\\', out);
        if (length && !is_control_character(point))
            fwrite(word, 1, length, out);
        else
            fputc('?', out);
    }
}

// place = is_symbol name hex_offset
static void write_place(FILE *out, const struct bolt_writer *writer, uint64_t address)
{
    uint64_t offset;
    const char *name = bolt_name_at(&writer->names, address, &offset);
    fputs(name ? "1 " : "0 ", out);
    write_word(out, name ? name : UNKNOWN_NAME);
    fprintf(out, " %" PRIx64 " ", name ? offset : 0);
}

static void write_samples(FILE *out, const struct bolt_writer *writer)
{
    const struct profile *profile = writer->profile;
    fputs("no_lbr", out);
    if (profile->shown_type != NO_ID) {
        fputc(' ', out);
        write_word(out, profile->log->types.items[profile->shown_type].name);
        fputc(':', out);
    }
    fputc('\n', out);
    vec_each (tally, &writer->tallies) {
        write_place(out, writer, tally->from);
        fprintf(out, "%" PRIu64 "\n", tally->count);
    }
}

static void write_branches(FILE *out, const struct bolt_writer *writer)
{
    vec_each (tally, &writer->tallies) {
        write_place(out, writer, tally->from);
        write_place(out, writer, tally->to);
        fprintf(out, "%" PRIu64 " %" PRIu64 "\n", tally->mispredicted, tally->count);
    }
}

static bool write_profile(FILE *out, struct bolt_writer *writer, const char *path,
                          struct error *err)
{
    const char *input = writer->profile->replay.source->name;
    if (!bolt_names_init(&writer->names, writer->module))
        return fail(err, ERR_ABSENT,
                    "%s: BOLT needs the very binary that ran, with its symbols, but %s is missing, "
                    "changed or stripped; --symfs finds one that has moved",
                    input, path);
    count_branches(writer);
    bool has_branches = writer->tallies.count > 0;
    if (!has_branches)
        count_samples(writer);
    if (!writer->tallies.count)
        return fail(err, ERR_ABSENT, "%s: has no samples in the functions of %s", input, path);
    vec_sort_by(&writer->tallies, to);
    vec_sort_by(&writer->tallies, from);
    (has_branches ? write_branches : write_samples)(out, writer);
    return true;
}

// BOLT can do nothing with JIT code or the kernel, however hot. NULL if nothing else has samples.
static const char *hottest_binary(const struct profile *profile)
{
    AUTO_VEC heat_target_vec targets = {0};
    heat_targets(profile, &targets);
    const struct heat_target *hottest = vec_find(
        target, &targets, target->module && module_identity(target->module)->kind == MODULE_FILE);
    return hottest ? hottest->library : NULL;
}

bool write_bolt(FILE *out, const struct profile *profile, const char *library, struct error *err)
{
    struct heat_target target;
    if (!heat_target_find(profile, library ? library : hottest_binary(profile), &target, err))
        return false;
    if (!target.module)
        return fail(err, ERR_UNSUPPORTED, "%s: %s is no binary whose addresses are known; %s",
                    profile->replay.source->name, target.library,
                    target.process ? "choose one with --library"
                                   : "print the text with --show-mmap-events");
    AUTO_VEC binary_load_vec loads = {0};
    AUTO_FREE uint64_t *counts = numbers_by_stack(profile);
    struct bolt_writer writer = {
        .profile = profile, .module = target.module, .count_of_stack = counts};
    bool ok = binary_loads(profile, target.module, &loads, err) &&
              write_profile(out, &writer, target.library, err);
    bolt_names_free(&writer.names);
    vec_free(&writer.tallies);
    index_free(&writer.index);
    return ok;
}
