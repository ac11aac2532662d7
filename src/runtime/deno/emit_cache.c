#include "runtime/deno/emit_cache.h"

#include "base/text.h"
#include "base/url.h"
#include "os/environment.h"
#include "space/runtime.h"

#include <unistd.h>

static bool is_compiled(const char *url)
{
    static const char *const patterns[] = {"*.ts", "*.[cm]ts", "*.[jt]sx", NULL};
    AUTO_FREE char *path = xstrndup(url, strcspn(url, "?#"));
    return matches_any(patterns, path);
}

// The file that has the lines which V8 gives for this one, or NULL.
static const char *script_of(struct emit_cache *cache, const char *url)
{
    uint32_t id = pool_id(&cache->sources, url, strlen(url));
    if (id < cache->scripts.count)
        return cache->scripts.items[id];
    const char *script = cache->sources.strings.items[id];
    if (is_compiled(url)) {
        AUTO_FREE char *path = cache->folder ? file_url_to_path(url) : NULL;
        script =
            path ? pool_format(&cache->strings, "%s/gen/file%s.js", cache->folder, path) : NULL;
        script = script && access(script, R_OK) == 0 ? script : NULL;
    }
    vec_push(&cache->scripts, script);
    return script;
}

static void correct_place(struct emit_cache *cache, const char **file, uint32_t *line)
{
    const char *script = *file ? script_of(cache, *file) : NULL;
    if (script)
        *file = script;
    else if (*file)
        *line = 0;
}

void emit_cache_correct(struct emit_cache *cache, struct code_details *details)
{
    correct_place(cache, &details->function.file, &details->function.line);
    for (uint32_t i = 0; i < details->position_count; i++)
        correct_place(cache, &details->positions[i].file, &details->positions[i].line);
    for (uint32_t i = 0; i < details->inline_count; i++) {
        struct function_name *function = &details->inlines[i].function;
        correct_place(cache, &function->file, &function->line);
    }
}

static const char *find_folder(uint32_t pid, struct string_pool *strings)
{
    static const struct {
        const char *variable, *below;
    } places[] = {{"DENO_DIR", ""}, {"XDG_CACHE_HOME", "/deno"}, {"HOME", "/.cache/deno"}};
    CLEANUP(environment_free) struct environment environment;
    environment_of_process(&environment, pid);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *value = environment_get(&environment, places[i].variable);
        if (value && *value)
            return *value == '/' ? pool_format(strings, "%s%s", value, places[i].below) : NULL;
    }
    return NULL;
}

void emit_cache_open(struct emit_cache *ret, uint32_t pid)
{
    *ret = (struct emit_cache){0};
    ret->folder = find_folder(pid, &ret->strings);
}

void emit_cache_free(struct emit_cache *cache)
{
    pool_free(&cache->sources);
    pool_free(&cache->strings);
    vec_free(&cache->scripts);
    cache->folder = NULL;
}
