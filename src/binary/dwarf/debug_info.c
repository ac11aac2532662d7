#include "binary/dwarf/debug_info.h"

#include "base/map.h"
#include "base/search.h"
#include "base/text.h"
#include "binary/dwarf/die_names.h"
#include "binary/dwarf/range_index.h"
#include "binary/elf/extract.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>

enum { MAX_DIE_DEPTH = 1024 };

// A function's own code, or one inlined call within it.
struct scope {
    Dwarf_Die die;
    uint32_t caller; // NO_ID for a function's own code
    uint32_t depth;
    // Read on first use. `file` and `line` are those of the call, and so belong to the caller.
    bool is_described;
    struct source_frame described;
};

struct unit {
    bool is_indexed; // else the rest is empty
    Dwarf_Die die;   // the one with the lines: for split DWARF, the skeleton
    VEC(struct scope) scopes;
    range_index scope_ranges;
    // The linker leaves the lines of discarded functions at address 0, where libdw mixes them with
    // those of living code. Lines below this address cannot be trusted.
    uint64_t discarded_end;
};

struct dwarf_source {
    struct elf_extract extract;
    Dwarf *dwarf;
};

struct debug_info {
    struct file_search *search;
    const char *path;
    struct dwarf_source own, shared;
    uint64_t first_code_svma;

    struct id_map unit_numbers; // from the offset of a unit's DIE, for every unit seen so far
    VEC(struct unit) units;     // by number
    range_index unit_ranges;
    bool has_scanned_units;
    struct die_names die_names;
    struct string_pool strings;
};

static bool open_source(const struct elf_file *elf, struct warnings *warnings,
                        struct dwarf_source *ret)
{
    // Not locations, macros and name indexes, which are much of the bulk.
    static const char *const sections[] = {
        ".debug_info", ".debug_abbrev", ".debug_aranges",  ".debug_line",   ".debug_line_str",
        ".debug_str",  ".debug_addr",   ".debug_rnglists", ".debug_ranges", ".debug_str_offsets",
    };
    if (elf_extract_open(elf, sections, COUNT_OF(sections), &ret->extract))
        ret->dwarf = dwarf_begin_elf(ret->extract.elf, DWARF_C_READ, NULL);
    if (ret->extract.damaged)
        warn_of(warnings,
                "%s: section %s: is damaged or unpacks to more than the limit, so lines and "
                "inlined calls may be missing",
                held_file_path(elf->bytes), ret->extract.damaged);
    return ret->dwarf != NULL;
}

static void close_source(struct dwarf_source *source)
{
    dwarf_end(source->dwarf);
    elf_extract_close(&source->extract);
}

static void add_unit_range(struct debug_info *info, Dwarf_Off unit, uint64_t start, uint64_t end)
{
    uint32_t number = id_map_number(&info->unit_numbers, unit);
    if (number == info->units.count)
        vec_push(&info->units, (struct unit){0});
    if (start >= info->first_code_svma)
        range_index_add(&info->unit_ranges, start, end, number);
}

static void read_aranges(struct debug_info *info)
{
    Dwarf_Aranges *aranges;
    size_t count;
    if (dwarf_getaranges(info->own.dwarf, &aranges, &count) != 0)
        return;
    // Backwards, so that of the units that claim one merged function, the first wins.
    while (count--) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(aranges, count), &start, &size, &unit) == 0)
            add_unit_range(info, unit, start, start + size);
    }
    range_index_finish(&info->unit_ranges);
}

// .debug_aranges may list only some units, or none.
static void scan_units(struct debug_info *info)
{
    AUTO_VEC u64_vec unlisted = {0};
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(info->own.dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 && next > at;
         at = next)
        if (id_map_get(&info->unit_numbers, at + header_size) == NO_ID)
            vec_push(&unlisted, at + header_size);
    while (unlisted.count) {
        Dwarf_Off unit = unlisted.items[--unlisted.count];
        Dwarf_Die die;
        Dwarf_Addr base, start, end;
        if (dwarf_offdie(info->own.dwarf, unit, &die))
            for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
                add_unit_range(info, unit, start, end);
    }
    range_index_finish(&info->unit_ranges);
    info->has_scanned_units = true;
}

static uint64_t first_code_svma(const struct elf_file *elf)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < elf->sections.count; i++)
        if (elf->sections.items[i].flags & SHF_EXECINSTR)
            first = MIN(first, elf->sections.items[i].svma);
    return first;
}

