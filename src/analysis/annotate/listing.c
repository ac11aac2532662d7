#include "analysis/annotate/private.h"
#include "base/search.h"
#include "base/sort.h"
#include "binary/disasm/map.h"
#include "event/hooked.h"

enum { DATA_BYTES_IN_ROW = 8, MAX_CODE_BYTES = 4 << 20 };

// Of its instruction, as a caller is. So is a hook's sample, unless it stands for the whole code.
static bool is_at_end(const struct machine_code *code, const struct hit *hit)
{
    const struct profile *profile = code->profile;
    return hit->location->is_return ||
           (hit->offset && profile->shown_type < profile->log->types.count &&
            event_is_hooked(&profile->log->types.items[profile->shown_type]));
}

// Where the instruction that was sampled starts, or where the one after the call does.
static uint64_t boundary_of(const struct machine_code *code, const struct hit *hit)
{
    if (!is_at_end(code, hit))
        return hit->offset;
    // A return address into Thumb code has its lowest bit set.
    return code->architecture == ARCH_ARM ? (hit->offset + 1) & ~UINT64_C(1) : hit->offset + 1;
}

static struct annotated_instruction *add_row(struct compilation *compilation, uint64_t address)
{
    vec_push(&compilation->instructions, (struct annotated_instruction){.address = address,
                                                                        .jump_to = NO_ID,
                                                                        .sampled_callee = NO_ID});
    return &vec_last(&compilation->instructions);
}

static void add_hit(struct annotated_instruction *row, const struct hit *hit)
{
    if (hit->callee != NO_ID && hit->heat.called.weight >= row->heat.called.weight)
        row->sampled_callee = hit->callee;
    heat_merge(&row->heat, hit->heat);
    row->host_samples += hit->host_samples;
}

static void list_sampled_places(struct machine_code *code, const hit_vec *hits,
                                struct string_pool *strings, struct compilation *ret)
{
    vec_each (hit, hits) {
        uint64_t address = code->address + hit->offset;
        if (!ret->instructions.count || vec_last(&ret->instructions).address != address)
            machine_code_locate(code, strings, add_row(ret, address));
        add_hit(&vec_last(&ret->instructions), hit);
    }
}

// The more samples a place has, the surer it is that an instruction starts there.
static void map_code(struct code_map *map, const struct machine_code *code, const hit_vec *hits)
{
    AUTO_FREE struct sort_entry *order = sorted_ids(
        i, hits->count, ~(heat_total(hits->items[i].heat).count + hits->items[i].host_samples));
    AUTO_VEC u64_vec ran = {0};
    for (size_t i = 0; i < hits->count; i++)
        vec_push(&ran, boundary_of(code, &hits->items[order[i].id]));
    code_map_fill(map, &ran);
}

static void describe_data(const struct code_map *map, size_t offset, struct string_pool *strings,
                          struct annotated_instruction *row)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    do
        buffer_format(&text, "%s0x%02x", row->size ? ", " : ".byte ", map->bytes[offset++]);
    while (++row->size < DATA_BYTES_IN_ROW && offset < map->size && !code_map_starts(map, offset));
    row->is_data = true;
    row->text = pool_text(strings, buffer_text(&text));
}

uint32_t instruction_at(const struct compilation *compilation, uint64_t offset)
{
    const struct annotated_instruction *rows = compilation->instructions.items;
    size_t before = count_before(i, compilation->instructions.count,
                                 rows[i].address - compilation->address <= offset);
    return before ? (uint32_t)before - 1 : 0;
}

static void list_rows(struct machine_code *code, const struct code_map *map,
                      struct string_pool *strings, struct compilation *ret)
{
    for (size_t offset = 0; offset < code->size; offset += vec_last(&ret->instructions).size) {
        struct annotated_instruction *row = add_row(ret, code->address + offset);
        struct instruction instruction;
        if (!code_map_starts(map, offset) ||
            !disassemble(map->disassembler, code->bytes + offset, code->size - offset, row->address,
                         &instruction)) {
            describe_data(map, offset, strings, row);
            continue;
        }
        row->size = instruction.size;
        row->text = pool_text(strings, instruction.text);
        row->flow = instruction.flow;
        machine_code_locate(code, strings, row);
        if (!instruction.has_target)
            continue;
        if (row->flow == FLOW_JUMP && instruction.target - code->address < code->size)
            row->jump_to = (uint32_t)(instruction.target - code->address); // an offset, for now
        else
            row->target = machine_code_name_target(code, &instruction, strings);
    }
    vec_each (row, &ret->instructions)
        if (row->jump_to != NO_ID)
            row->jump_to = instruction_at(ret, row->jump_to);
}

static void place_hits(const struct machine_code *code, const struct code_map *map,
                       const hit_vec *hits, struct compilation *ret)
{
    vec_each (hit, hits) {
        uint64_t boundary = boundary_of(code, hit);
        struct annotated_instruction *row =
            &ret->instructions.items[instruction_at(ret, boundary - is_at_end(code, hit))];
        bool fits = is_at_end(code, hit) ? code->address + boundary == row->address + row->size
                                         : code_map_is_boundary(map, boundary);
        add_hit(row, hit);
        if (!fits || row->is_data) {
            row->off_boundary += heat_total(hit->heat).count;
            ret->off_boundary += heat_total(hit->heat).count;
        }
    }
}

// NULL, with the reason in `ret`, if the code cannot be disassembled.
static struct disassembler *disassembler_for(const struct machine_code *code, bool is_att,
                                             struct string_pool *strings, struct compilation *ret)
{
    ret->missing_code = !code->bytes                  ? code->missing
                        : !code->size                 ? "its size is not known"
                        : code->size > MAX_CODE_BYTES ? "it is larger than 4 MiB"
                                                      : NULL;
    if (ret->missing_code)
        return NULL;
    struct error err;
    struct disassembler *disassembler = disassembler_create(
        (struct disassembler_options){code->architecture, code->is_thumb, is_att}, &err);
    if (!disassembler)
        ret->missing_code = pool_text(strings, err.text);
    return disassembler;
}

void list_instructions(struct machine_code *code, const hit_vec *hits, bool is_att,
                       struct string_pool *strings, struct compilation *ret)
{
    struct disassembler *disassembler = disassembler_for(code, is_att, strings, ret);
    if (!disassembler) {
        list_sampled_places(code, hits, strings, ret);
        return;
    }
    CLEANUP(code_map_free)
    struct code_map map = {disassembler, code->bytes, code->size, code->address};
    map_code(&map, code, hits);
    list_rows(code, &map, strings, ret);
    place_hits(code, &map, hits, ret);
    disassembler_destroy(disassembler);
}
