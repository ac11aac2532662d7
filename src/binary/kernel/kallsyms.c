// The kernel's own code comes first in the list, by address, and few of its lines are ever needed.
// So that part stays text, to be searched, and the rest is read only when an address lies there.
#include "binary/kernel/kallsyms.h"

#include "base/file.h"
#include "base/search.h"
#include "base/text.h"
#include "binary/file_search.h"
#include "binary/symbol_table.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_NOTES_BYTES = 1 << 16,
    READ_BYTES = 64 * 1024,
    USUAL_TEXT_BYTES = 8 << 20,
    MAX_TEXT_BYTES = 256 << 20,
    // The list has no sizes. A longer stretch up to the next symbol is a hole, not a function.
    MAX_FUNCTION_BYTES = 256 * 1024,
    PAGE_BYTES = 4096,
};

struct kallsyms {
    int fd;             // -1 once all is read
    struct buffer text; // as far as it was read
    size_t core_bytes;  // of the text, with the line of "_etext"; 0 if there is none
    uint64_t core_end;
    struct string_pool core_names;
    struct symbol last_in_core;

    bool has_rest;
    struct symbol_table rest;
    struct string_pool extensions;
    struct id_map extension_at; // from a symbol's address to its extension's name
    uint64_t slide;             // added to a listed address, gives the recorded one
    bool is_live;
};

struct listed {
    uint64_t address;
    char type;
    const char *name, *extension; // the latter may be NULL
};

static uint64_t address_in(const char *line)
{
    uint64_t address = 0;
    for (; *line > ' '; line++) // strtoull would take a third of all the parsing
        address = address << 4 | (*line <= '9' ? *line - '0' : *line - 'a' + 10);
    return address;
}

// line = address:hex " " type " " name ["\t[" extension "]"]
static bool parse_line(char *line, struct listed *ret)
{
    char *end = strchrnul(line, ' ');
    if (!end[0] || !end[1] || end[2] != ' ')
        return false;
    ret->address = address_in(line);
    ret->type = end[1];
    ret->name = end + 3;
    end += 3 + strcspn(ret->name, "\t");
    ret->extension = starts_with(end, "\t[") ? end + 2 : NULL;
    if (ret->extension)
        end[strcspn(end, "]")] = '\0';
    *end = '\0';
    return true;
}

static bool is_function(const struct listed *listed)
{
    // BPF programs come and go, and are too far apart to take their sizes from each other.
    return strchr("tTwW", listed->type) && !text_equal(listed->name, "_etext") &&
           !text_equal(listed->name, "_einittext") &&
           !(listed->extension && text_equal(listed->extension, "bpf"));
}

// ARM's mapping symbols, and the padding that half of an x86 kernel's symbols name.
static bool is_ignored(const char *line)
{
    const char *type = line + strcspn(line, " \n");
    return *type == ' ' && type[1] &&
           (starts_with(type + 2, " $") || starts_with(type + 2, " __pfx_"));
}

// A symbol that is no function gets an empty name, and so only ends the one before.
static void add_symbol(struct kallsyms *kallsyms, const struct listed *listed,
                       struct symbol_table *table)
{
    struct raw_symbol symbol = {
        .svma = listed->address,
        .size = MAX_FUNCTION_BYTES,
        .binding = listed->type == 'T'   ? BINDING_GLOBAL
                   : listed->type == 't' ? BINDING_LOCAL
                                         : BINDING_WEAK,
    };
    bool is_named = is_function(listed);
    if (is_named) {
        // Marks such as "_stext" and "__sched_text_start" share an address with a function.
        if (listed->name[0] == '_' &&
            (ends_with(listed->name, "text") || strstr(listed->name, "_text_")))
            symbol.kind = SYMBOL_LABEL;
        if (listed->extension)
            *id_map_slot(&kallsyms->extension_at, listed->address) =
                pool_id(&kallsyms->extensions, listed->extension, strlen(listed->extension));
    }
    symbol_table_add(table, symbol, is_named ? listed->name : "");
}

