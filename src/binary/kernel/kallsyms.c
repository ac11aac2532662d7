#include "binary/kernel/kallsyms.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/file_search.h"
#include "binary/symbol_table.h"

#include <stdio.h>

enum {
    MAX_NOTES_BYTES = 1 << 16,
    READ_BYTES = 64 * 1024,
    USUAL_SYMBOLS = 128 * 1024,
    USUAL_NAMES_BYTES = 3 << 20,
    // The list has no sizes. A longer stretch up to the next symbol is a hole, not a function.
    MAX_FUNCTION_BYTES = 256 * 1024,
    PAGE_BYTES = 4096,
};

struct kallsyms {
    struct symbol_table table;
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

// line = address:hex " " type " " name ["\t[" extension "]"] "\n"
static bool parse_line(char *line, struct listed *ret)
{
    char *end = line;
    for (ret->address = 0; *end > ' '; end++) // strtoull would take a third of all the parsing
        ret->address = ret->address << 4 | (*end <= '9' ? *end - '0' : *end - 'a' + 10);
    if (end[0] != ' ' || !end[1] || end[2] != ' ')
        return false;
    ret->type = end[1];
    ret->name = end + 3;
    end += 3 + strcspn(ret->name, "\t\n");
    ret->extension = starts_with(end, "\t[") ? end + 2 : NULL;
    if (ret->extension)
        end[strcspn(end, "]")] = '\0';
    *end = '\0';
    return true;
}

static bool is_function(const struct listed *listed)
{
    // BPF programs come and go, and are too far apart to take their sizes from each other.
    return strchr("tTwW", listed->type) &&
           (listed->name[0] != '_' ||
            (!text_equal(listed->name, "_etext") && !text_equal(listed->name, "_einittext"))) &&
           !(listed->extension && text_equal(listed->extension, "bpf"));
}

// A symbol that is no function gets an empty name, and so only ends the one before.
static void add_symbol(struct kallsyms *kallsyms, const struct listed *listed)
{
    // ARM's mapping symbols, and the padding that half of an x86 kernel's symbols name.
    if (listed->name[0] == '$' || starts_with(listed->name, "__pfx_"))
        return;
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
    symbol_table_add(&kallsyms->table, symbol, is_named ? listed->name : "");
}

// Returns the listed address of the anchor, or 0.
static uint64_t read_symbols(struct kallsyms *kallsyms, FILE *stream, const char *anchor)
{
    vec_reserve(&kallsyms->table.symbols, USUAL_SYMBOLS);
    vec_reserve(&kallsyms->table.own_strings, USUAL_NAMES_BYTES);
    uint64_t anchor_address = 0;
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stream) > 0;) {
        struct listed listed;
        if (!parse_line(line, &listed))
            continue;
        // kptr_restrict shows every address as zero, but some data truly is there.
        if (!listed.address && is_function(&listed))
            break;
        if (anchor && !anchor_address && text_equal(listed.name, anchor))
            anchor_address = listed.address;
        if (listed.address)
            add_symbol(kallsyms, &listed);
    }
    symbol_table_finish(&kallsyms->table);
    return anchor_address;
}

struct kallsyms *kallsyms_read(const char *path, const struct module_identity *kernel, bool is_live)
{
    int fd = is_live || kernel->anchor_address ? open_regular(path, NULL) : -1;
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (!stream) {
        close_descriptor(&fd);
        return NULL;
    }
    AUTO_FREE char *block = xmalloc(READ_BYTES);
    setvbuf(stream, block, _IOFBF, READ_BYTES);
    struct kallsyms *kallsyms = xcalloc(1, sizeof *kallsyms);
    uint64_t anchor_address = read_symbols(kallsyms, stream, kernel->anchor_symbol);
    fclose(stream);
    kallsyms->is_live = is_live;
    kallsyms->slide = is_live ? 0 : kernel->anchor_address - anchor_address;
    if (kallsyms->table.symbols.count && (is_live || anchor_address))
        return kallsyms;
    kallsyms_close(kallsyms);
    return NULL;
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
    symbol_table_free(&kallsyms->table);
    pool_free(&kallsyms->extensions);
    id_map_free(&kallsyms->extension_at);
    free(kallsyms);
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
    if (!symbol_table_find(&kallsyms->table, address - kallsyms->slide, &symbol))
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
