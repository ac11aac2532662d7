#include "format/text/script_frame.h"

#include "base/map.h"
#include "base/text.h"

#define UNKNOWN "[unknown]"

// Takes "+0x" HEX from the end.
static bool take_offset(struct piece *text, uint64_t *ret)
{
    struct piece digits = {text->end, text->end};
    while (digits.at > text->at && hex_digit(digits.at[-1]) >= 0)
        digits.at--;
    struct piece rest = {text->at, digits.at};
    if (!is_hex(digits, ret) || !take_suffix(&rest, "+0x"))
        return false;
    *text = rest;
    return true;
}

// The parenthesis that pairs with the last character, or else the one before a path.
static const char *last_group(struct piece text)
{
    if (is_empty(text) || text.end[-1] != ')')
        return NULL;
    size_t depth = 0;
    for (const char *at = text.end; at-- > text.at + 1;) {
        depth += *at == ')';
        if (*at == '(' && (!--depth || at[1] == '/') && is_blank(at[-1]))
            return at;
        if (!depth)
            break;
    }
    const char *path = piece_find(text, " (/");
    return path ? path + 1 : NULL;
}

static void take_library(struct piece *text, bool has_libraries, struct frame_text *ret)
{
    const char *open = last_group(*text);
    if (!open)
        return;
    struct piece inside = {open + 1, text->end - 1},
                 before = trimmed((struct piece){text->at, open});
    uint64_t offset;
    ret->is_inlined = piece_is(inside, "inlined");
    if (!ret->is_inlined && !has_libraries && *inside.at != '/' && *inside.at != '[' &&
        !take_offset(&before, &offset))
        return;
    text->end = open;
    take_offset(&inside, &offset); // the `dsoff` field
    take_suffix(&inside, " (deleted)");
    if (!ret->is_inlined)
        ret->library = inside;
}

bool parse_frame_text(struct piece text, bool has_libraries, struct frame_text *ret)
{
    *ret = (struct frame_text){0};
    text = trimmed(text);
    if (has_nul(text) || !is_hex(take_word(&text), &ret->address))
        return false;
    take_library(&text, has_libraries, ret);
    ret->symbol = trimmed(text);
    ret->has_symbol_offset = take_offset(&ret->symbol, &ret->symbol_offset);
    return true;
}

uint32_t pid_of_jit_library(const char *library)
{
    const char *name = path_basename(library);
    struct piece text = {name, name + strlen(name)};
    bool is_jit = (take_prefix(&text, "perf-") && take_suffix(&text, ".map")) ||
                  (take_prefix(&text, "jitted-") && take_suffix(&text, ".so"));
    uint32_t pid;
    return is_jit && take_id(&text, &pid) ? pid : 0;
}

static enum frame_kind kind_of(const struct named_frame *frame)
{
    static const char *const memories[] = {
        "//anon", "/anon_hugepage", "/dev/zero", "/memfd:", "[anon", "[JIT", "[heap]"};
    const char *library = frame->library;
    if (frame->address >> 63 && !(library && text_equal(library, "[vsyscall]")))
        return FRAME_KERNEL;
    if (!library)
        return FRAME_UNTOLD;
    const char *name = path_basename(library);
    if (starts_with(name, "[kernel") || starts_with(name, "vmlinux") || ends_with(name, ".ko"))
        return FRAME_KERNEL;
    for (size_t i = 0; i < COUNT_OF(memories); i++)
        if (starts_with(library, memories[i]))
            return FRAME_JIT;
    return pid_of_jit_library(library) ? FRAME_JIT : FRAME_NATIVE;
}

static const char *known_text(struct string_pool *strings, struct piece text)
{
    return is_empty(text) || piece_is(text, UNKNOWN) ? NULL : pool_piece(strings, text);
}

struct named_frame frame_of_text(const struct frame_text *text, bool is_in_chain,
                                 struct string_pool *strings)
{
    struct named_frame frame = {.symbol = known_text(strings, text->symbol),
                                .library = known_text(strings, text->library),
                                .address = text->address,
                                .symbol_offset = text->symbol_offset,
                                .outer = NO_ID,
                                .has_symbol_offset = text->has_symbol_offset,
                                .is_inlined = text->is_inlined};
    frame.kind = kind_of(&frame);
    frame.is_file_offset = is_in_chain && (frame.kind == FRAME_NATIVE || is_empty(text->library)) &&
                           frame.kind != FRAME_KERNEL;
    return frame;
}

