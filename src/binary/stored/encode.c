// docs/file-format.md describes the encoding.
#include "base/sort.h"
#include "binary/stored/symbols.h"

#include "binary/branch_scan.h"
#include "binary/module_private.h"

// A frame as it is stored. Strings and the caller are references: 0 for none, else a number from 1.
struct frame_record {
    uint32_t caller, symbol, file, line, declared_file, declared_line;
};

struct encoder {
    struct module *module;
    struct string_pool strings;
    struct id_map symbol_numbers; // by svma
    VEC(struct frame_record) frame_records;
    struct hash_index frame_index;
    struct buffer parts[PART_END];
    uint64_t last_offset;
};

static void encoder_free(struct encoder *e)
{
    pool_free(&e->strings);
    id_map_free(&e->symbol_numbers);
    vec_free(&e->frame_records);
    index_free(&e->frame_index);
    for (size_t i = 0; i < PART_END; i++)
        buffer_free(&e->parts[i]);
}

static void put_build_id(struct buffer *out, const struct build_id *id)
{
    buffer_varint(out, id->size);
    buffer_bytes(out, id->bytes, id->size);
}

static uint32_t string_reference(struct encoder *e, const char *text)
{
    return text ? pool_id(&e->strings, text, strlen(text)) + 1 : 0;
}

static uint32_t symbol_reference(struct encoder *e, const struct symbol *symbol)
{
    size_t count_before = e->symbol_numbers.entries.count;
    uint32_t number = id_map_number(&e->symbol_numbers, symbol->svma);
    if (number == count_before) {
        buffer_varint(&e->parts[PART_SYMBOLS], string_reference(e, symbol->name));
        buffer_varint(&e->parts[PART_SYMBOLS], symbol->svma);
        buffer_varint(&e->parts[PART_SYMBOLS], symbol->size);
        buffer_varint(&e->parts[PART_SYMBOLS], symbol->is_thumb ? SYMBOL_IS_THUMB : 0);
    }
    return number + 1;
}

static uint32_t frame_reference(struct encoder *e, const struct frame_record *record)
{
    uint64_t hash = hash_bytes(record, sizeof *record, 0);
    index_each (id, &e->frame_index, hash)
        if (memcmp(&e->frame_records.items[id], record, sizeof *record) == 0)
            return id + 1;
    index_add(&e->frame_index, hash, (uint32_t)e->frame_records.count);
    vec_push(&e->frame_records, *record);
    const uint32_t fields[] = {record->caller, record->symbol,        record->file,
                               record->line,   record->declared_file, record->declared_line};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_varint(&e->parts[PART_FRAMES], fields[i]);
    return (uint32_t)e->frame_records.count;
}

static uint32_t frames_reference(struct encoder *e, const struct source_frame *frames,
                                 uint32_t count)
{
    uint32_t caller = 0;
    while (count--) {
        const struct source_frame *frame = &frames[count];
        struct frame_record record = {
            .caller = caller, .line = frame->line, .declared_line = frame->declared_line};
        record.symbol = string_reference(e, frame->symbol);
        record.file = string_reference(e, frame->file);
        record.declared_file = string_reference(e, frame->declared_file);
        caller = frame_reference(e, &record);
    }
    return caller;
}

static void encode_file(struct encoder *e, const struct file_summary *file)
{
    struct buffer *out = &e->parts[PART_FILE];
    buffer_varint(out, (file->proof.has_fingerprint ? FILE_HAS_FINGERPRINT : 0) |
                           (file->has_every_symbol ? FILE_HAS_EVERY_SYMBOL : 0));
    put_build_id(out, &file->proof.build_id);
    buffer_varint(out, file->proof.fingerprint.low);
    buffer_varint(out, file->proof.fingerprint.high);
    buffer_varint(out, file->layout.architecture);
    buffer_varint(out, file->layout.segment_count);
    for (size_t i = 0; i < file->layout.segment_count; i++) {
        const struct module_segment *segment = &file->layout.segments[i];
        buffer_varint(out, segment->file_offset);
        buffer_varint(out, segment->svma);
        buffer_varint(out, segment->size);
        buffer_varint(out, segment->is_executable ? SEGMENT_IS_EXECUTABLE : 0);
    }
    buffer_varint(out, file->layout.section_count);
    for (size_t i = 0; i < file->layout.section_count; i++) {
        const struct module_section *section = &file->layout.sections[i];
        buffer_string(out, section->name);
        buffer_varint(out, section->svma);
        buffer_varint(out, section->size);
    }
}

static void encode_place(struct encoder *e, uint64_t offset, const struct native_place *place)
{
    buffer_varint(&e->parts[PART_PLACES], offset - e->last_offset);
    e->last_offset = offset;
    buffer_varint(&e->parts[PART_PLACES], place->gap);
    if (place->gap != GAP_NONE) {
        buffer_varint(&e->parts[PART_PLACES], place->svma);
        return;
    }
    buffer_varint(&e->parts[PART_PLACES], place->svma - place->symbol.svma);
    buffer_varint(&e->parts[PART_PLACES], symbol_reference(e, &place->symbol));
    buffer_varint(&e->parts[PART_PLACES], frames_reference(e, place->frames, place->frame_count));
}

