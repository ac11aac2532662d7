#include "base/planted_link.h"

#include "base/text.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_planted(const struct stat *link, const char *folder)
{
    struct stat around;
    return link->st_uid != geteuid() && stat(folder, &around) == 0 && (around.st_mode & S_ISVTX) &&
           (around.st_mode & S_IWOTH) && link->st_uid != around.st_uid;
}

static bool check_way(const char *path, int *links_left, struct error *err)
{
    for (const char *end = path; *end && *links_left;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *step = xstrndup(path, (size_t)(end - path));
        struct stat link;
        if (lstat(step, &link) != 0 || !S_ISLNK(link.st_mode))
            continue;
        AUTO_FREE char *folder = path_directory(step);
        if (is_planted(&link, folder))
            return fail(err, ERR_OS, "%s: is another user's symbolic link, so it is not followed",
                        step);
        char target[PATH_MAX] = "";
        if (readlink(step, target, sizeof target - 1) <= 0)
            continue;
        --*links_left;
        AUTO_FREE char *onward = xasprintf("%s/%s", target[0] == '/' ? "" : folder, target);
        if (!check_way(onward, links_left, err))
            return false;
    }
    return true;
}

bool refuse_planted_links(const char *path, struct error *err)
{
    int links_left = 1000; // The kernel follows 40, but those on the way are met again here.
    return check_way(path, &links_left, err);
}