struct debug_info *debug_info_open(struct file_search *search, const struct elf_file *elf)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    if (!open_source(elf, search->warnings, &info->own)) {
        debug_info_close(info);
        return NULL;
    }
    info->search = search;
    info->path = pool_text(&info->strings, held_file_path(elf->bytes));
    info->first_code_svma = first_code_svma(elf);
    struct elf_file *shared = find_shared_debug_file(search, elf);
    if (shared && open_source(shared, search->warnings, &info->shared))
        dwarf_setalt(info->own.dwarf, info->shared.dwarf);
    elf_file_close(shared);
    read_aranges(info);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    vec_each (unit, &info->units) {
        vec_free(&unit->scopes);
        vec_free(&unit->scope_ranges);
    }
    vec_free(&info->units);
    id_map_free(&info->unit_numbers);
    vec_free(&info->unit_ranges);
    close_source(&info->own);
    close_source(&info->shared);
    die_names_free(&info->die_names);
    pool_free(&info->strings);
    free(info);
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static uint32_t number_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) == 0
               ? (uint32_t)value
               : 0;
}

// Returns NO_ID if the DIE has no living code.
static uint32_t add_scope(const struct debug_info *info, struct unit *unit, Dwarf_Die *die,
                          uint32_t caller)
{
    uint32_t number = (uint32_t)unit->scopes.count;
    uint32_t depth = caller == NO_ID ? 1 : unit->scopes.items[caller].depth + 1;
    size_t ranges_before = unit->scope_ranges.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start < info->first_code_svma)
            unit->discarded_end = MAX(unit->discarded_end, end);
        else if (depth <= MAX_SOURCE_FRAMES)
            range_index_add(&unit->scope_ranges, start, end, number);
    if (unit->scope_ranges.count == ranges_before)
        return NO_ID;
    vec_push(&unit->scopes, (struct scope){.die = *die, .caller = caller, .depth = depth});
    return number;
}

// Functions may lie anywhere: in namespaces, in types, and in types within other functions.
static void index_children(const struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                           uint32_t scope, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t inner = scope;
        if (tag == DW_TAG_subprogram) {
            inner = add_scope(info, unit, &die, NO_ID);
        } else if (tag == DW_TAG_inlined_subroutine && scope != NO_ID) {
            uint32_t call = add_scope(info, unit, &die, scope);
            inner = call == NO_ID ? scope : call;
        }
        index_children(info, unit, &die, inner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

// libdw opens a .dwo file by itself, so it is let loose only on a path that cannot block.
static bool find_split_unit(struct debug_info *info, Dwarf_Die *skeleton, const char *name,
                            Dwarf_Die *ret)
{
    const char *folder = name[0] == '/' ? "" : text_of(skeleton, DW_AT_comp_dir);
    AUTO_FREE char *path = xasprintf("%s/%s", folder ? folder : ".", name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, ret, NULL, NULL, NULL) == 0 && ret->addr)
        return true;
    AUTO_FREE char *package = xasprintf("%s.dwp", info->path);
    if (stat(package, &status) == 0)
        warn_of(info->search->warnings,
                "%s: DWARF packages cannot be read, so inlined calls count in their callers; keep "
                "the .dwo files where the compiler wrote them",
                package);
    return false;
}

static void index_unit(struct debug_info *info, Dwarf_Off offset, struct unit *unit)
{
    unit->is_indexed = true;
    if (!dwarf_offdie(info->own.dwarf, offset, &unit->die))
        return;
    Dwarf_Attribute split_name;
    Dwarf_Die root = unit->die;
    if (dwarf_attr(&root, DW_AT_dwo_name, &split_name) ||
        dwarf_attr(&root, DW_AT_GNU_dwo_name, &split_name)) {
        const char *name = dwarf_formstring(&split_name);
        if (!name || !find_split_unit(info, &unit->die, name, &root))
            root = unit->die;
    }
    index_children(info, unit, &root, NO_ID, 0);
    range_index_finish(&unit->scope_ranges);
    elf_extract_trim(&info->own.extract);
}

// Valid until the next call.
static struct unit *unit_at(struct debug_info *info, uint64_t svma)
{
    uint32_t number = range_index_find(&info->unit_ranges, svma);
    if (number == NO_ID && !info->has_scanned_units) {
        scan_units(info);
        number = range_index_find(&info->unit_ranges, svma);
    }
    if (number == NO_ID)
        return NULL;
    struct unit *unit = &info->units.items[number];
    if (!unit->is_indexed)
        index_unit(info, info->unit_numbers.entries.items[number].key, unit);
    return unit->die.addr ? unit : NULL;
}

// libdw puts the compiler's working folder only before files that lie directly in it.
static const char *full_path(struct debug_info *info, Dwarf_Die *unit_die, const char *path)
{
    const char *folder = path && path[0] != '/' ? text_of(unit_die, DW_AT_comp_dir) : NULL;
    const char *rest = folder ? after_prefix(path, folder) : NULL;
    if (!folder || !*folder || (rest && *rest == '/'))
        return pool_text(&info->strings, path);
    return pool_format(&info->strings, "%s/%s", folder, path);
}

// The number counts in the unit that holds the attribute, which need not be the DIE's own.
static const char *file_of(struct debug_info *info, Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    Dwarf_Die unit_die;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) != 0 ||
        !dwarf_cu_die(found.cu, &unit_die, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5) || dwarf_getsrcfiles(&unit_die, &files, NULL) != 0)
        return NULL;
    return full_path(info, &unit_die, dwarf_filesrc(files, number, NULL, NULL));
}