// Of the lines in this stretch of the text.
static void fill_table(struct kallsyms *kallsyms, size_t from, size_t to,
                       struct symbol_table *table)
{
    AUTO_FREE char *copy = xstrndup(buffer_text(&kallsyms->text) + from, to - from);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct listed listed;
        if (!is_ignored(line) && parse_line(line, &listed) && listed.address)
            add_symbol(kallsyms, &listed, table);
    }
    symbol_table_finish(table);
}

// False at the end.
static bool read_more(struct kallsyms *kallsyms)
{
    struct buffer *text = &kallsyms->text;
    vec_reserve(text, READ_BYTES);
    ssize_t got =
        kallsyms->fd < 0 || text->count > MAX_TEXT_BYTES
            ? 0
            : TEMP_FAILURE_RETRY(read(kallsyms->fd, text->items + text->count, READ_BYTES));
    if (got <= 0)
        close_descriptor(&kallsyms->fd);
    else
        text->count += (size_t)got;
    return got > 0;
}

static size_t line_start(const struct kallsyms *kallsyms, size_t at)
{
    const uint8_t *text = kallsyms->text.items, *newline = memrchr(text, '\n', at);
    return newline ? (size_t)(newline + 1 - text) : 0;
}

// Reads on until the text holds `wanted`, and returns where that ends; 0 if it never does.
static size_t read_until(struct kallsyms *kallsyms, const char *wanted)
{
    for (size_t from = 0, length = strlen(wanted);;) {
        const uint8_t *text = (const uint8_t *)buffer_text(&kallsyms->text);
        const uint8_t *found = memmem(text + from, kallsyms->text.count - from, wanted, length);
        if (found)
            return (size_t)(found - text) + length;
        from = subtract_saturating(kallsyms->text.count, length);
        if (!read_more(kallsyms))
            return 0;
    }
}

// The address on the line that ends here, or 0 for the start.
static uint64_t address_before(struct kallsyms *kallsyms, size_t end)
{
    return end ? address_in(buffer_text(&kallsyms->text) + line_start(kallsyms, end - 1)) : 0;
}

// kptr_restrict shows every address as zero, but some data truly is there.
static bool shows_addresses(struct kallsyms *kallsyms)
{
    return address_before(kallsyms, read_until(kallsyms, " T ")) != 0;
}

struct kallsyms *kallsyms_read(const char *path, const struct module_identity *kernel, bool is_live)
{
    int fd = is_live || kernel->anchor_address ? open_regular(path, NULL) : -1;
    if (fd < 0)
        return NULL;
    struct kallsyms *kallsyms = xmalloc(sizeof *kallsyms);
    *kallsyms = (struct kallsyms){.fd = fd, .is_live = is_live};
    vec_reserve(&kallsyms->text, USUAL_TEXT_BYTES);
    bool is_usable = shows_addresses(kallsyms);
    if (is_usable && !is_live) {
        AUTO_FREE char *anchor =
            kernel->anchor_symbol ? xasprintf(" %s\n", kernel->anchor_symbol) : NULL;
        uint64_t address = anchor ? address_before(kallsyms, read_until(kallsyms, anchor)) : 0;
        kallsyms->slide = kernel->anchor_address - address;
        is_usable = address != 0;
    }
    if (!is_usable) {
        kallsyms_close(kallsyms);
        return NULL;
    }
    kallsyms->core_bytes = read_until(kallsyms, " _etext\n");
    kallsyms->core_end = address_before(kallsyms, kallsyms->core_bytes);
    return kallsyms;
}

static bool is_running(const struct module_search *options, const struct module_identity *kernel)
{
    CLEANUP(buffer_free) struct buffer notes = {0};
    if (options->is_live || !kernel->build_id.size ||
        !read_file("/sys/kernel/notes", MAX_NOTES_BYTES, &notes, NULL))
        return is_recorded_release(options);
    size_t offset;
    struct build_id own =
        build_id_in_notes(cursor_over(notes.items, notes.count, false), 4, &offset);
    return build_id_equal(&own, &kernel->build_id);
}

