#include "top/page.h"

#include "analysis/annotate/source_text.h"
#include "analysis/function_detail.h"
#include "analysis/overview.h"
#include "base/sort.h"
#include "output/text/function_cells.h"
#include "output/text/overview.h"
#include "output/text/quality.h"
#include "output/text/report.h"
#include "profile/names.h"

#include <inttypes.h>

struct maker {
    struct page *page;
    const struct page_request *request;
    const struct profile *profile;
    struct terminal terminal;
    size_t size; // of the page's text
};

static uint64_t function_key(const struct function *function)
{
    uint64_t key = key_of_pair(function->line, function->column);
    const char *texts[] = {function->name, function->signature, function->file, function->library};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = texts[i] ? hash_bytes(texts[i], strlen(texts[i]), key) : key;
    return key;
}

// The rows come next, under one line of headings.
static void end_head(struct maker *maker)
{
    fflush(maker->terminal.out);
    maker->page->head = 1;
    for (const char *at = maker->page->text; (at = strchr(at, '\n')); at++)
        maker->page->head++;
}

static void add_share_cell(const struct maker *maker, struct table *table, struct amount amount)
{
    if (amount.count)
        table_cell(table, STYLE_PLAIN, "%.1f%%",
                   percent_of(amount.weight, maker->profile->total_weight));
    else
        table_cell(table, STYLE_DIM, "-");
}

static void print_title(const struct maker *maker)
{
    const struct terminal *terminal = &maker->terminal;
    const struct profile *profile = maker->profile;
    print_profile_heading(terminal, profile);
    if (profile->is_filtered) {
        const char *last_name = "";
        vec_each (thread, &profile->tables.threads)
            if (thread->tid == maker->request->tid)
                last_name = thread->name;
        terminal_line(terminal, STYLE_YELLOW, "Only thread %" PRIu32 " %s", maker->request->tid,
                      last_name);
    }
}

static void note_rows(struct maker *maker, const struct flat_report *report)
{
    end_head(maker);
    for (size_t i = 0; i < MIN(report->rows.count, maker->request->most_rows); i++) {
        uint32_t frame = report->grouping.groups.items[report->rows.items[i].group].frame;
        vec_push(&maker->page->rows, function_key(frame_function(maker->profile, frame)));
    }
}

// False, and prints nothing, if no function of the program has samples.
static bool print_overview(struct maker *maker)
{
    CLEANUP(overview_free) struct overview overview;
    overview_init(&overview, maker->profile);
    if (!overview.program.rows.count)
        return false;
    note_rows(maker, &overview.program);
    print_program_report(&maker->terminal, &overview.program, maker->request->most_rows);
    terminal_end_line(&maker->terminal);
    print_native_rows(&maker->terminal, &overview, maker->request->most_native_rows);
    return true;
}

static void print_functions(struct maker *maker)
{
    const struct profile *profile = maker->profile;
    if (profile->has_runtime)
        print_activities(&maker->terminal, profile);
    if (maker->request->shows_native || !names_program(profile) || !print_overview(maker)) {
        CLEANUP(flat_report_free) struct flat_report flat;
        flat_report_init(&flat, profile, DEFAULT_KEYS);
        note_rows(maker, &flat);
        print_flat_report(&maker->terminal, &flat, maker->request->most_rows);
    }
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    print_quality(&maker->terminal, &quality, NOTABLE_SHARE);
}

static void print_lines(const struct maker *maker, const detail_row_vec *lines)
{
    struct source_texts *texts = source_texts_create(maker->profile, NULL, 0, NULL);
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Total", "Self");
    table_column(&table, "Line", COLUMN_PATH);
    table_column(&table, "Text", COLUMN_NAME);
    for (size_t i = 0; i < MIN(lines->count, maker->request->most_source_lines); i++) {
        const struct frame *frame = &maker->profile->frames.items[lines->items[i].frame];
        add_share_cell(maker, &table, lines->items[i].total);
        add_share_cell(maker, &table, lines->items[i].self);
        bool is_known = frame->file && frame->line;
        if (is_known)
            table_cell(&table, STYLE_PLAIN, "%s:%" PRIu32, path_basename(frame->file), frame->line);
        else
            table_cell(&table, STYLE_DIM, UNKNOWN_NAME);
        const char *text = is_known ? source_line(texts, frame->file, frame->line) : NULL;
        table_cell(&table, STYLE_PLAIN, "%s", text ? text : "");
    }
    table_print(&table, &maker->terminal);
    source_texts_destroy(texts);
}

static void print_callers(struct maker *maker, const detail_row_vec *callers)
{
    terminal_line(&maker->terminal, STYLE_PLAIN,
                  callers->count ? "Called by:" : "It has no callers.");
    end_head(maker);
    CLEANUP(id_map_free) struct id_map clashes = find_path_clashes(maker->profile);
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Total", "Self");
    add_function_columns(&table);
    vec_each (caller, callers) {
        const struct function *function = frame_function(maker->profile, caller->frame);
        add_share_cell(maker, &table, caller->total);
        add_share_cell(maker, &table, caller->self);
        add_function_cells(&table, &clashes, function);
        vec_push(&maker->page->rows, function_key(function));
    }
    table_print(&table, &maker->terminal);
}