// srcline = (FILE ":" LINE | LIBRARY "[" ADDRESS "]" | SYMBOL "+" OFFSET) [" (inlined)"]
bool parse_source_line(struct piece text, struct string_pool *strings, struct named_frame *frame)
{
    text = trimmed(text);
    frame->is_inlined |= take_suffix(&text, " (inlined)");
    struct piece digits = {text.end, text.end};
    while (digits.at > text.at && is_digit(digits.at[-1]))
        digits.at--;
    struct piece file = {text.at, digits.at};
    uint64_t line;
    if (!is_decimal(digits, &line))
        return take_suffix(&text, "]") || take_suffix(&text, ":?");
    if (!take_suffix(&file, ":"))
        return take_suffix(&file, "+");
    if (line && line <= UINT32_MAX && !is_empty(file) && !piece_is(file, "??")) {
        frame->file = pool_piece(strings, file);
        frame->line = (uint32_t)line;
    }
    return true;
}

static bool starts_branch(struct piece text)
{
    uint64_t address;
    return take_prefix(&text, "0x") && take_hex(&text, &address) &&
           (take_prefix(&text, "/") || take_prefix(&text, "(/") || take_prefix(&text, "(["));
}

// As `brstacksym` prints one, with no address to use.
static bool is_named_branch(struct piece word)
{
    return piece_find(word, "/P/-/") || piece_find(word, "/M/-/") || piece_find(word, "/-/-/");
}

const char *start_of_trailer(struct piece text)
{
    for (struct piece rest = text; !is_empty(rest);) {
        const char *before = rest.at;
        struct piece word = take_word(&rest);
        if (starts_branch(word) || piece_is(word, "ilen:") || piece_is(word, "insn:") ||
            is_named_branch(word) || take_prefix(&word, "ABI:"))
            return before;
    }
    return text.end;
}

// end = "0x" ADDRESS ["(" LIBRARY ")"] "/"
static bool take_branch_end(struct piece *text, uint64_t *ret)
{
    if (!take_prefix(text, "0x") || !take_hex(text, ret))
        return false;
    if (take_prefix(text, "(")) {
        const char *close = piece_find(*text, ")/");
        if (!close)
            return false;
        text->at = close + 1;
    }
    return take_prefix(text, "/");
}

// branch = end end ("M" | "P" | "-") more flags
bool parse_branches(struct piece trailer, u64_vec *ret)
{
    for (; trailer = trimmed(trailer), starts_branch(trailer); take_word(&trailer)) {
        uint64_t from, to;
        if (!take_branch_end(&trailer, &from) || !take_branch_end(&trailer, &to) ||
            is_empty(trailer) || is_blank(*trailer.at))
            return false;
        vec_push(ret, from);
        vec_push(ret, to);
        vec_push(ret, *trailer.at == 'M');
    }
    return true;
}

// What all the mappings of one file span.
struct file_extent {
    uint64_t first_address, end_address, end_offset;
};

static void widen(struct file_extent *extent, const struct mapping_event *mapping)
{
    if (!extent->end_address || mapping->start < extent->first_address)
        extent->first_address = mapping->start;
    extent->end_address = MAX(extent->end_address, add_saturating(mapping->start, mapping->size));
    extent->end_offset =
        MAX(extent->end_offset, add_saturating(mapping->file_offset, mapping->size));
}

// Positive if the frame can only be an offset, negative if it can only be an address.
static int vote(const struct named_frame *frame, const struct file_extent *extent)
{
    if (!extent->end_address)
        return frame->library && frame->address > UINT32_MAX ? -1 : 0;
    // Without its library, a high address may be one of JIT code, which is never an offset.
    bool is_address =
        frame->address >= extent->first_address && frame->address < extent->end_address;
    if (!frame->library && frame->address >= extent->end_offset)
        return 0;
    return (frame->address < extent->end_offset) - is_address;
}

void settle_chain_addresses(struct event_log *log)
{
    CLEANUP(id_map_free) struct id_map numbers = {0}; // of paths; NULL stands for all of them
    AUTO_FREE struct file_extent *extents = xcalloc(log->changes.count + 2, sizeof *extents);
    id_map_number(&numbers, 0);
    vec_each (change, &log->changes) {
        const struct mapping_event *mapping = &change->mapping;
        if (change->change != SPACE_MAPPING || change->pid == KERNEL_PID ||
            !mapping->is_executable || mapping->file_offset > UINT32_MAX)
            continue;
        widen(&extents[0], mapping);
        widen(&extents[id_map_number(&numbers, (uintptr_t)mapping->path)], mapping);
    }
    int64_t votes = 0;
    vec_each (frame, &log->named_frames) {
        uint32_t number = id_map_get(&numbers, (uintptr_t)frame->library);
        if (frame->is_file_offset)
            votes += vote(frame, &extents[MIN(number, log->changes.count + 1)]);
    }
    vec_each (frame, &log->named_frames)
        frame->is_file_offset &= votes >= 0 && frame->address <= UINT32_MAX;
}
