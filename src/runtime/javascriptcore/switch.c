// Bun. It searches the environment for its engine's options and asks no getenv, so the variable
// really is added. It is taken out of every child's environment.
#include "preload/preload.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTION "JSC_useJITDump"

static char dump_entry[] = "BUN_" OPTION "=1";
static bool is_on;

static void start(void)
{
    if (!starts_with(base_name(process.arguments[0]), "bun") || user_setting(OPTION) ||
        user_setting("BUN_" OPTION) || !symbol_near(NULL, "napi_get_version"))
        return;
    // It refuses to start with an option that it does not know.
    if (!file_holds_text("/proc/self/exe", "generates JITDump side-data"))
        leave_note("off-bun-old", "");
    else if ((is_on = divert_files("bun", DIVERT_DUMP)))
        environment_add(dump_entry);
}

static bool has_added(const char *entry)
{
    return is_on && strcmp(entry, dump_entry) == 0;
}

// Its dump is a temporary file, jit-TID-PID-XXXXXX, which libc opens without calling our `open`.
EXPORT int mkostemps(char *template, int suffixlen, int flags)
{
    if (!is_on || fnmatch("jit-[0-9]*-[0-9]*-XXXXXX*", base_name(template), 0) != 0)
        return NEXT(mkostemps)(template, suffixlen, flags);
    char name[sizeof "jit-2147483647.dump"];
    snprintf(name, sizeof name, "jit-%d.dump", getpid());
    struct private_file file;
    open_diverted(&file, name, O_CREAT | O_TRUNC);
    return stand_in_create(file, true);
}

EXPORT int mkostemp(char *template, int flags)
{
    return mkostemps(template, 0, flags);
}

struct runtime_switch bun_switch = {
    .programs = {"bun", "bunx"},
    .start = start,
    .has_added = has_added,
};
