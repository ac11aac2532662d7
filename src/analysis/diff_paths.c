#include "analysis/diff_paths.h"

#include "base/text.h"

struct path {
    const char *text, *name;
    uint32_t id, side;
    uint32_t likeness;       // to the best on the other side
    const struct path *best; // NULL if there is none, or a tie
};

typedef VEC(struct path) path_vec;

#define SAME_PATH UINT32_MAX

// How many bytes, in whole components, two paths of one name have in common at their ends.
static uint32_t likeness(const char *a, const char *b)
{
    size_t left_a = strlen(a), left_b = strlen(b);
    uint32_t common = 0, whole = 1;
    for (; left_a && left_b && a[left_a - 1] == b[left_b - 1]; left_a--, left_b--) {
        common++;
        if (a[left_a - 1] == '/')
            whole = common;
    }
    return left_a || left_b ? whole : SAME_PATH;
}

static void consider(struct path *path, const struct path *other, uint32_t alike)
{
    if (alike >= path->likeness)
        path->best = alike > path->likeness ? other : NULL;
    path->likeness = MAX(path->likeness, alike);
}

static int by_name_and_side(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->side, b->side);
}

static void find_best(path_vec *paths)
{
    vec_sort(paths, by_name_and_side);
    for (size_t i = 0; i < paths->count; i++) {
        struct path *a = &paths->items[i], *end = paths->items + paths->count;
        for (struct path *b = a + 1; !a->side && b < end && text_equal(a->name, b->name); b++) {
            if (b->side) {
                uint32_t alike = likeness(a->text, b->text);
                consider(a, b, alike);
                consider(b, a, alike);
            }
        }
    }
}

static bool is_paired(const struct path *path)
{
    return path->best && path->best->best == path;
}

// The length of the folder that was renamed or, if none was, of the file's own.
static size_t root_length(const struct path *path)
{
    size_t length = strlen(path->text);
    return length - MIN(length, path->likeness == SAME_PATH ? strlen(path->name) + 1
                                                            : (size_t)path->likeness);
}

static bool is_below_a_root(const struct path *path, const struct string_pool *roots)
{
    size_t length = root_length(path);
    vec_each (root, &roots->strings) {
        const char *rest = after_prefix(path->text, *root);
        if (rest && *rest == '/' && (size_t)(rest - path->text) < length && **root)
            return true;
    }
    return false;
}

uint32_t *pair_paths(const struct string_pool *base, const struct string_pool *next)
{
    const struct string_pool *sides[] = {base, next};
    path_vec paths = {0};
    for (uint32_t side = 0; side < 2; side++) {
        for (uint32_t id = 0; id < sides[side]->strings.count; id++) {
            const char *text = sides[side]->strings.items[id];
            vec_push(&paths, (struct path){text, path_basename(text), id, side});
        }
    }
    find_best(&paths);

    // Once app/main.js has shown where app is, app/a/index.js is not app/b/index.js.
    struct string_pool roots[2] = {0};
    vec_each (path, &paths)
        if (is_paired(path))
            pool_id(&roots[path->side], path->text, root_length(path));
    uint32_t *counterparts = xcalloc(base->strings.count, sizeof *counterparts);
    vec_each (path, &paths) {
        if (path->side)
            continue;
        bool is_same =
            is_paired(path) && (path->likeness == SAME_PATH || !is_below_a_root(path, &roots[0]) ||
                                !is_below_a_root(path->best, &roots[1]));
        counterparts[path->id] = is_same ? path->best->id : NO_ID;
    }
    pool_free(&roots[0]);
    pool_free(&roots[1]);
    vec_free(&paths);
    return counterparts;
}
