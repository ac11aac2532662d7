#include "cli/annotation.h"

#include "cli/console.h"
#include "output/text/annotate.h"

bool read_annotator_options(struct call *call, struct annotator_options *ret)
{
    int syntax = 0;
    if (!option_choice(call, "syntax", (const char *const[]){"intel", "att", NULL}, &syntax))
        return false;
    *ret = (struct annotator_options){.is_att = syntax == 1};
    return true;
}

static void warn_of_misfits(struct warnings *warnings, const struct annotation *annotation)
{
    uint64_t count = 0;
    vec_each (compilation, &annotation->compilations)
        count += compilation->off_boundary;
    if (count)
        warn_of(warnings,
                "%s of %s samples fall on no instruction boundary, so the code shown may not be "
                "what ran: it was patched or replaced after it was logged",
                with_commas(count).text, with_commas(heat_total(annotation->heat).count).text);
}

bool show_annotation(struct call *call, const struct profile *profile, uint32_t function,
                     struct annotator_options options)
{
    struct annotator *annotator = annotator_create(profile, options);
    CLEANUP(annotation_free) struct annotation annotation;
    annotate(annotator, function, &annotation);
    annotator_destroy(annotator);
    warn_of_misfits(&call->warnings, &annotation);

    const char *const roots[] = {option_text(call, "source"), option_text(call, "symfs")};
    struct annotation_view view = {
        .annotation = &annotation,
        .sources = source_texts_create(profile, roots, COUNT_OF(roots), &call->warnings),
        .shows_all = option_given(call, "all"),
    };
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    struct result_stream result;
    view_open(&result, call, profile);
    if (result.is_json)
        json_annotation(&result.json, &view);
    else
        print_annotation(&result.terminal, &view);
    source_texts_destroy(view.sources);
    return view_close(&result, call, &quality);
}
