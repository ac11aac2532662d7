// The variables by which runtimes give themselves away.
#include "preload/preload.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct question {
    const char *variable;
    const char *symbol; // that the asker must have, or NULL if the answer checks for itself
    answer_function *answer;
    // Other than these, later askers are the user's program, and get the true value.
    bool repeats_to_all, repeats_to_first_asker;
};

static const struct question questions[] = {
    {"NODE_OPTIONS", "node_module_register", answer_node},
    // Zulu 8 parses it twice, and only the second time counts.
    {"JAVA_TOOL_OPTIONS", "JNI_CreateJavaVM", answer_jvm, .repeats_to_first_asker = true},
    {"COREHOST_TRACE", NULL, answer_dotnet_host},
    {"DOTNET_HOST_TRACE", NULL, answer_dotnet_host},
    {"MONO_ENV_OPTIONS", "mono_main", answer_mono_options},
    {"MONO_DEBUG", "mono_main", answer_mono_debug},
    {"PYTHONPERFSUPPORT", "Py_Version", answer_python_map, .repeats_to_all = true},
    {"PYTHON_PERF_JIT_SUPPORT", "Py_Version", answer_python_dump, .repeats_to_all = true},
    {"RUBYOPT", "ruby_api_version", answer_ruby},
    {"PHP_INI_SCAN_DIR", "php_module_startup", answer_php},
    {"ENABLE_JITPROFILING", "jl_ver_major", answer_julia},
    {"JITDUMPDIR", "jl_ver_major", answer_julia_folder},
};

static const void *_Atomic first_askers[COUNT_OF(questions)];
static const char *_Atomic answers[COUNT_OF(questions)];

static const char *answer(size_t index, const void *asker, const char *value)
{
    const struct question *question = &questions[index];
    const void *first = first_askers[index];
    if (first)
        return question->repeats_to_all || (question->repeats_to_first_asker && asker == first)
                   ? answers[index]
                   : NULL;
    if ((question->symbol && !symbol_near(asker, question->symbol)) ||
        !atomic_compare_exchange_strong(&first_askers[index], &first, asker))
        return NULL;
    answers[index] = question->answer(asker, value);
    return answers[index];
}

EXPORT char *getenv(const char *name)
{
    // Allocators read their options as they start, when nothing can be looked up yet.
    char *value =
        is_next_found(NEXT_getenv) ? NEXT(getenv)(name) : environment_value(environ, name);
    for (size_t i = 0; process.is_recorded && i < COUNT_OF(questions); i++) {
        if (name[0] == questions[i].variable[0] && strcmp(name, questions[i].variable) == 0) {
            int saved_errno = errno;
            const char *ours = answer(i, __builtin_return_address(0), value);
            errno = saved_errno;
            return ours ? (char *)ours : value;
        }
    }
    return value;
}

const char *join_options(const char *ours, char separator, const char *theirs)
{
    char *joined;
    if (!theirs || !*theirs)
        return strdup(ours);
    return asprintf(&joined, "%s%c%s", ours, separator, theirs) < 0 ? NULL : joined;
}
