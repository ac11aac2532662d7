#include "analysis/annotate/source_text.h"

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 32 << 20,
    MAX_TOTAL_BYTES = 128 << 20,
    MAX_LINES = 4 << 20,
    MAX_LINE_BYTES = 200,
    TAB_COLUMNS = 4,
};

struct source_file {
    char *text; // or NULL
    u32_vec line_starts;
};

struct source_texts {
    const char *const *roots;
    size_t root_count;
    struct warnings *warnings;
    uint64_t recorded_at_s; // Unix time, or 0

    struct string_pool paths;
    VEC(struct source_file) files; // parallel to `paths`
    size_t total_bytes;
    struct string_pool lines;
};

struct source_texts *source_texts_create(const struct profile *profile, const char *const *roots,
                                         size_t root_count, struct warnings *warnings)
{
    struct source_texts *texts = xmalloc(sizeof *texts);
    *texts = (struct source_texts){roots, root_count, warnings};
    if (profile->log->wall_minus_clock_ns && profile->log->has_times)
        texts->recorded_at_s =
            (profile->log->wall_minus_clock_ns + profile->tables.end_ns) / NS_PER_SECOND;
    return texts;
}

void source_texts_destroy(struct source_texts *texts)
{
    vec_each (file, &texts->files) {
        free(file->text);
        vec_free(&file->line_starts);
    }
    vec_free(&texts->files);
    pool_free(&texts->paths);
    pool_free(&texts->lines);
    free(texts);
}

// Reads only as much as the file claims to have, since some in /proc would block for ever.
static char *read_text(struct source_texts *texts, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open_regular(path, NULL);
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size <= 0 ||
        status.st_size > MAX_FILE_BYTES || texts->total_bytes > MAX_TOTAL_BYTES)
        return NULL;
    char *text = xmalloc((size_t)status.st_size + 1);
    size_t size = read_at(fd, text, (size_t)status.st_size, 0);
    text[size] = '\0';
    texts->total_bytes += size;
    if (texts->recorded_at_s && (uint64_t)status.st_mtime > texts->recorded_at_s)
        warn_of(texts->warnings, "%s is newer than the recording, so its lines may have moved",
                path);
    return text;
}

// Under a root, the whole path is tried and then each shorter tail of it.
static char *find_text(struct source_texts *texts, const char *path)
{
    for (size_t i = 0; i < texts->root_count; i++) {
        for (const char *tail = path; texts->roots[i] && tail; tail = strchr(tail + 1, '/')) {
            AUTO_FREE char *candidate = xasprintf("%s/%s", texts->roots[i], tail + (*tail == '/'));
            char *text = read_text(texts, candidate);
            if (text)
                return text;
        }
    }
    return read_text(texts, path);
}

static struct source_file load_file(struct source_texts *texts, const char *name)
{
    AUTO_FREE char *path = starts_with(name, "file:") ? url_to_path(name, ".") : xstrdup(name);
    struct source_file file = {path && *path && strlen(path) < PATH_MAX ? find_text(texts, path)
                                                                        : NULL};
    for (const char *at = file.text; at && *at && file.line_starts.count < MAX_LINES;) {
        vec_push(&file.line_starts, (uint32_t)(at - file.text));
        at += strcspn(at, "\n");
        at += *at == '\n';
    }
    texts->total_bytes += file.line_starts.count * sizeof *file.line_starts.items;
    return file;
}

static const char *find_line(struct source_texts *texts, const char *path, uint32_t line)
{
    if (!path || !line)
        return NULL;
    uint32_t id = pool_id(&texts->paths, path, strlen(path));
    if (id == texts->files.count)
        vec_push(&texts->files, load_file(texts, path));
    const struct source_file *file = &texts->files.items[id];
    return line > file->line_starts.count ? NULL : file->text + file->line_starts.items[line - 1];
}

unsigned source_indent(struct source_texts *texts, const char *path, uint32_t line)
{
    unsigned columns = 0;
    for (const char *at = find_line(texts, path, line);
         at && (*at == ' ' || *at == '\t') && columns < MAX_LINE_BYTES; at++)
        columns += *at == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
    return columns;
}

const char *source_line(struct source_texts *texts, const char *path, uint32_t line)
{
    const char *start = find_line(texts, path, line);
    if (!start)
        return NULL;
    start += strspn(start, " \t");
    char text[MAX_LINE_BYTES];
    size_t length = 0;
    for (; start[length] && !strchr("\r\n", start[length]) && length < sizeof text; length++)
        text[length] = (char)(start[length] == '\t' ? ' ' : start[length]);
    while (length && (start[length] & 0xc0) == 0x80) // cut inside a character
        length--;
    bool is_cut = start[length] && !strchr("\r\n", start[length]);
    return pool_format(&texts->lines, "%.*s%s", (int)length, text, is_cut ? "…" : "");
}
