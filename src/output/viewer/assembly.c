// The page's listings: the compilations of the hottest functions, and for each location its listing
// and instruction. The page adds up the samples itself, since they depend on its selection.
#include "analysis/annotate/annotate.h"
#include "base/search.h"
#include "base/sort.h"
#include "output/redact.h"
#include "output/viewer/page.h"

// These keep a page small enough to attach, and quick to write.
enum { MAX_FUNCTIONS = 1000, MAX_INSTRUCTIONS = 200000 };

struct listed_place {
    uint32_t listing; // from 1, or 0
    uint32_t instruction;
};

struct listing_writer {
    struct page *page;
    struct json *json;
    struct listed_place *places; // by location
    uint32_t listing_count;
    size_t instruction_count;
};

// `candidates` are locations, by their JIT code, or NO_ID if they are in none.
static void place_locations(struct listing_writer *writer, const struct compilation *compilation,
                            const struct sort_entry *candidates, size_t count)
{
    size_t next = count_before(i, count, candidates[i].key < compilation->code);
    for (; next < count && candidates[next].key == compilation->code; next++) {
        uint32_t id = candidates[next].id;
        const struct location *location = &writer->page->profile->tables.locations.items[id];
        uint64_t address = location->is_in_code ? location->address : location->svma;
        if (location->is_in_code || address - compilation->address < compilation->size)
            writer->places[id] = (struct listed_place){
                writer->listing_count, instruction_at(compilation, address - compilation->address)};
    }
}

// As [offset, text, file, line, the instruction that it jumps to or -1, a note].
static void json_instruction(struct listing_writer *writer, const struct compilation *compilation,
                             const struct annotated_instruction *instruction)
{
    struct json *json = writer->json;
    const char *note = instruction->target;
    if (!note && instruction->sampled_callee != NO_ID)
        note = writer->page->profile->functions.items[instruction->sampled_callee].name;
    json_begin_array(json, NULL);
    json_unsigned(json, NULL, instruction->address - compilation->address);
    json_string(json, NULL, instruction->text ? instruction->text : "");
    json_unsigned(json, NULL,
                  page_string(writer->page, redact_url(instruction->file, &writer->page->strings)));
    json_unsigned(json, NULL, instruction->line);
    json_signed(json, NULL, instruction->jump_to == NO_ID ? -1 : (int64_t)instruction->jump_to);
    json_string(json, NULL, note ? note : "");
    json_end_array(json);
}

static void json_listing(struct listing_writer *writer, const struct compilation *compilation)
{
    struct json *json = writer->json;
    json_begin_object(json, NULL);
    json_unsigned(json, "host", compilation->host);
    json_string(json, "tier", tier_name(compilation->tier));
    json_string(json, "word", compilation->tier_word);
    json_address(json, "address", compilation->address);
    json_string(json, "missing", compilation->missing_code);
    json_bool(json, "is_doubtful", compilation->off_boundary != 0);
    json_array (json, "instructions")
        vec_each (instruction, &compilation->instructions)
            json_instruction(writer, compilation, instruction);
    json_end_object(json);
}

// An inlined copy is shown in its host's listing.
static void list_function(struct listing_writer *writer, struct annotator *annotator,
                          uint32_t function)
{
    const struct profile *profile = writer->page->profile;
    AUTO_VEC u32_vec ids = annotator_host_locations(annotator, function);
    AUTO_VEC VEC(struct sort_entry) locations = {0};
    vec_each (id, &ids) {
        const struct location *location = &profile->tables.locations.items[*id];
        vec_push(&locations,
                 (struct sort_entry){location->is_in_code ? location->code : NO_ID, *id});
    }
    if (!locations.count)
        return;
    sort_by_key(locations.items, locations.count);
    CLEANUP(annotation_free) struct annotation annotation;
    annotate(annotator, function, &annotation);
    vec_each (compilation, &annotation.compilations) {
        // The instructions of a regular expression spell out its text.
        bool is_source = compilation->tier == TIER_REGEXP && writer->page->options->omits_source;
        if (is_source || compilation->is_inlined || !compilation->size ||
            compilation->instructions.count > MAX_INSTRUCTIONS)
            continue;
        writer->instruction_count += compilation->instructions.count;
        writer->listing_count++;
        json_listing(writer, compilation);
        place_locations(writer, compilation, locations.items, locations.count);
    }
}

// The functions that were compiled, hottest first. Callers are many and long, so a sample in a
// function's own code counts for more.
static struct sort_entry *rank_functions(const struct profile *profile)
{
    enum { OWN_SAMPLE_FACTOR = 200 };
    AUTO_FREE struct amount *amounts = amounts_by_stack(profile);
    AUTO_FREE uint32_t *counted_until = xcalloc(profile->functions.count, sizeof *counted_until);
    struct sort_entry *order = xcalloc(profile->functions.count, sizeof *order);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        order[function] = (struct sort_entry){UINT64_MAX, function};
    const struct stack *stacks = profile->tables.stacks.items;
    for (uint32_t first = 0, end = 0; first < profile->tables.stacks.count; first = end) {
        struct amount all = {0};
        while (end < profile->tables.stacks.count &&
               have_same_callers(&stacks[first], &stacks[end]))
            amount_join(&all, amounts[end++]);
        for (uint32_t depth = 1; all.count && depth < stacks[first].count; depth++) {
            uint32_t function =
                outermost_function(profile, stack_location(profile, &stacks[first], depth));
            if (counted_until[function] != end)
                order[function].key = subtract_saturating(order[function].key, all.weight);
            counted_until[function] = end;
        }
        for (uint32_t id = first; id < end; id++) {
            if (!amounts[id].count)
                continue;
            uint32_t function =
                outermost_function(profile, stack_location(profile, &stacks[id], 0));
            uint64_t factor = OWN_SAMPLE_FACTOR - (counted_until[function] == end);
            order[function].key = subtract_saturating(
                order[function].key, MIN(amounts[id].weight, UINT64_MAX / factor) * factor);
        }
    }
    sort_by_key(order, profile->functions.count);
    return order;
}

static void list_hottest(struct listing_writer *writer)
{
    const struct profile *profile = writer->page->profile;
    AUTO_FREE struct sort_entry *order = rank_functions(profile);
    size_t count = MIN(profile->functions.count, MAX_FUNCTIONS);
    struct annotator *annotator = annotator_create(profile, (struct annotator_options){0});
    for (size_t i = 0; i < count && writer->instruction_count < MAX_INSTRUCTIONS; i++)
        list_function(writer, annotator, order[i].id);
    annotator_destroy(annotator);
}

void write_assembly(struct page *page)
{
    size_t location_count = page->profile->tables.locations.count;
    AUTO_FREE struct listed_place *places = xcalloc(location_count, sizeof *places);
    struct json_block block;
    json_block_begin(&block);
    json_string(&block.json, "skid", skid_note(page->profile));
    json_array (&block.json, "listings")
        list_hottest(&(struct listing_writer){.page = page, .json = &block.json, .places = places});
    json_block_write(&block, page->out, "assembly");

    struct column columns[2] = {0};
    for (size_t id = 0; id < location_count; id++) {
        column_add(&columns[0], places[id].listing);
        column_add(&columns[1], places[id].instruction);
    }
    write_columns(page->out, "assembly", (const char *[]){"listing", "instruction", NULL}, columns);
}
