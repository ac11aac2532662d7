// The samples come from the source, since a profile keeps neither each process's own addresses nor
// branches, and perf needs no symbols from us. All code shares one ELF file, and each piece is
// mapped from there to its true address just before its first sample.
#include "output/export/perf.h"

#include "base/map.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "format/recording/file.h"
#include "format/recording/writer.h"
#include "output/export/perf_image.h"
#include "profile/chain.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IMAGE_COUNT = ARCH_COUNT * 2, SEEN_SLOTS = 1 << 14 };

struct placed_code {
    bool is_used, is_ambiguous, is_in_binary;
    uint8_t image;
    uint64_t offset; // in the image; 0 if it is in none
};

// A process's samples in a piece of code, or at a placeholder: an address that only stands for a
// name.
struct code_use {
    uint32_t pid, code;
    uint64_t address, size, first_ns;
    uint64_t placeholder_offset; // in the image
};

struct code_uses {
    VEC(struct code_use) list;
    struct id_map ids;
};

// An address that need not be looked up again within these times.
struct seen {
    const struct process *process;
    uint64_t address, from_ns, until_ns;
};

struct exporter {
    const struct source *source;
    struct space *space;
    struct redaction *redaction;
    const struct profile *selection; // or NULL for all samples
    struct recording_writer *writer;
    struct id_map kept_samples; // to their stacks
    struct placed_code *code;   // by id
    struct code_image images[IMAGE_COUNT];
    char *image_paths[IMAGE_COUNT];
    struct code_uses uses, placeholders;
    struct seen seen[SEEN_SLOTS];
};

static void place_code(struct exporter *exporter, uint32_t id, struct arena *arena)
{
    struct placed_code *placed = &exporter->code[id];
    struct code_details details;
    arena_reset(arena);
    if (!space_describe(exporter->space, id, CODE_POSITIONS | CODE_BYTES, arena, &details))
        return;
    CLEANUP(pool_free) struct string_pool strings = {0};
    redact_code(exporter->redaction, &details, &strings);
    uint32_t size = space_code(exporter->space, id).size;
    enum architecture architecture =
        details.architecture ? details.architecture : exporter->source->log.architecture;
    bool has_bytes = details.bytes && details.size >= size;
    placed->image = (uint8_t)(architecture * 2 + has_bytes);
    struct code_image *image = &exporter->images[placed->image];
    image->architecture = architecture;
    image->has_bytes = has_bytes;
    CLEANUP(buffer_free) struct buffer symbol = {0};
    // Code that a binary holds too, such as a runtime's builtins, keeps the name of its symbol.
    const char *name = placed->is_in_binary ? details.function.name : details.raw_name;
    escape_text(&symbol, name && *name ? name : UNKNOWN_NAME);
    buffer_append(&symbol, placed->is_ambiguous ? AMBIGUOUS_MARK : "");
    placed->offset = code_image_add(image, buffer_text(&symbol), size, &details);
}

// They join the code, if there is any, so that they need no file of their own.
static size_t image_of_placeholders(const struct exporter *exporter)
{
    size_t first = (size_t)exporter->source->log.architecture * 2;
    return first + (exporter->images[first + 1].symbols.count != 0);
}

static void place_placeholders(struct exporter *exporter)
{
    struct code_image *image = &exporter->images[image_of_placeholders(exporter)];
    image->architecture = exporter->source->log.architecture;
    CLEANUP(id_map_free) struct id_map numbers = {0};
    AUTO_VEC u64_vec offsets = {0};
    const struct code_details one_byte = {.bytes = (const uint8_t[]){0}, .size = 1};
    vec_each (use, &exporter->placeholders.list) {
        uint32_t number = id_map_number(&numbers, use->address);
        if (number >= offsets.count)
            vec_push(&offsets, code_image_add(image, placeholder_name(use->address), 1, &one_byte));
        use->placeholder_offset = offsets.items[number];
    }
}

static void place_all_code(struct exporter *exporter)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (uint32_t id = 0; id < space_code_count(exporter->space); id++)
        if (exporter->code[id].is_used)
            place_code(exporter, id, &arena);
    place_placeholders(exporter);
}

static bool write_image(struct code_image *image, const char *path, struct error *err)
{
    static const struct file_kind kind = {
        .name = "an ELF file", .starts = {"\177ELF*"}, .is_private = true};
    CLEANUP(output_file_discard) struct output_file file = {0};
    return output_file_open(&file, path, &kind, err) &&
           code_image_write(image, fileno(file.stream), path, err) &&
           output_file_commit(&file, err);
}

// An earlier export, which is kept, still needs its own.
static char *unused_image_path(const struct code_image *image, const char *folder)
{
    AUTO_FREE char *stem =
        xasprintf("%s/jitted-%s%s", folder, architecture_name(image->architecture),
                  image->has_bytes ? "" : "-names");
    char *path = xasprintf("%s.so", stem);
    for (unsigned number = 2; access(path, F_OK) == 0; number++) {
        free(path);
        path = xasprintf("%s-%u.so", stem, number);
    }
    return path;
}

