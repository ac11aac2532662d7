#include "output/text/quality.h"
#include "output/viewer/page.h"

// The build joins viewer/ into this file.
__asm__(".pushsection .rodata\n"
        "viewer_html:\n"
        ".incbin \"" VIEWER_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char viewer_html[] __attribute__((visibility("hidden")));

static void json_account(struct json *json, const char *key, const struct profile *profile)
{
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    json_begin_object(json, key);
    json_string(json, "name", profile->replay.source->name);
    json_string(json, "command", profile->log->command);
    json_profile_heading(json, profile);
    json_bool(json, "has_times", profile->log->has_times);
    json_bool(json, "has_stacks", quality.has_stacks);
    json_bool(json, "is_filtered", profile->is_filtered);
    json_quality(json, &quality);
    json_end_object(json);
}

size_t write_viewer(FILE *out, const struct profile *profile, const struct viewer_options *options)
{
    struct json_block about;
    json_block_begin(&about);
    struct page page = {.out = out, .profile = profile, .options = options, .about = &about.json};
    page_string(&page, "");
    fputs(viewer_html, out);

    write_stacks(&page);
    write_samples(&page);
    write_assembly(&page);
    size_t source_files = write_source(&page);

    json_account(page.about, "profile", profile);
    if (options->base)
        json_account(page.about, "base", options->base);
    json_strings(page.about, "strings", &page.strings);
    json_strings(page.about, "warnings", &options->warnings->texts);
    json_block_write(&about, out, "about");
    fputs("</body>\n</html>\n", out);
    pool_free(&page.strings);
    free(page.nodes);
    free(page.base_nodes);
    return source_files;
}