static void encode_branch_targets(struct encoder *e, const struct symbol *function,
                                  const uint8_t *bytes)
{
    const struct module_layout *layout = module_layout(e->module);
    AUTO_VEC u64_vec targets = {0};
    if (layout)
        scan_branch_targets(layout->architecture, function, bytes, &targets);
    vec_each (target, &targets) {
        struct symbol callee;
        if (module_symbol_starting_at(e->module, *target, &callee))
            symbol_reference(e, &callee);
    }
}

static void encode_function(struct encoder *e, const struct symbol *symbol, struct arena *arena)
{
    struct function_code code;
    if (!module_function_code(e->module, symbol, arena, &code))
        return;
    buffer_varint(&e->parts[PART_FUNCTIONS], symbol_reference(e, symbol));
    buffer_bytes(&e->parts[PART_FUNCTIONS], code.bytes, symbol->size);
    buffer_varint(&e->parts[PART_FUNCTIONS], code.range_count);
    for (size_t i = 0; i < code.range_count; i++) {
        const struct source_range *range = &code.ranges[i];
        buffer_varint(&e->parts[PART_FUNCTIONS], range->svma - (i ? range[-1].svma : symbol->svma));
        buffer_varint(&e->parts[PART_FUNCTIONS],
                      frames_reference(e, range->frames, range->frame_count));
    }
    encode_branch_targets(e, symbol, code.bytes);
}

// True the first time for each key.
static bool is_news(struct id_map *written, uint64_t key)
{
    size_t count_before = written->entries.count;
    return id_map_number(written, key) == count_before;
}

static void encode_offset(struct encoder *e, const struct sampled_offset *sampled)
{
    struct module *module = e->module;
    bool is_new = is_news(&module->written.offsets, sampled->offset);
    if (!is_new && !sampled->wants_code)
        return;
    CLEANUP(arena_free) struct arena arena = {0};
    struct native_place place;
    module_resolve(module, sampled->offset, is_new, &arena, &place);
    if (is_new)
        encode_place(e, sampled->offset, &place);
    if (sampled->wants_code && place.gap == GAP_NONE &&
        is_news(&module->written.functions, place.symbol.svma))
        encode_function(e, &place.symbol, &arena);
}

static void put_identity(struct buffer *out, const struct module_identity *identity)
{
    buffer_varint(out, identity->kind);
    buffer_varint(out, identity->is_32_bit ? IDENTITY_IS_32_BIT : 0);
    buffer_string(out, identity->path);
    put_build_id(out, &identity->build_id);
    buffer_varint(out, identity->inode);
    buffer_varint(out, identity->inode_generation);
    buffer_string(out, identity->anchor_symbol);
    buffer_varint(out, identity->anchor_address);
}

static void put_blob(struct encoder *e, bool is_voided, struct buffer *out)
{
    vec_each (text, &e->strings.strings)
        buffer_string(&e->parts[PART_STRINGS], *text);
    const char *pdb_path = module_pdb_path(e->module);
    if (pdb_path)
        buffer_string(&e->parts[PART_PDB], pdb_path);
    buffer_varint(out, SYMBOLS_VERSION);
    put_identity(out, &e->module->identity);
    for (enum symbols_part part = PART_STRINGS; part < PART_END; part++) {
        const struct buffer *content = &e->parts[part];
        if (!content->count && !(part == PART_VOIDED && is_voided))
            continue;
        buffer_varint(out, part);
        buffer_varint(out, content->count);
        buffer_bytes(out, content->items, content->count);
    }
}

void stored_symbols_encode(struct module *module, const struct sampled_offset *offsets,
                           size_t count, struct buffer *ret)
{
    LOCK_SCOPE(&module->written.lock);
    CLEANUP(encoder_free) struct encoder e = {.module = module};
    AUTO_VEC VEC(struct sampled_offset) ascending = {0};
    vec_append(&ascending, offsets, count);
    vec_sort_by(&ascending, offset);
    vec_each (sampled, &ascending)
        encode_offset(&e, sampled);

    struct file_summary file;
    if (e.parts[PART_PLACES].count && !module->written.has_file &&
        module_file_summary(module, &file)) {
        encode_file(&e, &file);
        module->written.has_file = true;
    }
    bool is_newly_voided = module->is_voided && !module->written.has_voided;
    module->written.has_voided |= is_newly_voided;
    if (e.parts[PART_PLACES].count || e.parts[PART_FUNCTIONS].count || is_newly_voided)
        put_blob(&e, is_newly_voided, ret);
}

void stored_symbols_begin_anew(struct module_set *set)
{
    LOCK_SCOPE(&set->lock);
    vec_each (module, &set->modules) {
        id_map_free(&(*module)->written.offsets);
        id_map_free(&(*module)->written.functions);
        (*module)->written.has_file = (*module)->written.has_voided = false;
    }
}
