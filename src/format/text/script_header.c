#include "format/text/script_header.h"

#include "event/clock.h"

#define RECORD_PREFIX "PERF_RECORD_"

// With the blanks before it.
static size_t padded_width(const char *start, struct piece word)
{
    while (word.at > start && is_blank(word.at[-1]))
        word.at--;
    return piece_length(word);
}

static bool fills_field(const char *line, struct piece word, size_t width)
{
    size_t padded = padded_width(line, word);
    return padded > width || (padded == width && word.end - padded == line);
}

// time = SECONDS "." 3 to 9 digits
static bool is_time(struct piece word, uint64_t *ret_ns)
{
    uint64_t seconds, fraction;
    if (!take_decimal(&word, &seconds) || !take_prefix(&word, ".") || piece_length(word) < 3 ||
        piece_length(word) > 9 || !is_decimal(word, &fraction) ||
        seconds >= UINT64_MAX / NS_PER_SECOND)
        return false;
    for (size_t digits = piece_length(word); digits < 9; digits++)
        fraction *= 10;
    *ret_ns = seconds * NS_PER_SECOND + fraction;
    return true;
}

// The next word that ends in a colon, without it. `from` moves past it.
static bool next_label(struct piece line, const char **from, struct piece *ret)
{
    for (const char *colon; (colon = memchr(*from, ':', (size_t)(line.end - *from)));) {
        *from = colon + 1;
        if ((*from == line.end || is_blank(**from)) && colon > line.at && !is_blank(colon[-1])) {
            *ret = take_last_word(&(struct piece){line.at, colon});
            return true;
        }
    }
    return false;
}

static bool is_cpu(struct piece word)
{
    uint64_t cpu;
    return piece_length(word) >= 5 && take_prefix(&word, "[") && take_suffix(&word, "]") &&
           (is_decimal(word, &cpu) || piece_is(word, "-01"));
}

static bool is_task(struct piece word, struct script_header *ret)
{
    uint32_t first, second;
    if (!take_id(&word, &first))
        return false;
    bool has_both = take_prefix(&word, "/");
    if ((has_both && !take_id(&word, &second)) || !is_empty(word))
        return false;
    ret->has_tid = true;
    ret->has_pid = has_both;
    ret->pid = first;
    ret->tid = has_both ? second : first;
    return true;
}

static bool consists_of(struct piece word, const char *characters)
{
    for (const char *at = word.at; at < word.end; at++)
        if (!*at || !strchr(characters, *at))
            return false;
    return !is_empty(word);
}

// The time of day and the `misc` letters count as such only after an id or a CPU.
static struct piece without_extras(struct piece text)
{
    struct piece rest = text, word = take_last_word(&rest);
    if (piece_length(word) > 8 && word.at[2] == ':' && consists_of(word, "0123456789:.") &&
        consists_of(take_last_word(&rest), "0123456789-")) {
        text = rest;
        word = take_last_word(&rest);
    }
    if (!consists_of(word, "KUHGgMESp"))
        return text;
    struct piece before = take_last_word(&(struct piece){rest.at, rest.end});
    return is_cpu(before) || is_task(before, &(struct script_header){0}) ? rest : text;
}

// Read from the right, since a name may hold anything.
static void parse_task(struct piece text, const struct script_layout *layout,
                       struct script_header *ret)
{
    const char *line = text.at;
    struct piece whole = trimmed(text);
    bool is_lone_name = whole.at > line && whole.end - line == NAME_WIDTH && layout->lacks_tid;
    if (!is_lone_name) {
        struct piece rest = text = without_extras(text), word = take_last_word(&rest);
        ret->has_cpu = !layout->lacks_cpu && is_cpu(word);
        if (ret->has_cpu) {
            text = rest;
            word = take_last_word(&rest);
        }
        const char *slash = memchr(word.at, '/', piece_length(word));
        struct piece first_id = {word.at, slash ? slash : word.end};
        if ((!layout->lacks_tid || fills_field(line, first_id, ID_WIDTH)) && is_task(word, ret))
            text = rest;
    }
    ret->name = trimmed(text);
}

static bool is_event(struct piece word)
{
    uint64_t time_ns;
    return !is_empty(word) && !is_time(word, &time_ns);
}

