#include "source_table.h"

#include <jvmticmlr.h>
#include <stdlib.h>

// The array with room for one more item, or NULL. Its capacity is the next power of two.
static void *with_room(void *items, size_t count, size_t item_size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, item_size);
}

const struct java_method *source_table_method(struct source_table *table, jmethodID id)
{
    for (size_t i = 0; i < table->method_count; i++)
        if (table->methods[i].id == id)
            return &table->methods[i];
    struct java_method *methods = with_room(table->methods, table->method_count, sizeof *methods);
    if (!methods)
        return NULL;
    table->methods = methods;
    if (!java_method_read(table->jvmti, id, &methods[table->method_count]))
        return NULL;
    return &methods[table->method_count++];
}

// The call's number, from 1; 0 if memory is short. Equal strings are equal pointers here.
static uint32_t number_call(struct source_table *table, struct jitsight_inline call)
{
    for (size_t number = table->inline_count; number > call.caller; number--) {
        const struct jitsight_inline *known = &table->inlines[number - 1];
        if (known->caller == call.caller && known->name == call.name &&
            known->call_line == call.call_line)
            return (uint32_t)number;
    }
    struct jitsight_inline *calls = with_room(table->inlines, table->inline_count, sizeof *calls);
    if (!calls)
        return 0;
    table->inlines = calls;
    calls[table->inline_count] = call;
    return (uint32_t)++table->inline_count;
}

// The stack lists the innermost method first. All zeros if any of it is unknown.
static struct jitsight_line line_of_stack(struct source_table *table, const PCStackInfo *stack)
{
    struct jitsight_line line = {0};
    for (jint i = stack->numstackframes - 1; i >= 0; i--) {
        const struct java_method *method = source_table_method(table, stack->methods[i]);
        if (!method)
            return (struct jitsight_line){0};
        if (i < stack->numstackframes - 1) {
            line.inlined = number_call(
                table, (struct jitsight_inline){method->name, line.file, line.line, line.inlined});
            if (!line.inlined)
                return (struct jitsight_line){0};
        }
        line.file = method->file;
        line.line = java_method_line(method, stack->bcis[i]);
    }
    return line;
}

static void add_line(struct source_table *table, struct jitsight_line line, uint32_t offset)
{
    size_t count = table->line_count;
    if (count && table->lines[count - 1].line == line.line &&
        table->lines[count - 1].inlined == line.inlined)
        return;
    line.offset = offset;
    table->lines[table->line_count++] = line;
}

static const jvmtiCompiledMethodLoadInlineRecord *find_inline_record(const void *compile_info)
{
    const jvmtiCompiledMethodLoadRecordHeader *header = compile_info;
    while (header && (header->kind != JVMTI_CMLR_INLINE_INFO ||
                      header->majorinfoversion != JVMTI_CMLR_MAJOR_VERSION_1))
        header = header->next;
    return (const jvmtiCompiledMethodLoadInlineRecord *)header;
}

void source_table_describe(struct source_table *table, const void *compile_info,
                           struct jitsight_code *code)
{
    const jvmtiCompiledMethodLoadInlineRecord *record = find_inline_record(compile_info);
    if (!record || record->numpcs <= 0)
        return;
    table->lines = calloc((size_t)record->numpcs + 1, sizeof *table->lines);
    if (!table->lines)
        return;
    // Like a return address, a descriptor's address ends the instructions that it describes.
    uint32_t start = 0;
    for (jint i = 0; i < record->numpcs; i++) {
        uintptr_t end = (uintptr_t)record->pcinfo[i].pc - (uintptr_t)code->address;
        if (end <= start || end > code->size)
            continue;
        add_line(table, line_of_stack(table, &record->pcinfo[i]), start);
        start = (uint32_t)end;
    }
    if (start && start < code->size)
        add_line(table, (struct jitsight_line){0}, start);
    code->lines = table->lines;
    code->line_count = table->line_count;
    code->inlines = table->inlines;
    code->inline_count = table->inline_count;
}

void source_table_free(struct source_table *table)
{
    for (size_t i = 0; i < table->method_count; i++)
        java_method_free(table->jvmti, &table->methods[i]);
    free(table->methods);
    free(table->inlines);
    free(table->lines);
}
