// Start-up.
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct process process;

#define AS_STRING(name) #name,
static const char *const next_names[] = {NEXT_FUNCTIONS(AS_STRING)};
static void *_Atomic next_functions[NEXT_COUNT];

void *find_next(enum next_function function)
{
    if (!next_functions[function])
        next_functions[function] = dlsym(RTLD_NEXT, next_names[function]);
    return next_functions[function];
}

bool is_next_found(enum next_function function)
{
    return next_functions[function] != NULL;
}

// ASan refuses to start behind a preloaded library, lest that replace the allocator. We do not.
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

static bool read_scratch_variable(void)
{
    const char *value = user_setting(SCRATCH_VARIABLE);
    if (!value || asprintf(&process.scratch_entry, SCRATCH_VARIABLE "=%s", value) < 0)
        return false;
    char *next = entry_value(process.scratch_entry, SCRATCH_VARIABLE);
    process.around_scratch.device = strtoull(next, &next, 10);
    if (*next != ':')
        return false;
    process.around_scratch.inode = strtoull(next + 1, &next, 10);
    process.scratch = next + 1;
    return starts_with(next, ":/");
}

static void hide_our_variables(void)
{
    environment_remove(HIDDEN_VARIABLE);
    environment_remove(SCRATCH_VARIABLE);
    environment_remove(TIMER_VARIABLE);
    environment_remove(HOOKS_VARIABLE);
    char *list = (char *)user_setting("LD_PRELOAD");
    if (list)
        remove_preload_entry(list);
    if (list && !*list)
        environment_remove("LD_PRELOAD");
}

// Programs overwrite their arguments to change their title.
static char *const *copy_arguments(char *const *arguments)
{
    size_t count = count_strings(arguments), size = (count + 1) * sizeof(char *);
    for (size_t i = 0; i < count; i++)
        size += strlen(arguments[i]) + 1;
    char **copy = calloc(1, size);
    char *next = copy ? (char *)(copy + count + 1) : NULL;
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = next;
        next = stpcpy(next, arguments[i]) + 1;
    }
    return copy;
}

static void join_recording(char *const *arguments)
{
    Dl_info self;
    timer_join();
    const char *timer = user_setting(TIMER_VARIABLE), *hooks = user_setting(HOOKS_VARIABLE);
    bool has_scratch = read_scratch_variable();
    if ((!has_scratch && !timer) || !dladdr(&process, &self) ||
        (timer && asprintf(&process.timer_entry, TIMER_VARIABLE "=%s", timer) < 0) ||
        (hooks && asprintf(&process.hooks_entry, HOOKS_VARIABLE "=%s", hooks) < 0))
        return;
    process.library = (char *)self.dli_fname;
    process.loader = own_loader();
    process.arguments = copy_arguments(arguments);
    process.is_recorded = has_scratch && process.arguments && process.arguments[0];
    if (process.arguments && process.arguments[0])
        hooks_start();
    if (user_setting(HIDDEN_VARIABLE))
        hide_our_variables();
    for (struct runtime_switch *const *row = switches; process.is_recorded && *row; row++)
        if ((*row)->start)
            (*row)->start();
}

// glibc passes a constructor the program's arguments. Other C libraries pass nothing.
__attribute__((constructor)) static void start(int count, char **arguments)
{
    (void)count;
    int saved_errno = errno;
    for (int function = 0; function < NEXT_COUNT; function++)
        find_next(function);
    if (dlsym(RTLD_DEFAULT, "gnu_get_libc_version"))
        join_recording(arguments);
    dlerror(); // The program must not find our failed lookups.
    errno = saved_errno;
}