static void parse_after_time(struct piece rest, struct script_header *ret)
{
    ret->rest = rest;
    struct piece word = take_word(&rest);
    if (take_prefix(&word, RECORD_PREFIX)) {
        ret->is_record = true;
        ret->rest.at = word.at;
        return;
    }
    uint64_t number;
    if (is_decimal(word, &number) && !fills_field(ret->rest.at, word, ADDRESS_WIDTH)) {
        struct piece after_number = rest;
        word = take_word(&rest);
        // Followed by a symbol, the number is an address in text that has lost its padding.
        if (!is_empty(word) && word.end[-1] != ':' && !is_hex(word, &(uint64_t){0}) &&
            !take_prefix(&(struct piece){word.at, word.end}, "0x"))
            return;
        ret->has_period = true;
        ret->period = number;
        ret->rest = after_number;
    }
    if (take_suffix(&word, ":") && is_event(word)) {
        ret->event = word;
        ret->rest = rest;
    }
}

bool parse_timed_header(struct piece line, const struct script_layout *layout,
                        struct script_header *ret)
{
    *ret = (struct script_header){0};
    const char *from = line.at, *name = trimmed(line).at;
    struct piece time = {0};
    // What looks like a time within a name's length may be part of the name.
    for (struct piece word;
         (!ret->has_time || time.end - name < NAME_WIDTH) && next_label(line, &from, &word);) {
        if (is_time(word, &ret->time_ns)) {
            ret->has_time = true;
            time = word;
        } else if (word.end - name >= NAME_WIDTH) {
            break;
        }
    }
    if (layout->lacks_time && ret->has_time && time.end - name < NAME_WIDTH)
        ret->has_time = false;
    if (!ret->has_time)
        return false;
    parse_task((struct piece){line.at, time.at}, layout, ret);
    parse_after_time((struct piece){time.end + 1, line.end}, ret);
    return true;
}

// Where the padding of the first address or the first branch begins, or the line's end.
static const char *start_of_rest(struct piece line)
{
    struct piece rest = line;
    for (const char *before = rest.at; !is_empty(rest); before = rest.at) {
        struct piece word = take_word(&rest);
        uint64_t address;
        size_t width = ADDRESS_WIDTH + (before > line.at);
        if ((is_hex(word, &address) && (size_t)(word.end - before) > width) ||
            (take_prefix(&word, "0x") && take_hex(&word, &address) &&
             (take_prefix(&word, "/0x") || take_prefix(&word, "("))))
            return before;
    }
    return line.end;
}

// A name may hold a label too, so one that follows a number or ends the fields is preferred.
static struct piece find_event(struct piece fields)
{
    struct piece found = {0};
    const char *from = fields.at, *end = trimmed(fields).end;
    for (struct piece word; next_label(fields, &from, &word);) {
        struct piece before = take_last_word(&(struct piece){fields.at, word.at});
        if (from == end)
            return word;
        if (!found.at && is_event(word) &&
            (is_cpu(before) || is_task(before, &(struct script_header){0})))
            found = word;
    }
    return found;
}

void parse_untimed_header(struct piece line, const struct script_layout *layout,
                          struct script_header *ret)
{
    *ret = (struct script_header){0};
    const char *record = piece_find(line, RECORD_PREFIX);
    if (record && (record == line.at || is_blank(record[-1]))) {
        ret->is_record = true;
        ret->rest = (struct piece){record + strlen(RECORD_PREFIX), line.end};
        return;
    }
    struct piece fields = {line.at, start_of_rest(line)};
    struct piece event = layout->lacks_event ? (struct piece){0} : find_event(fields);
    ret->rest = (struct piece){event.at ? event.end + 1 : fields.end, line.end};
    if (event.at) {
        ret->event = event;
        fields.end = event.at;
    }
    struct piece rest = fields, word = take_last_word(&rest);
    bool ends_name = word.end - line.at == NAME_WIDTH && is_empty(trimmed(rest));
    if (!ends_name && fills_field(line.at, word, PERIOD_WIDTH) && is_decimal(word, &ret->period)) {
        ret->has_period = true;
        fields = rest;
    }
    parse_task(fields, layout, ret);
}

// Other fields, such as `addr` and a tracepoint's, may come before it, and `phys_addr` after it.
struct piece find_sampled_address(struct piece rest)
{
    const char *found = NULL, *end = trimmed(rest).end;
    uint64_t address;
    for (struct piece left = rest; !is_empty(left);) {
        const char *before = left.at;
        struct piece word = take_word(&left);
        if (found && piece_is(word, "=>")) {
            rest.end = before;
            break;
        }
        if (word.end - before <= ADDRESS_WIDTH || !is_hex(word, &address))
            continue;
        if (found && before[-1] == ')' && word.end == end)
            rest.end = before;
        else
            found = word.at;
    }
    struct piece left = rest, first = take_word(&left);
    if (!found && is_hex(first, &address))
        found = first.at;
    return trimmed((struct piece){found ? found : rest.end, rest.end});
}
