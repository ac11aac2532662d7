#include "top/history.h"

#include "store/merge.h"

static void push_file(memory_file_vec *files, struct memory_file file)
{
    if (files->count == HISTORY_SECONDS) {
        memory_file_close(files->items);
        memmove(files->items, files->items + 1, --files->count * sizeof file);
    }
    vec_push(files, file);
}

void history_add(struct history *history, struct memory_file file)
{
    pthread_mutex_lock(&history->lock);
    push_file(&history->arrived, file);
    pthread_mutex_unlock(&history->lock);
}

bool history_advance(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    bool has_news = history->arrived.count;
    vec_each (file, &history->arrived)
        push_file(&history->seen, *file);
    history->arrived.count = 0;
    pthread_mutex_unlock(&history->lock);
    return has_news;
}

bool history_merge(const struct history *history, size_t seconds, int fd, const char *path,
                   struct error *err)
{
    const char *paths[HISTORY_SECONDS];
    size_t count = MIN(seconds, history->seen.count);
    for (size_t i = 0; i < count; i++)
        paths[i] = history->seen.items[history->seen.count - count + i].path;
    return count ? merge_recordings(paths, count, (struct replay_options){0}, fd, path, NULL, err)
                 : fail(err, ERR_ABSENT, "nothing has been recorded yet");
}

void history_free(struct history *history)
{
    history_advance(history);
    vec_each (file, &history->seen)
        memory_file_close(file);
    vec_free(&history->seen);
    vec_free(&history->arrived);
}
