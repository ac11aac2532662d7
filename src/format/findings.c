#include "format/findings.h"

#include "base/buffer.h"

void add_finding(struct findings *findings, uint64_t offset, bool is_fault, const char *format, ...)
{
    uint64_t *count = is_fault ? &findings->fault_count : &findings->note_count;
    if (++*count > MAX_LISTED_FINDINGS)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);
    vec_push(&findings->list,
             (struct finding){offset, is_fault, pool_text(&findings->texts, buffer_text(&text))});
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : strcmp(a->text, b->text);
}

void findings_sort(struct findings *findings)
{
    vec_sort(&findings->list, compare_findings);
}

void findings_free(struct findings *findings)
{
    vec_free(&findings->list);
    pool_free(&findings->texts);
}
