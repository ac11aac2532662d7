#include "analysis/diff/paths.h"

#include "base/map.h"
#include "base/text.h"

struct path {
    const char *text, *name;
    size_t length;
    uint32_t id, side;
    uint32_t likeness;       // to the best on the other side
    const struct path *best; // NULL if there is none, or a tie
};

typedef VEC(struct path) path_vec;

#define SAME_PATH UINT32_MAX

static size_t common_ending(const struct path *a, const struct path *b)
{
    size_t common = 0, most = MIN(a->length, b->length);
    while (common < most && a->text[a->length - common - 1] == b->text[b->length - common - 1])
        common++;
    return common;
}

// How many bytes, in whole components, two paths of one name have in common at their ends.
static uint32_t likeness(const struct path *a, const struct path *b)
{
    size_t common = common_ending(a, b);
    if (common == a->length && common == b->length)
        return SAME_PATH;
    const char *end = a->text + a->length, *slash = memchr(end - common, '/', common);
    return slash ? (uint32_t)(end - slash) : 1;
}

static void consider(struct path *path, const struct path *other, uint32_t alike)
{
    if (alike >= path->likeness)
        path->best = alike > path->likeness ? other : NULL;
    path->likeness = MAX(path->likeness, alike);
}

// Read backwards, so that the paths that end most alike are neighbours.
static int by_name_and_ending(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    if (order)
        return order;
    size_t common = common_ending(a, b);
    if (common == a->length || common == b->length)
        return COMPARE(a->length, b->length);
    return COMPARE(a->text[a->length - common - 1], b->text[b->length - common - 1]);
}

// The nearest two of the other side give the best, and tell whether it is tied.
static void meet_neighbours(path_vec *paths, bool is_backwards)
{
    const struct path *nearest[2][2] = {0}; // by side
    for (size_t i = 0; i < paths->count; i++) {
        struct path *path = &paths->items[is_backwards ? paths->count - 1 - i : i];
        for (size_t j = 0; j < 2; j++) {
            const struct path *other = nearest[!path->side][j];
            if (other && text_equal(path->name, other->name))
                consider(path, other, likeness(path, other));
        }
        nearest[path->side][1] = nearest[path->side][0];
        nearest[path->side][0] = path;
    }
}

static bool is_paired(const struct path *path)
{
    return path->best && path->best->best == path;
}

// The length of the folder that was renamed or, if none was, of the file's own.
static size_t root_length(const struct path *path)
{
    size_t shared = path->likeness == SAME_PATH ? strlen(path->name) + 1 : path->likeness;
    return subtract_saturating(path->length, shared);
}

// Steps from one folder of a path to the next below it. All zeros is above the first.
struct folder_walk {
    size_t length;
    uint64_t key; // stands for the path so far
};

static void enter_folder(const struct path *path, struct folder_walk *walk)
{
    const char *start = path->text + walk->length;
    size_t size = 1 + strcspn(start + 1, "/");
    *walk = (struct folder_walk){walk->length + size, hash_bytes(start, size, walk->key)};
}

static void add_root(const struct path *path, struct id_map *roots)
{
    struct folder_walk walk = {0};
    size_t length = root_length(path);
    while (walk.length < length)
        enter_folder(path, &walk);
    if (length && walk.length == length)
        id_map_number(roots, walk.key);
}

static bool is_below_a_root(const struct path *path, const struct id_map *roots)
{
    size_t length = root_length(path);
    for (struct folder_walk walk = {0}; walk.length < length; enter_folder(path, &walk))
        if (walk.length && id_map_get(roots, walk.key) != NO_ID)
            return true;
    return false;
}

uint32_t *pair_paths(const struct string_pool *base, const struct string_pool *next)
{
    const struct string_pool *sides[] = {base, next};
    AUTO_VEC path_vec paths = {0};
    for (uint32_t side = 0; side < 2; side++) {
        for (uint32_t id = 0; id < sides[side]->strings.count; id++) {
            const char *text = sides[side]->strings.items[id];
            vec_push(&paths, (struct path){text, path_basename(text), strlen(text), id, side});
        }
    }
    vec_sort(&paths, by_name_and_ending);
    meet_neighbours(&paths, false);
    meet_neighbours(&paths, true);

    // Once app/main.js has shown where app is, app/a/index.js is not app/b/index.js.
    struct id_map roots[2] = {0};
    vec_each (path, &paths)
        if (is_paired(path))
            add_root(path, &roots[path->side]);
    uint32_t *counterparts = xcalloc(base->strings.count, sizeof *counterparts);
    vec_each (path, &paths) {
        if (path->side)
            continue;
        bool is_same =
            is_paired(path) && (path->likeness == SAME_PATH || !is_below_a_root(path, &roots[0]) ||
                                !is_below_a_root(path->best, &roots[1]));
        counterparts[path->id] = is_same ? path->best->id : NO_ID;
    }
    id_map_free(&roots[0]);
    id_map_free(&roots[1]);
    return counterparts;
}