static const char *symbol_of(struct debug_info *info, struct scope *scope)
{
    const char *linked = text_of(&scope->die, DW_AT_linkage_name);
    linked = linked ? linked : text_of(&scope->die, DW_AT_MIPS_linkage_name);
    const char *name = linked ? linked : text_of(&scope->die, DW_AT_name);
    if (!name || !*name)
        return NULL;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!linked && scope->caller != NO_ID) // else the symbol table names it
        die_names_qualify(&info->die_names, scope->die, &text);
    buffer_append(&text, name);
    return pool_text(&info->strings, buffer_text(&text));
}

static const struct source_frame *describe(struct debug_info *info, struct scope *scope)
{
    if (scope->is_described)
        return &scope->described;
    Dwarf_Die *die = &scope->die;
    scope->described = (struct source_frame){
        .symbol = symbol_of(info, scope),
        .file = file_of(info, die, DW_AT_call_file),
        .line = number_of(die, DW_AT_call_line),
        .declared_file = file_of(info, die, DW_AT_decl_file),
        .declared_line = number_of(die, DW_AT_decl_line),
    };
    scope->is_described = true;
    return &scope->described;
}

uint32_t debug_info_frames(struct debug_info *info, uint64_t svma,
                           struct source_frame ret[MAX_SOURCE_FRAMES])
{
    struct unit *unit = unit_at(info, svma);
    if (!unit)
        return 0;
    struct source_frame place = {0};
    Dwarf_Line *row = svma < unit->discarded_end ? NULL : dwarf_getsrc_die(&unit->die, svma);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        place.file = full_path(info, &unit->die, dwarf_linesrc(row, NULL, NULL));
        place.line = (uint32_t)line;
    }
    uint32_t count = 0;
    for (uint32_t at = range_index_find(&unit->scope_ranges, svma); at != NO_ID;) {
        const struct source_frame *scope = describe(info, &unit->scopes.items[at]);
        at = unit->scopes.items[at].caller;
        // A call whose name is out of reach, as in a missing dwz file, counts in its caller.
        if (scope->symbol || at == NO_ID)
            ret[count++] = (struct source_frame){scope->symbol, place.file, scope->declared_file,
                                                 place.line, scope->declared_line};
        place = *scope;
    }
    if (!count && place.file)
        ret[count++] = place;
    return count;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

static void add_row_boundaries(struct unit *unit, uint64_t start, uint64_t end, u64_vec *ret)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &rows, &count) != 0)
        return;
    size_t row = count_before(i, count, row_address(rows, i) <= start);
    for (; row < count && row_address(rows, row) < end; row++)
        vec_push(ret, row_address(rows, row));
}

void debug_info_boundaries(struct debug_info *info, uint64_t start, uint64_t end, u64_vec *ret)
{
    struct unit *unit = unit_at(info, start);
    if (!unit)
        return;
    vec_push(ret, start);
    add_row_boundaries(unit, start, end, ret);
    if (unit->discarded_end > start && unit->discarded_end < end)
        vec_push(ret, unit->discarded_end);
    const range_index *scopes = &unit->scope_ranges;
    for (size_t i = range_index_first_after(scopes, start - 1);
         i < scopes->count && scopes->items[i].start < end; i++) {
        vec_push(ret, scopes->items[i].start);
        if (scopes->items[i].end < end)
            vec_push(ret, scopes->items[i].end);
    }
}
