#include "analysis/rows.h"

#include "base/text.h"
#include "profile/names.h"
#include "runtime/packages.h"

bool parse_keys(const char *text, key_set *ret, struct error *err)
{
    static const char *const names[KEY_COUNT] = {"function", "library", "tier", "line",
                                                 "pid",      "thread",  "file", "package",
                                                 "activity", "type"};
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    *ret = 0;
    for (const char *name; (name = strsep(&rest, ","));) {
        enum key key = 0;
        while (key < KEY_COUNT && !text_equal(name, names[key]))
            key++;
        if (key == KEY_COUNT)
            return fail(err, ERR_USAGE,
                        "--by has no key '%s'; the keys are function, library, tier, line, file, "
                        "package, activity, type, pid and thread",
                        name);
        *ret |= 1u << key;
    }
    return true;
}

// Zero where the key was not asked for.
struct group_key {
    uintptr_t function, library, tier, file, line, own_file, package;
};

static struct group_key key_of(const struct grouping *grouping, uint32_t frame_id,
                               const struct location *location)
{
    const struct frame *frame = &grouping->profile->frames.items[frame_id];
    key_set keys = grouping->keys;
    bool by_line = has_key(keys, KEY_LINE);
    // Code without lines, or with lines of no file, would make meaningless rows, so it stays apart
    // by function.
    bool by_function = has_key(keys, KEY_FUNCTION) || (by_line && !(frame->line && frame->file));
    const struct function *function = frame_function(grouping->profile, frame_id);
    const char *file = has_key(keys, KEY_FILE) ? grouping->file_of_function[frame->function] : NULL;
    // Code without files stays apart by class, or else by library.
    if (has_key(keys, KEY_FILE) && !file)
        file = grouping->class_of_function[frame->function];
    bool by_library = has_key(keys, KEY_LIBRARY) || (has_key(keys, KEY_FILE) && !file);
    return (struct group_key){
        .function = by_function ? frame->function + 1 : 0,
        .library = by_library && !by_function ? (uintptr_t)function->library : 0,
        .tier = has_key(keys, KEY_TIER) ? location->tier : 0,
        .file = by_line ? (uintptr_t)frame->file : 0,
        .line = by_line ? frame->line : 0,
        .own_file = (uintptr_t)file,
        .package = has_key(keys, KEY_PACKAGE)
                       ? (uintptr_t)grouping->package_of_function[frame->function]
                       : 0,
    };
}

static uint32_t intern_group(struct grouping *grouping, struct hash_index *index,
                             struct group group)
{
    const struct location *locations = grouping->profile->tables.locations.items;
    struct group_key key = key_of(grouping, group.frame, &locations[group.location]);
    // Functions are numbered as frames are, so this keeps the index in the cache.
    uint64_t hash = key.function ? key.function * 2 + hash_word(key.line * TIER_COUNT + key.tier)
                                 : hash_bytes(&key, sizeof key, 0);
    index_each (id, index, hash) {
        const struct group *known = &grouping->groups.items[id];
        struct group_key known_key = key_of(grouping, known->frame, &locations[known->location]);
        if (memcmp(&key, &known_key, sizeof key) == 0)
            return id;
    }
    index_add(index, hash, (uint32_t)grouping->groups.count);
    vec_push(&grouping->groups, group);
    return (uint32_t)grouping->groups.count - 1;
}

// By id and name: a merged recording has one process anew for each of its inputs.
static void classify_threads(struct grouping *grouping)
{
    const struct sample_tables *tables = &grouping->profile->tables;
    CLEANUP(id_map_free) struct id_map classes = {0};
    grouping->class_of_thread = xcalloc(tables->threads.count, sizeof(uint32_t));
    bool by_task = has_key(grouping->keys, KEY_PID) || has_key(grouping->keys, KEY_THREAD);
    for (uint32_t i = 0; by_task && i < tables->threads.count; i++) {
        const struct thread *thread = &tables->threads.items[i];
        uint64_t key = hash_bytes(thread->process_name, strlen(thread->process_name), thread->pid);
        if (has_key(grouping->keys, KEY_THREAD))
            key = hash_bytes(thread->name, strlen(thread->name), hash_pair(key, thread->tid));
        grouping->class_of_thread[i] = id_map_number(&classes, key);
    }
}

// A file that is in no package goes by its folder, and code without a file by its library.
static struct slice package_of(const struct package_finder *finder, const struct function *function,
                               const char *any_file)
{
    const char *file = function->symbol ? NULL : function->file;
    struct slice found = {0};
    if (function->symbol && any_file)
        found = package_of_symbol(function->symbol, any_file);
    if (function->signature && !function->symbol)
        found = find_package(finder, function->signature);
    if (!found.text && file)
        found = find_package(finder, file);
    if (found.text)
        return found;
    const char *name = path_basename(file ? file : function->library);
    return file && name > file + 1 ? (struct slice){file, (size_t)(name - 1 - file)}
                                   : (struct slice){name, strlen(name)};
}