static bool write_images(struct exporter *exporter, const char *path, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s.jit", path);
    for (size_t i = 0; i < IMAGE_COUNT; i++) {
        struct code_image *image = &exporter->images[i];
        if (!image->symbols.count)
            continue;
        if (mkdir(folder, 0700) != 0 && errno != EEXIST)
            return fail_os(err, "%s: cannot make the folder", folder);
        AUTO_FREE char *absolute = realpath(folder, NULL);
        if (!absolute)
            return fail_os(err, "%s", folder);
        exporter->image_paths[i] = unused_image_path(image, absolute);
        if (!write_image(image, exporter->image_paths[i], err))
            return false;
    }
    return true;
}

static void add_use(struct code_uses *uses, uint64_t key, struct code_use use)
{
    uint32_t index = id_map_number(&uses->ids, key);
    if (index == uses->list.count)
        vec_push(&uses->list, use);
    uses->list.items[index].first_ns = MIN(uses->list.items[index].first_ns, use.first_ns);
}

static void note_use(struct exporter *exporter, const struct sample_event *sample,
                     const struct seen *at, uint32_t id)
{
    struct jit_code code = space_code(exporter->space, id);
    struct code_use use = {sample->pid, id, code.address, code.size, sample->time_ns};
    // The lines of a perf map may overlap at one time, so only the sampled bytes are mapped.
    if (code.source->timing != TIMING_EXACT) {
        use.address = at->address;
        use.size = MIN(2, code.address + code.size - at->address); // and a return address
    }
    uint64_t key = hash_pair(key_of_pair(process_number(at->process), id), use.address);
    add_use(&exporter->uses, key, use);
}

static void note_address(struct exporter *exporter, const struct process *process,
                         const struct sample_event *sample, uint64_t address)
{
    struct seen *seen = &exporter->seen[hash_word(address) % SEEN_SLOTS];
    if (seen->process == process && seen->address == address && sample->time_ns >= seen->from_ns &&
        sample->time_ns < seen->until_ns)
        return;
    struct owner owner = space_owner(exporter->space, process, address, sample->time_ns);
    *seen = (struct seen){process, address, owner.from_ns, owner.until_ns};
    bool is_in_binary = owner.mapping && owner.mapping->module;
    if (owner.code == NO_ID || (is_in_binary && owner.is_ambiguous))
        return;
    struct placed_code *placed = &exporter->code[owner.code];
    placed->is_used = true;
    placed->is_ambiguous |= owner.is_ambiguous;
    placed->is_in_binary = is_in_binary;
    seen->from_ns = sample->time_ns; // an earlier sample needs an earlier mapping
    note_use(exporter, sample, seen, owner.code);
}

static uint64_t sample_key(uint64_t time_ns, uint32_t tid, uint32_t type)
{
    return hash_pair(time_ns, key_of_pair(tid, type));
}

static void keep_only(struct exporter *exporter, const struct profile *profile)
{
    exporter->selection = profile;
    vec_each (sample, &profile->tables.samples) {
        uint32_t tid = profile->tables.threads.items[sample->thread].tid;
        *id_map_slot(&exporter->kept_samples, sample_key(sample->time_ns, tid, sample->type)) =
            sample->stack;
    }
}

// The samples are read twice, side by side: to write them, and to find the code that they need.
struct pass {
    struct exporter *exporter;
    bool writes;
    struct unwinder *unwinder;
    u64_vec chain;
};

// For `--no-native`. A stack without the program stays whole, since "[gc]" has no address.
static void keep_program_chain(struct pass *pass, uint32_t stack_id, struct sample_event *sample)
{
    const struct profile *profile = pass->exporter->selection;
    const struct stack *stack = &profile->tables.stacks.items[stack_id];
    const struct location *leaf = stack_location(profile, stack, 0);
    if (!leaf->is_program || leaf->tier == TIER_NATIVE || leaf->named_frame)
        return;
    pass->chain.count = 0;
    if (stack->is_blocked)
        vec_push(&pass->chain, CHAIN_BLOCKED);
    vec_push(&pass->chain, CHAIN_USER);
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack_location(profile, stack, i)->kind != LOCATION_TRUNCATED)
            vec_push(&pass->chain, stack_location(profile, stack, i)->address + (i > 0));
    for (unsigned i = 0; i < stack->end; i++)
        vec_push(&pass->chain, CHAIN_WALK_END);
    sample->ip = leaf->address;
    sample->mode = MODE_USER;
    sample->chain = words_over(pass->chain.items, pass->chain.count);
}