struct kallsyms *kallsyms_open(const struct module_search *options,
                               const struct module_identity *kernel)
{
    struct kallsyms *own = is_running(options, kernel)
                               ? kallsyms_read("/proc/kallsyms", kernel, options->is_live)
                               : NULL;
    AUTO_FREE char *cached = own ? NULL : perf_cache_path(&kernel->build_id, "kallsyms");
    return cached ? kallsyms_read(cached, kernel, false) : own;
}

void kallsyms_close(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    close_descriptor(&kallsyms->fd);
    buffer_free(&kallsyms->text);
    pool_free(&kallsyms->core_names);
    symbol_table_free(&kallsyms->rest);
    pool_free(&kallsyms->extensions);
    id_map_free(&kallsyms->extension_at);
    free(kallsyms);
}

// From the lines of the nearest symbol, of its aliases, and of the next, which ends it.
static bool find_in_core(struct kallsyms *kallsyms, uint64_t address, struct symbol *ret)
{
    if (address - kallsyms->last_in_core.svma < kallsyms->last_in_core.size) {
        *ret = kallsyms->last_in_core;
        return true;
    }
    const char *text = buffer_text(&kallsyms->text);
    size_t from = count_before(i, kallsyms->core_bytes, address_before(kallsyms, i + 1) <= address),
           to = from;
    while (from && is_ignored(text + (from = line_start(kallsyms, from - 1))))
        continue;
    while (from && address_before(kallsyms, from) == address_in(text + from))
        from = line_start(kallsyms, from - 1);
    for (bool goes_on = true; goes_on && to < kallsyms->core_bytes;) {
        goes_on = is_ignored(text + to);
        to += strcspn(text + to, "\n") + 1;
    }
    CLEANUP(symbol_table_free) struct symbol_table table = {0};
    fill_table(kallsyms, from, to, &table);
    if (!symbol_table_find(&table, address, ret))
        return false;
    ret->name = pool_text(&kallsyms->core_names, ret->name);
    kallsyms->last_in_core = *ret;
    return true;
}

static bool find_listed(struct kallsyms *kallsyms, uint64_t address, struct symbol *ret)
{
    if (address < kallsyms->core_end && find_in_core(kallsyms, address, ret))
        return true;
    if (!kallsyms->has_rest) {
        while (read_more(kallsyms))
            continue;
        fill_table(kallsyms, kallsyms->core_bytes, kallsyms->text.count, &kallsyms->rest);
        kallsyms->text.count = kallsyms->core_bytes;
    }
    kallsyms->has_rest = true;
    return symbol_table_find(&kallsyms->rest, address, ret);
}

// The path is "[snd_hda]", or a file such as ".../snd-hda.ko.xz".
static bool is_path_of_extension(const char *path, const char *extension)
{
    const char *name = path[0] == '[' ? path + 1 : path_basename(path);
    for (; *extension; name++, extension++)
        if (*name != *extension && !(*name == '-' && *extension == '_'))
            return false;
    return !*name || *name == ']' || *name == '.';
}

enum module_gap kallsyms_find(struct kallsyms *kallsyms, const struct module_identity *owner,
                              uint64_t address, struct symbol *ret)
{
    // Extensions are placed anew at each boot, and not by the kernel's slide.
    if (owner->kind == MODULE_KERNEL_EXTENSION && kallsyms->slide)
        return GAP_KERNEL_HIDDEN;
    struct symbol symbol;
    if (!find_listed(kallsyms, address - kallsyms->slide, &symbol))
        return GAP_NO_SYMBOL;
    if (symbol.size == MAX_FUNCTION_BYTES)
        symbol.size = PAGE_BYTES - symbol.svma % PAGE_BYTES;
    uint32_t extension = id_map_get(&kallsyms->extension_at, symbol.svma);
    symbol.svma += kallsyms->slide;
    bool is_owners =
        owner->kind == MODULE_KERNEL
            ? extension == NO_ID || kallsyms->is_live
            : extension != NO_ID &&
                  is_path_of_extension(owner->path, kallsyms->extensions.strings.items[extension]);
    if (!is_owners || address - symbol.svma >= symbol.size)
        return GAP_NO_SYMBOL;
    *ret = symbol;
    return GAP_NONE;
}