static void find_packages(struct grouping *grouping)
{
    const struct profile *profile = grouping->profile;
    const char **packages = xcalloc(profile->functions.count, sizeof *packages);
    AUTO_FREE const char **files = files_of_functions(profile);
    struct package_finder *finder = package_finder_create();
    CLEANUP(id_map_free) struct id_map first_of_file = {0};
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        uint32_t *first = function->file && !function->signature && !function->symbol
                              ? id_map_slot(&first_of_file, (uintptr_t)function->file)
                              : NULL;
        if (first && *first != NO_ID) {
            packages[id] = packages[*first];
            continue;
        }
        struct slice name = package_of(finder, function, files[id]);
        packages[id] = pool_slice(&grouping->packages, name.text, name.length);
        if (first)
            *first = id;
    }
    package_finder_destroy(finder);
    grouping->package_of_function = packages;
}

static void find_files(struct grouping *grouping)
{
    const struct profile *profile = grouping->profile;
    const char **files = grouping->file_of_function = files_of_functions(profile);
    const char **classes = xcalloc(profile->functions.count, sizeof *classes);
    for (size_t id = 0; id < profile->functions.count; id++) {
        struct slice class = function_class(&profile->functions.items[id]);
        if (!files[id] && class.text)
            classes[id] = pool_slice(&grouping->packages, class.text, class.length);
    }
    grouping->class_of_function = classes;
}

void grouping_init(struct grouping *grouping, const struct profile *profile, key_set keys)
{
    *grouping = (struct grouping){.profile = profile, .keys = keys};
    grouping->group_of_frame = xcalloc(profile->frames.count, sizeof(uint32_t));
    if (has_key(keys, KEY_FILE))
        find_files(grouping);
    if (has_key(keys, KEY_PACKAGE))
        find_packages(grouping);
    CLEANUP(index_free) struct hash_index index = {0};
    for (uint32_t id = 0; id < profile->tables.locations.count; id++) {
        const struct location *location = &profile->tables.locations.items[id];
        for (uint32_t frame = location->first_frame;
             frame < location->first_frame + location->frame_count; frame++)
            grouping->group_of_frame[frame] =
                intern_group(grouping, &index, (struct group){frame, id, NO_ID});
    }
    if (has_key(keys, KEY_PID) || has_key(keys, KEY_THREAD) || has_key(keys, KEY_ACTIVITY) ||
        has_key(keys, KEY_TYPE))
        classify_threads(grouping);
}

void grouping_free(struct grouping *grouping)
{
    vec_free(&grouping->groups);
    free(grouping->group_of_frame);
    free(grouping->class_of_thread);
    id_map_free(&grouping->by_origin);
    id_map_free(&grouping->origin_classes);
    free(grouping->file_of_function);
    free(grouping->class_of_function);
    free(grouping->package_of_function);
    pool_free(&grouping->packages);
}

uint32_t group_in_origin(struct grouping *grouping, uint32_t group, uint64_t origin)
{
    uint32_t thread = (uint32_t)(origin >> 32), rest = (uint32_t)origin;
    uint32_t class = has_key(grouping->keys, KEY_TYPE)
                         ? id_map_number(&grouping->origin_classes,
                                         key_of_pair(grouping->class_of_thread[thread], rest))
                         : grouping->class_of_thread[thread] * ACTIVITY_COUNT + rest;
    uint32_t *both = id_map_slot(&grouping->by_origin, key_of_pair(group, class));
    if (*both == NO_ID) {
        struct group example = grouping->groups.items[group];
        example.thread = thread;
        example.activity = rest % ACTIVITY_COUNT;
        example.object_type = rest / ACTIVITY_COUNT;
        *both = (uint32_t)grouping->groups.count;
        vec_push(&grouping->groups, example);
    }
    return *both;
}

void row_add(struct row *row, tier_share_vec *shares, const struct location *location,
             struct amount self, struct amount total)
{
    uint32_t id = row->first_share;
    while (id != NO_ID && (shares->items[id].tier != location->tier ||
                           shares->items[id].word != location->tier_word))
        id = shares->items[id].next;
    if (id == NO_ID) {
        id = (uint32_t)shares->count;
        vec_push(shares,
                 (struct tier_share){location->tier, row->first_share, location->tier_word});
        row->first_share = id;
    }
    amount_join(&row->self, self);
    amount_join(&row->total, total);
    amount_join(&shares->items[id].self, self);
    amount_join(&shares->items[id].total, total);
}

// Ties are broken by what the shares are, since their order is that of the samples.
static bool outweighs(const struct tier_share *a, const struct tier_share *b)
{
    if (a->self.weight != b->self.weight)
        return a->self.weight > b->self.weight;
    if (a->total.weight != b->total.weight)
        return a->total.weight > b->total.weight;
    return a->tier != b->tier ? a->tier > b->tier : compare_text(a->word, b->word) > 0;
}

const struct tier_share *row_main_tier(const struct row *row, const tier_share_vec *shares)
{
    const struct tier_share *best = &shares->items[row->first_share];
    for (uint32_t id = best->next; id != NO_ID; id = shares->items[id].next)
        if (outweighs(&shares->items[id], best))
            best = &shares->items[id];
    return best;
}

int compare_hot_functions(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    int order = COMPARE(b->self.weight, a->self.weight);
    order = order ? order : COMPARE(b->total.weight, a->total.weight);
    return order ? order : COMPARE(a->function, b->function);
}
