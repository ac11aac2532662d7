// The filter of `--focus`, which goes by the names of functions and their paths.
#include "base/text.h"
#include "profile/names.h"

#include <regex.h>

struct search {
    const struct profile *profile;
    const char *pattern;
    const char *const *files; // by function
    regex_t regex;
};

typedef bool function_test(const struct search *search, const struct function *function);

static bool name_matches(const struct search *search, const struct function *function)
{
    return regexec(&search->regex, function->name, 0, NULL, 0) == 0;
}

// A signature has the class and the package.
static bool signature_matches(const struct search *search, const struct function *function)
{
    return function->signature && regexec(&search->regex, function->signature, 0, NULL, 0) == 0;
}

static bool path_matches(const struct search *search, const struct function *function)
{
    const char *file = search->files[function - search->profile->functions.items];
    const char *path = !file && function->module ? function->library : file;
    return path && regexec(&search->regex, path, 0, NULL, 0) == 0;
}

static bool name_or_path_matches(const struct search *search, const struct function *function)
{
    return name_matches(search, function) || path_matches(search, function);
}

// For a name that was pasted from a report, such as "lambda$main$0".
static bool holds_pattern(const struct search *search, const struct function *function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return strstr(function_with_class(function, &text), search->pattern) ||
           (function->signature && strstr(function->signature, search->pattern));
}

// Returns whether any passes.
static bool test_all(const struct search *search, function_test *test, bool *ret)
{
    bool has_match = false;
    for (size_t i = 0; i < search->profile->functions.count; i++)
        has_match |= ret[i] = test(search, &search->profile->functions.items[i]);
    return has_match;
}

// "Main" finds a runtime's own ThreadMain, though the user's class was meant.
static bool hides_class(const struct search *search, const bool *matches)
{
    bool has_method = false;
    for (size_t i = 0; i < search->profile->functions.count; i++) {
        const struct function *function = &search->profile->functions.items[i];
        if (!text_equal(function->library, JIT_LIBRARY))
            continue;
        if (matches[i])
            return false;
        has_method = has_method || signature_matches(search, function);
    }
    return has_method;
}

static bool *find_matches(const struct search *search)
{
    const struct source *source = search->profile->replay.source;
    bool *matches = xcalloc(search->profile->functions.count, sizeof *matches);
    // With a slash a path is meant, though a regular expression's name may hold one too.
    if (test_all(search, strchr(search->pattern, '/') ? name_or_path_matches : name_matches,
                 matches)) {
        if (hides_class(search, matches))
            warn_of(source->warnings,
                    "%s: --focus '%s' chose native functions by name, and no class; for a class, "
                    "add what follows it in a signature, such as '\\.'",
                    source->name, search->pattern);
    } else if (!test_all(search, signature_matches, matches) &&
               !test_all(search, path_matches, matches) &&
               !test_all(search, holds_pattern, matches)) {
        warn_of(source->warnings, "%s: no sampled function matches --focus '%s'", source->name,
                search->pattern);
    }
    return matches;
}

static bool is_ascii(const char *text)
{
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

static bool *find_paths(const struct search *search)
{
    bool *matches = xcalloc(search->profile->functions.count, sizeof *matches);
    test_all(search, path_matches, matches);
    return matches;
}

// A flag for each function. NULL if the pattern is no regular expression.
static bool *functions_in_focus(const struct profile *profile, const char *pattern,
                                bool *(*find)(const struct search *search), struct error *err)
{
    // Bytes are faster, and also match a name that is not UTF-8.
    locale_t usual = uselocale(is_ascii(pattern) ? NULL : utf8_locale());
    AUTO_FREE const char **files = files_of_functions(profile);
    struct search search = {profile, pattern, files};
    bool *matches = NULL;
    int code = regcomp(&search.regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char cause[128];
        regerror(code, &search.regex, cause, sizeof cause);
        fail(err, ERR_USAGE, "--focus '%s' is no regular expression: %s", pattern, cause);
    } else {
        matches = find(&search);
        regfree(&search.regex);
    }
    uselocale(usual);
    return matches;
}

bool *paths_in_focus(const struct profile *profile, const char *pattern)
{
    struct error told_by_filter;
    return strchr(pattern, '/') ? functions_in_focus(profile, pattern, find_paths, &told_by_filter)
                                : NULL;
}

bool filter_by_function(struct profile *profile, const struct filter *filter, struct error *err)
{
    if (!filter->focus)
        return true;
    AUTO_FREE bool *matches = functions_in_focus(profile, filter->focus, find_matches, err);
    if (!matches)
        return false;
    AUTO_FREE bool *is_chosen = xcalloc(profile->tables.stacks.count, sizeof *is_chosen);
    AUTO_FREE bool *is_seen = xcalloc(profile->tables.stacks.count, sizeof *is_seen);
    vec_each (sample, &profile->tables.samples) {
        struct frame_walk walk = frames_from_leaf(profile, sample->stack);
        while (!is_seen[sample->stack] && !is_chosen[sample->stack] && next_frame(profile, &walk))
            is_chosen[sample->stack] = matches[profile->frames.items[walk.frame].function];
        is_seen[sample->stack] = true;
    }
    vec_keep_if(sample, &profile->tables.samples, is_chosen[sample->stack]);
    return true;
}