static void print_function(struct maker *maker)
{
    const struct profile *profile = maker->profile;
    const struct terminal *terminal = &maker->terminal;
    const struct function *function =
        vec_find(other, &profile->functions, function_key(other) == maker->request->function);
    if (!function) {
        terminal_line(terminal, STYLE_PLAIN, "The function has no samples now.");
        return;
    }
    if (profile->with_native && !(profile->has_runtime && function->is_program))
        maker->profile = profile = profile->with_native;
    CLEANUP(function_detail_free) struct function_detail detail;
    function_detail_init(&detail, profile, (uint32_t)(function - profile->functions.items));
    CLEANUP(buffer_free) struct buffer text = {0};
    terminal_print(terminal, STYLE_BOLD, "%s", function_with_class(function, &text));
    const char *source = function_source(function, &text);
    terminal_print(terminal, STYLE_PLAIN, ": %.1f%% in all, %.1f%% itself  ",
                   percent_of(detail.total.weight, profile->total_weight),
                   percent_of(detail.self.weight, profile->total_weight));
    terminal_line(terminal, STYLE_DIM, "%s", source ? source : function->library);
    print_lines(maker, &detail.lines);
    terminal_end_line(terminal);
    print_callers(maker, &detail.callers);
}

// A thread may have had several names, and is in each second's recording anew.
static void print_threads(struct maker *maker)
{
    struct thread_row {
        const struct thread *thread;
        struct amount amount;
        uint64_t order;
    };
    AUTO_VEC VEC(struct thread_row) rows = {0};
    CLEANUP(id_map_free) struct id_map numbers = {0};
    struct amount all = {0};
    vec_each (sample, &maker->profile->tables.samples) {
        const struct thread *thread = &maker->profile->tables.threads.items[sample->thread];
        amount_add(&all, sample);
        if (!thread->tid) // idle CPUs
            continue;
        uint32_t number = id_map_number(&numbers, thread->tid);
        while (number >= rows.count)
            vec_push(&rows, (struct thread_row){0});
        struct thread_row *row = &rows.items[number];
        row->thread = MAX(row->thread, thread);
        amount_add(&row->amount, sample);
        row->order = UINT64_MAX - row->amount.weight;
    }
    vec_sort_by(&rows, order);
    end_head(maker);
    CLEANUP(table_free) struct table table = {0};
    table_column(&table, "Share", COLUMN_NUMBER);
    table_columns(&table, COLUMN_NAME, "Thread", "Process");
    add_share_cell(maker, &table, all);
    table_cell(&table, STYLE_PLAIN, "all threads");
    table_empty_cell(&table);
    vec_push(&maker->page->rows, 0);
    vec_each (row, &rows) {
        const struct thread *thread = row->thread;
        add_share_cell(maker, &table, row->amount);
        table_cell(&table, STYLE_PLAIN, "%" PRIu32 " %s", thread->tid, thread->name);
        const char *script = script_of_thread(maker->profile, thread);
        table_cell(&table, STYLE_DIM, "%" PRIu32 " %s %s", thread->pid, thread->process_name,
                   script ? path_basename(script) : "");
        vec_push(&maker->page->rows, thread->tid);
    }
    table_print(&table, &maker->terminal);
}

static void print_page(struct maker *maker)
{
    static void (*const printers[])(struct maker *) = {[PAGE_FUNCTIONS] = print_functions,
                                                       [PAGE_FUNCTION] = print_function,
                                                       [PAGE_THREADS] = print_threads};
    print_title(maker);
    if (maker->profile->sample_count || maker->request->kind == PAGE_THREADS)
        printers[maker->request->kind](maker);
    else
        terminal_line(&maker->terminal, STYLE_PLAIN,
                      "Nothing ran. `jitsight stacks -p PID` shows where a process waits.");
}

void page_make(struct page *page, const char *path, const struct page_request *request)
{
    page_free(page);
    struct maker maker = {.page = page, .request = request, .terminal = request->style};
    if (!maker.terminal.columns)
        maker.terminal.columns = OVERVIEW_COLUMNS;
    maker.terminal.out = open_memstream(&page->text, &maker.size);
    if (!maker.terminal.out)
        out_of_memory();
    AUTO_FREE char *tid = xasprintf("%" PRIu32, request->tid);
    bool is_of_function = request->kind == PAGE_FUNCTION;
    struct profile_options options = {
        .input.path = path,
        .filter = {.threads = request->tid && request->kind != PAGE_THREADS ? tid : NULL,
                   .hides_native = is_of_function && !request->shows_native},
        .needs_lines = is_of_function};
    struct error err;
    struct profile *profile = profile_load(&options, NULL, &err);
    maker.profile = profile;
    if (profile)
        print_page(&maker);
    else
        terminal_line(&maker.terminal, STYLE_RED, "%s", err.text);
    profile_destroy(profile);
    fclose(maker.terminal.out);
}

void page_free(struct page *page)
{
    free(page->text);
    vec_free(&page->rows);
    *page = (struct page){0};
}
