#include "preload/preload.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/resource.h>
#include <unistd.h>

#define SETTING "opcache.jit_debug"

static const char *folder; // that holds our setting, until PHP has read it

static bool write_settings(void)
{
    static const char settings[] = SETTING "=32\n"; // a dump, and a map with it
    struct rlimit limit;                            // Passing it would raise SIGXFSZ.
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof settings) {
        note_file_error(EFBIG);
        return false;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jitsight.ini", folder);
    int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool is_written = write(fd, settings, sizeof settings - 1) == sizeof settings - 1;
    close(fd);
    return is_written;
}

static void remove_settings(void)
{
    if (folder)
        remove_folder(folder);
    folder = NULL;
}

// PHP calls this once its extensions are loaded, before the JIT starts. 0 is its word for success.
static int after_startup(void)
{
    remove_settings();
    rebind_file_functions("opcache.so");
    return 0;
}

// php.ini has been read by now. The scanned folders and the command line have not.
static bool has_user_setting(const void *asker)
{
    void *(*find_setting)(const char *, size_t) = symbol_near(asker, "cfg_get_entry");
    return any_argument_holds(SETTING) || (find_setting && find_setting(SETTING, strlen(SETTING)));
}

// An empty item in the list stands for PHP's own folder, and an empty list for none.
static const char *answer(const void *asker, const char *value)
{
    int (**hook)(void) = symbol_near(asker, "zend_post_startup_cb");
    if (!hook || *hook || has_user_setting(asker) ||
        !divert_files("php", DIVERT_DUMP | DISCARD_MAP) || !(folder = make_folder("php")))
        return NULL;
    if (!write_settings()) {
        remove_settings();
        return NULL;
    }
    *hook = after_startup;
    char *list;
    if (value)
        return join_options(folder, ':', value);
    return asprintf(&list, "%s:", folder) < 0 ? NULL : list;
}

// A file of the user's may set what we did.
static bool notice_settings(const char *path, int flags)
{
    (void)flags;
    if (folder && fnmatch("*.ini", path, 0) == 0 && !starts_with(path, folder) &&
        file_holds_line(path, SETTING)) {
        stop_diverting();
        leave_note(NOTE_WROTE_CODE, "php");
    }
    return false;
}

struct runtime_switch php_switch = {
    .programs = {"php"},
    .questions = {{.variable = "PHP_INI_SCAN_DIR", .answer = answer}},
    .symbol = "php_module_startup",
    .discards_file = notice_settings,
};