static void take_sample(void *context, const struct sample_event *event)
{
    struct pass *pass = context;
    struct exporter *exporter = pass->exporter;
    const struct profile *selection = exporter->selection;
    uint32_t stack = selection ? id_map_get(&exporter->kept_samples,
                                            sample_key(event->time_ns, event->tid, event->type))
                               : 0;
    if (stack == NO_ID)
        return;
    struct sample_event sample = *event;
    const struct process *process = space_process(exporter->space, sample.pid, sample.time_ns);
    sample.chain = unwinder_walk(pass->unwinder, process, event);
    if (selection && selection->with_native)
        keep_program_chain(pass, stack, &sample);
    if (pass->writes) {
        recording_write_sample(exporter->writer, &sample);
        return;
    }
    if (placeholder_name(sample.ip))
        add_use(
            &exporter->placeholders, hash_pair((uintptr_t)process, sample.ip),
            (struct code_use){
                .pid = sample.pid, .address = sample.ip, .size = 1, .first_ns = sample.time_ns});
    for (struct chain_walk walk = chain_begin(&sample, sample.chain); chain_next(&walk);)
        if (walk.mode == MODE_USER && process_may_have_code_at(process, walk.address))
            note_address(exporter, process, &sample, walk.address);
}

static void run_pass(void *job)
{
    struct pass *pass = job;
    struct exporter *exporter = pass->exporter;
    const struct source *source = exporter->source;
    pass->unwinder = unwinder_create(exporter->space, source->log.architecture);
    source->format->read_samples(source, 0, source->chunk_count,
                                 (struct sample_sink){take_sample, pass});
    unwinder_destroy(pass->unwinder);
    vec_free(&pass->chain);
    if (pass->writes)
        recording_write_losses(exporter->writer, MAX(source->end_ns, 1), source->log.lost_samples,
                               source->log.throttles);
    else
        place_all_code(exporter);
}

// Anonymous memory is left out: for perf, mapping it again would end the code in it.
static void write_changes(struct exporter *exporter)
{
    vec_each (original, &exporter->source->log.changes) {
        struct space_event change = *original;
        if (change.change == SPACE_MAPPING) {
            if (change.pid != KERNEL_PID && path_is_memory(change.mapping.path))
                continue;
            change.mapping.build_id = space_build_id(exporter->space, original);
        }
        recording_write_change(exporter->writer, &change);
    }
}

// perf sorts records by time, so this may follow the samples in the file.
static void write_mapping(struct exporter *exporter, struct code_use use, size_t image,
                          uint64_t offset)
{
    struct space_event change = {.change = SPACE_MAPPING,
                                 .pid = use.pid,
                                 .tid = use.pid,
                                 .time_ns = subtract_saturating(use.first_ns, 1),
                                 .mapping = {.start = use.address,
                                             .size = use.size,
                                             .file_offset = offset,
                                             .path = exporter->image_paths[image],
                                             .is_executable = true}};
    recording_write_change(exporter->writer, &change);
}

static void write_code_mappings(struct exporter *exporter)
{
    vec_each (use, &exporter->uses.list) {
        const struct placed_code *placed = &exporter->code[use->code];
        uint64_t inside = use->address - space_code(exporter->space, use->code).address;
        if (placed->offset)
            write_mapping(exporter, *use, placed->image, placed->offset + inside);
    }
    vec_each (use, &exporter->placeholders.list)
        write_mapping(exporter, *use, image_of_placeholders(exporter), use->placeholder_offset);
}

static void exporter_destroy(struct exporter *exporter)
{
    for (size_t i = 0; i < IMAGE_COUNT; i++) {
        code_image_free(&exporter->images[i]);
        free(exporter->image_paths[i]);
    }
    recording_writer_destroy(exporter->writer);
    id_map_free(&exporter->kept_samples);
    id_map_free(&exporter->uses.ids);
    vec_free(&exporter->uses.list);
    id_map_free(&exporter->placeholders.ids);
    vec_free(&exporter->placeholders.list);
    free(exporter->code);
    free(exporter);
}

bool write_perf(const char *path, const struct replay *replay, const struct profile *selection,
                struct redaction *redaction, struct error *err)
{
    const struct source *source = replay->source;
    if (source->log.named_frames.count)
        return fail(err, ERR_UNSUPPORTED,
                    "%s: its frames came with names, not with the addresses and mappings that -f "
                    "perf needs",
                    source->name);
    if (!source->log.has_times)
        return fail(err, ERR_UNSUPPORTED, "%s: its samples have no times, which -f perf needs",
                    source->name);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(err, ERR_USAGE, "%s: -f perf can write only a regular file", path);
    CLEANUP(recording_file_close) struct recording_file file = {.fd = -1};
    if (!recording_file_create(&file, path, err))
        return false;
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    redact_command(redaction, &replay->source->log);
    exporter->redaction = redaction;
    exporter->source = source;
    exporter->space = replay->space;
    exporter->code = xcalloc(space_code_count(replay->space), sizeof *exporter->code);
    exporter->writer = recording_writer_create(file.fd, path, &source->log);
    if (selection)
        keep_only(exporter, selection);
    write_changes(exporter);
    struct pass passes[] = {{exporter, .writes = true}, {exporter}};
    parallel_run(passes, COUNT_OF(passes), sizeof *passes, run_pass);
    bool ok = write_images(exporter, path, err);
    if (ok)
        write_code_mappings(exporter);
    ok = ok && recording_finish(exporter->writer, err) && recording_file_take_name(&file, err);
    exporter_destroy(exporter);
    return ok;
}
