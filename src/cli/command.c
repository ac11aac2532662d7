#include "cli/command.h"

#include "base/buffer.h"
#include "base/text.h"

#include <inttypes.h>

static const struct option_spec help_option[] = {{"help", 'h'}, {0}};

// By its name if `letter` is 0.
static const struct option_spec *find_option(const struct command *command, char letter,
                                             const char *name, size_t length)
{
    const struct option_spec *lists[] = {command->options, command->shared_options, help_option};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct option_spec *spec = lists[i]; spec && spec->name; spec++)
            if (letter ? spec->letter == letter
                       : strncmp(spec->name, name, length) == 0 && !spec->name[length])
                return spec;
    return NULL;
}

// `attached` is a value in the option's own word, or NULL.
static bool add_option(struct call *call, const struct option_spec *spec, const char *attached,
                       char ***words)
{
    if (!spec->value && attached)
        return fail(&call->err, ERR_USAGE, "--%s takes no value", spec->name);
    if (spec->value && !attached && !(*words)[1])
        return fail(&call->err, ERR_USAGE, "--%s needs a value: %s", spec->name, spec->value);
    const char *value = !spec->value ? "" : attached ? attached : *++*words;
    vec_push(&call->options, (struct given_option){spec, value});
    return true;
}

static bool parse_long(struct call *call, char ***words)
{
    const char *name = **words + 2, *equals = strchr(name, '=');
    size_t length = equals ? (size_t)(equals - name) : strlen(name);
    const struct option_spec *spec = find_option(call->command, 0, name, length);
    if (!spec)
        return fail(&call->err, ERR_USAGE, "unknown option --%.*s", (int)length, name);
    return add_option(call, spec, equals ? equals + 1 : NULL, words);
}

static bool parse_short(struct call *call, char ***words)
{
    for (const char *letter = **words + 1; *letter; letter++) {
        const struct option_spec *spec = find_option(call->command, *letter, NULL, 0);
        if (!spec)
            return fail(&call->err, ERR_USAGE, "unknown option -%c", *letter);
        if (spec->value)
            return add_option(call, spec, letter[1] ? letter + 1 : NULL, words);
        add_option(call, spec, NULL, words);
    }
    return true;
}

bool call_parse(struct call *call, char **words)
{
    for (bool takes_options = true; *words; words++) {
        const char *word = *words;
        if (!takes_options || word[0] != '-' || !word[1]) {
            vec_push(&call->operands, *words);
            takes_options &= !call->command->runs_program;
        } else if (text_equal(word, "--")) {
            takes_options = false;
        } else if (!(word[1] == '-' ? parse_long(call, &words) : parse_short(call, &words))) {
            return false;
        }
    }
    vec_push(&call->operands, NULL);
    call->operands.count--;
    if (!call->command->runs_program && call->operands.count > call->command->max_operands)
        return fail(&call->err, ERR_USAGE, "unexpected argument '%s'",
                    call->operands.items[call->command->max_operands]);
    return true;
}

void call_free(struct call *call)
{
    vec_free(&call->options);
    vec_free(&call->operands);
    vec_free(&call->jit_paths);
    warnings_free(&call->warnings);
}

const char *option_text(const struct call *call, const char *name)
{
    for (size_t i = call->options.count; i--;)
        if (text_equal(call->options.items[i].spec->name, name))
            return call->options.items[i].value;
    return NULL;
}

static bool refuse(struct call *call, const char *name, const char *wanted)
{
    return fail(&call->err, ERR_USAGE, "--%s takes %s, not '%s'", name, wanted,
                option_text(call, name));
}

static bool option_in_range(struct call *call, const char *name,
                            bool (*parse)(const char *, uint64_t *), uint64_t min, uint64_t max,
                            uint64_t *ret)
{
    const char *text = option_text(call, name);
    if (!text || (parse(text, ret) && *ret >= min && *ret <= max))
        return true;
    AUTO_FREE char *wanted = max >= UINT32_MAX
                                 ? xasprintf("a whole number of at least %" PRIu64, min)
                                 : xasprintf("a number from %" PRIu64 " to %" PRIu64, min, max);
    return refuse(call, name, wanted);
}

bool option_number(struct call *call, const char *name, uint64_t min, uint64_t max, uint64_t *ret)
{
    return option_in_range(call, name, parse_decimal, min, max, ret);
}

bool option_size(struct call *call, const char *name, uint64_t min, uint64_t max,
                 uint64_t *ret_bytes)
{
    return option_in_range(call, name, parse_size, min, max, ret_bytes);
}

bool option_percent(struct call *call, const char *name, double *ret_share)
{
    const char *text = option_text(call, name);
    if (!text)
        return true;
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && !text_equal(end, "%")) || !(percent >= 0 && percent <= 100))
        return refuse(call, name, "a percentage from 0 to 100");
    *ret_share = percent / 100;
    return true;
}

bool option_duration(struct call *call, const char *name, uint64_t *ret_ns)
{
    const char *text = option_text(call, name);
    return !text || (parse_duration(text, ret_ns) && *ret_ns) ||
           refuse(call, name, "a duration such as 10, 500ms or 2m");
}

bool option_choice(struct call *call, const char *name, const char *const *choices, int *ret_index)
{
    const char *text = option_text(call, name);
    if (!text)
        return true;
    CLEANUP(buffer_free) struct buffer wanted = {0};
    for (int i = 0; choices[i]; i++) {
        if (text_equal(text, choices[i])) {
            *ret_index = i;
            return true;
        }
        buffer_format(&wanted, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return refuse(call, name, buffer_text(&wanted));
}

bool option_limit(struct call *call, const char *name, size_t text_default, size_t json_default,
                  size_t *ret)
{
    uint64_t limit = option_given(call, "json") ? json_default : text_default;
    if (!option_number(call, name, 0, UINT32_MAX, &limit))
        return false;
    *ret = limit ? (size_t)limit : SIZE_MAX;
    return true;
}
