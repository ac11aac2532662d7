#include "format/text/script_record.h"

// As "%#x" prints it: zero has no prefix.
static bool take_number(struct piece *text, uint64_t *ret)
{
    take_prefix(text, "0x");
    return take_hex(text, ret);
}

static bool take_ids(struct piece *text, const char *divider, uint32_t *ret_pid, uint32_t *ret_tid)
{
    return take_id(text, ret_pid) && take_prefix(text, divider) && take_id(text, ret_tid);
}

// identity = "<" BUILD_ID ">" | MAJOR ":" MINOR INODE GENERATION
static bool parse_identity(struct piece text, struct mapping_event *ret)
{
    text = trimmed(text);
    if (!take_prefix(&text, "<")) {
        take_word(&text);
        return is_empty(text) || (is_decimal(take_word(&text), &ret->inode) &&
                                  is_decimal(take_word(&text), &ret->inode_generation));
    }
    struct build_id *id = &ret->build_id;
    for (uint64_t byte; piece_length(text) > 2 && id->size < BUILD_ID_MAX_BYTES; text.at += 2) {
        if (!is_hex((struct piece){text.at, text.at + 2}, &byte))
            return false;
        id->bytes[id->size++] = (uint8_t)byte;
    }
    return take_suffix(&text, ">");
}

// mapping = PID "/" TID ": [" START "(" SIZE ") @ " OFFSET [identity] "]: " PROTECTION PATH
static bool parse_mapping(struct piece text, struct event_log *log, struct space_event *ret)
{
    struct mapping_event *mapping = &ret->mapping;
    if (!take_ids(&text, "/", &ret->pid, &ret->tid) || !take_prefix(&text, ": [") ||
        !take_number(&text, &mapping->start) || !take_prefix(&text, "(") ||
        !take_number(&text, &mapping->size) || !take_prefix(&text, ") @ ") ||
        !take_number(&text, &mapping->file_offset))
        return false;
    const char *close = piece_find(text, "]: ");
    if (!close || !parse_identity((struct piece){text.at, close}, mapping))
        return false;
    text.at = close + strlen("]: ");
    struct piece protection = take_word(&text);
    // With build ids, perf gives the kernel's mappings no protection.
    mapping->is_executable = piece_find(protection, "x") || ret->pid == KERNEL_PID;
    take_prefix(&text, " ");
    mapping->path = pool_piece(&log->strings, text);
    return true;
}

// name = NAME ":" PID "/" TID
static bool parse_name(struct piece text, struct event_log *log, struct space_event *ret)
{
    const char *colon = memrchr(text.at, ':', piece_length(text));
    if (!colon)
        return false;
    ret->name = pool_piece(&log->strings, (struct piece){text.at, colon});
    text.at = colon + 1;
    return take_ids(&text, "/", &ret->pid, &ret->tid);
}

// task = PID ":" TID "):(" PARENT_PID ":" PARENT_TID ")"
static bool parse_task(struct piece text, struct event_log *log, struct space_event *ret)
{
    (void)log;
    return take_ids(&text, ":", &ret->pid, &ret->tid) && take_prefix(&text, "):(") &&
           take_ids(&text, ":", &ret->parent.pid, &ret->parent.tid) && take_prefix(&text, ")");
}

bool parse_record_line(struct piece text, uint64_t time_ns, struct event_log *log)
{
    static const struct {
        const char *prefix;
        enum space_change change;
        bool (*parse)(struct piece text, struct event_log *log, struct space_event *ret);
    } kinds[] = {
        {"MMAP ", SPACE_MAPPING, parse_mapping}, {"MMAP2 ", SPACE_MAPPING, parse_mapping},
        {"COMM: ", SPACE_NAME, parse_name},      {"COMM exec: ", SPACE_EXEC, parse_name},
        {"FORK(", SPACE_FORK, parse_task},       {"EXIT(", SPACE_EXIT, parse_task},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct space_event change = {.change = kinds[i].change, .time_ns = time_ns};
        if (!take_prefix(&text, kinds[i].prefix))
            continue;
        if (has_nul(text) || !kinds[i].parse(text, log, &change))
            return false;
        vec_push(&log->changes, change);
        return true;
    }
    uint64_t lost;
    if (take_prefix(&text, "LOST lost ") && take_decimal(&text, &lost))
        log->lost_samples = add_saturating(log->lost_samples, lost);
    return true;
}

void parse_comment_line(struct piece line, struct event_log *log)
{
    if (take_prefix(&line, "# hostname : "))
        log->host = pool_piece(&log->strings, trimmed(line));
    else if (take_prefix(&line, "# os release : "))
        log->kernel_release = pool_piece(&log->strings, trimmed(line));
    else if (take_prefix(&line, "# cmdline : "))
        log->command = pool_piece(&log->strings, trimmed(line));
    else if (take_prefix(&line, "# clockid: monotonic (") ||
             (take_prefix(&(struct piece){line.at, line.end}, "# event : ") &&
              (piece_find(line, ", clockid = 1,") || take_suffix(&line, ", clockid = 1"))))
        log->clocks.is_monotonic = true;
    else if (take_prefix(&line, "# arch : "))
        log->architecture = architecture_from_name(pool_piece(&log->strings, trimmed(line)));
}
