#include "output/export/export.h"
#include "output/text/quality.h"
#include "output/viewer/page.h"

// The build joins viewer/ into this file.
__asm__(".pushsection .rodata\n"
        "viewer_html:\n"
        ".incbin \"" VIEWER_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char viewer_html[] __attribute__((visibility("hidden")));

// The profile as `--event` would leave it. Its samples are those in `copies`, unless all stay.
static struct profile only_event(const struct profile *profile, uint32_t type, sample_vec *copies)
{
    struct profile part = *(profile->with_native ? profile->with_native : profile);
    part.shown_type = type;
    if (!vec_find(sample, &part.tables.samples, !is_of_type(sample, type)))
        return part;
    part.sample_count = part.total_weight = 0;
    vec_each (sample, &part.tables.samples) {
        if (!is_of_type(sample, type))
            continue;
        vec_push(copies, *sample);
        part.sample_count += sample->count;
        part.total_weight = add_saturating(part.total_weight, sample->weight);
    }
    part.tables.samples = *copies;
    return part;
}

// The event that other views show, then the rest that have samples.
static u32_vec types_of(const struct profile *profile)
{
    u32_vec types = {0};
    vec_push(&types, profile->shown_type);
    if (profile->shown_type == NO_ID)
        return types;
    AUTO_FREE bool *is_sampled = xcalloc(profile->log->types.count, sizeof *is_sampled);
    vec_each (sample, &profile->tables.samples)
        is_sampled[sample->type] = true;
    for (uint32_t type = 0; type < profile->log->types.count; type++)
        if (is_sampled[type] && type != profile->shown_type)
            vec_push(&types, type);
    return types;
}

// The base's like event, or else its first.
static uint32_t base_type_for(const struct page *page, uint32_t type)
{
    struct profile own = *page->profile, base = *page->base.whole;
    AUTO_VEC u32_vec candidates = types_of(&base);
    own.shown_type = type;
    vec_each (candidate, &candidates) {
        base.shown_type = *candidate;
        if (are_like_events(shown_event(&own), shown_event(&base)))
            return *candidate;
    }
    return candidates.items[0];
}

static void list_events(struct page *page)
{
    AUTO_VEC u32_vec types = types_of(page->profile);
    vec_each (type, &types)
        vec_push(&page->events,
                 (struct page_event){*type, page->base.whole ? base_type_for(page, *type) : NO_ID});
}

static void json_account(struct json *json, const char *key, const struct profile *profile)
{
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    json_begin_object(json, key);
    json_string(json, "name", profile->replay.source->name);
    json_string(json, "command", profile->log->command);
    json_profile_heading(json, profile);
    json_bool(json, "has_stacks", quality.has_stacks);
    json_bool(json, "is_filtered", profile->is_filtered);
    json_quality(json, &quality);
    json_end_object(json);
}

static void json_event(struct page *page, const struct page_event *event)
{
    AUTO_VEC sample_vec own_samples = {0};
    struct profile own = only_event(page->profile, event->type, &own_samples);
    json_account(page->about, "profile", &own);
    if (!page->base.whole)
        return;
    AUTO_VEC sample_vec base_samples = {0};
    struct profile base = only_event(page->base.whole, event->base_type, &base_samples);
    json_account(page->about, "base", &base);
    bool is_unlike = !are_like_events(shown_event(&own), shown_event(&base));
    json_bool(page->about, "is_base_unlike", is_unlike);
    if (event == page->events.items && is_unlike)
        warn_of(page->options->warnings,
                "the profiles measure different things: %s (%s) in the base, and %s (%s)",
                shown_event_name(&base), weight_unit_name(event_unit(shown_event(&base))),
                shown_event_name(&own), weight_unit_name(event_unit(shown_event(&own))));
}

static struct page_input input_of(const struct profile *profile, bool omits_native)
{
    bool has_both = profile->with_native && !omits_native;
    return (struct page_input){.whole = has_both ? profile->with_native : profile,
                               .program = profile};
}

static void free_input(struct page_input *input)
{
    free(input->whole_nodes);
    free(input->program_nodes);
}

size_t write_viewer(FILE *out, const struct profile *profile, const struct viewer_options *options)
{
    struct json_block about;
    json_block_begin(&about);
    struct page page = {.out = out,
                        .options = options,
                        .input = input_of(profile, options->omits_native),
                        .about = &about.json};
    page.profile = page.input.whole;
    if (options->base)
        page.base = input_of(options->base, options->omits_native);
    list_events(&page);
    page_string(&page, "");
    fputs(viewer_html, out);

    write_stacks(&page);
    write_samples(&page);
    write_assembly(&page);
    size_t source_files = write_source(&page);

    json_each_object (page.about, "events", event, &page.events)
        json_event(&page, event);
    json_bool(page.about, "has_times", profile->log->has_times);
    json_bool(page.about, "has_runtime", page.input.whole != page.input.program);
    json_array (page.about, "activities")
        for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
            json_string(page.about, NULL, activity_name(activity));
    json_strings(page.about, "strings", &page.strings);
    json_strings(page.about, "warnings", &options->warnings->texts);
    json_block_write(&about, out, "about");
    fputs("</body>\n</html>\n", out);
    pool_free(&page.strings);
    vec_free(&page.events);
    free_input(&page.input);
    free_input(&page.base);
    return source_files;
}
