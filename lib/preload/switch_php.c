// PHP. It loads its JIT with RTLD_DEEPBIND, which goes past our `open`, so its files are diverted
// by symbolic links in their usual places.
#include "preload/preload.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define SETTING "opcache.jit_debug"

static const char *folder; // while the links are in place
static char links[2][sizeof "/tmp/perf-2147483647.dump"];
static size_t link_count;

static bool write_settings(void)
{
    static const char settings[] = SETTING "=32\n"; // a dump, and a map with it
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jitsight.ini", folder);
    int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool is_written = write(fd, settings, sizeof settings - 1) == sizeof settings - 1;
    close(fd);
    return is_written;
}

static bool add_link(const char *kind, const char *extension)
{
    char *usual = links[link_count], ours[PATH_MAX], reminder[PATH_MAX];
    snprintf(usual, sizeof links[0], "/tmp/%s-%u.%s", kind, (unsigned)getpid(), extension);
    snprintf(ours, sizeof ours, "%s/%s", folder, base_name(usual));
    snprintf(reminder, sizeof reminder, "%s/%s" LINK_REMINDER, folder, base_name(usual));
    if (symlink(usual, reminder) != 0 || symlink(ours, usual) != 0)
        return false;
    link_count++;
    return true;
}

static void withdraw(void)
{
    while (link_count)
        unlink(links[--link_count]);
    remove_folder(folder);
    folder = NULL;
}

// php.ini has been read by now. The scanned folders and the command line have not.
static bool has_user_setting(const void *asker)
{
    void *(*find_setting)(const char *, size_t) = symbol_near(asker, "cfg_get_entry");
    return any_argument_holds(SETTING) || (find_setting && find_setting(SETTING, strlen(SETTING)));
}

// An empty item in the list stands for PHP's own folder, and an empty list for none.
const char *answer_php(const void *asker, const char *value)
{
    folder = has_user_setting(asker) ? NULL : make_folder("php");
    if (!folder)
        return NULL;
    if (!write_settings() || !add_link("jit", "dump") || !add_link("perf", "map")) {
        withdraw();
        return NULL;
    }
    char *list;
    if (value)
        return join_options(folder, ':', value);
    return asprintf(&list, "%s:", folder) < 0 ? NULL : list;
}

void notice_php_settings(const char *path)
{
    if (folder && path && fnmatch("*.ini", path, 0) == 0 && !starts_with(path, folder) &&
        file_holds_line(path, SETTING))
        withdraw();
}
