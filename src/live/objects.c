#include "live/objects.h"

#include "base/map.h"
#include "base/text.h"

enum { MOST_OBJECTS = 1 << 19, TYPE_PATIENCE_MS = 200 };

struct object {
    uint64_t key;
    struct sample_event sample; // it owns the chain, which is NULL once the object is gone
    bool lacks_type;            // so the sink has not had the sample
    bool is_collected;
};

struct objects {
    struct event_log *log;
    struct sample_sink sink;
    uint32_t live_type;
    struct id_map known_types;
    VEC(struct object) all; // oldest first
    struct id_map index_of_key;
    size_t gone_count;
    size_t typed_count; // so many of the first lack no type
    // By pid, when its last collection began. What is older and still there has survived that.
    struct id_map index_of_pid;
    u64_vec collected_ns;
};

struct objects *objects_create(struct event_log *log, struct sample_sink sink)
{
    if (!vec_find(type, &log->types, event_is_hooked(type)))
        return NULL;
    const struct event_type *live = vec_find(type, &log->types, text_equal(type->name, LIVE_EVENT));
    struct objects *objects = xmalloc(sizeof *objects);
    *objects = (struct objects){
        .log = log, .sink = sink, .live_type = live ? (uint32_t)(live - log->types.items) : NO_ID};
    return objects;
}

void objects_destroy(struct objects *objects)
{
    if (!objects)
        return;
    vec_each (object, &objects->all)
        free((void *)object->sample.chain.bytes);
    vec_free(&objects->all);
    vec_free(&objects->collected_ns);
    id_map_free(&objects->known_types);
    id_map_free(&objects->index_of_key);
    id_map_free(&objects->index_of_pid);
    free(objects);
}

static uint64_t need_type(struct objects *objects, const char *name)
{
    if (!name)
        return 0;
    struct event_log *log = objects->log;
    uint64_t id = object_type_id(name);
    if (id_map_number(&objects->known_types, id) == log->object_types.count)
        vec_push(&log->object_types, (struct object_type){id, pool_text(&log->strings, name)});
    return id;
}

static void give(const struct objects *objects, const struct sample_event *sample)
{
    objects->sink.take(objects->sink.context, sample);
}

static void settle_type(struct objects *objects, struct object *object, const char *name)
{
    if (!object->lacks_type)
        return;
    object->lacks_type = false;
    object->sample.object_type = need_type(objects, name);
    give(objects, &object->sample);
}

static void end_object(struct objects *objects, struct object *object)
{
    settle_type(objects, object, NULL);
    free((void *)object->sample.chain.bytes);
    object->sample.chain.bytes = NULL;
    objects->gone_count++;
}

static struct object *find_object(struct objects *objects, uint64_t key)
{
    uint32_t index = id_map_get(&objects->index_of_key, key);
    struct object *object = index == NO_ID ? NULL : &objects->all.items[index];
    return object && object->sample.chain.bytes ? object : NULL;
}

void objects_take_sample(struct objects *objects, const struct raw_sample *raw)
{
    struct object object = {.key = hash_pair(raw->sample.pid, raw->hook.object),
                            .sample = raw->sample,
                            .is_collected = raw->hook.flags & IS_COLLECTED};
    struct sample_event *sample = &object.sample;
    sample->object_type = need_type(objects, raw->hook.type);
    bool is_kept = raw->hook.object && objects->all.count < MOST_OBJECTS;
    object.lacks_type = is_kept && raw->hook.flags & TYPE_FOLLOWS;
    if (!object.lacks_type)
        give(objects, sample);
    if (!is_kept)
        return;
    struct object *earlier = find_object(objects, object.key);
    if (earlier)
        end_object(objects, earlier);
    size_t size = sample->chain.count * sizeof(uint64_t);
    uint8_t *chain = xmalloc(size + 1);
    if (size)
        memcpy(chain, sample->chain.bytes, size);
    sample->chain.bytes = chain;
    sample->registers = (struct words){0};
    sample->stack = NULL;
    sample->stack_bytes = 0;
    *id_map_slot(&objects->index_of_key, object.key) = (uint32_t)objects->all.count;
    vec_push(&objects->all, object);
}

static uint64_t *collected_ns_of(struct objects *objects, uint32_t pid)
{
    uint32_t index = id_map_number(&objects->index_of_pid, pid);
    if (index == objects->collected_ns.count)
        vec_push(&objects->collected_ns, 0);
    return &objects->collected_ns.items[index];
}

static void take_collection(struct objects *objects, const struct heap_change *change)
{
    struct event_log *log = objects->log;
    if (change->flags & FINDS_GARBAGE)
        *collected_ns_of(objects, change->pid) = change->start_ns;
    vec_push(
        &log->markers,
        (struct marker_event){.start_ns = change->start_ns,
                              .end_ns = change->time_ns,
                              .pid = change->pid,
                              .tid = change->tid,
                              .name = change->text ? pool_text(&log->strings, change->text) : "GC",
                              .category = "gc"});
}

void objects_take_change(struct objects *objects, const struct heap_change *change)
{
    struct object *object = find_object(objects, hash_pair(change->pid, change->object));
    if (change->kind == HEAP_COLLECTED)
        take_collection(objects, change);
    else if (object && change->kind == OBJECT_TYPED)
        settle_type(objects, object, change->text);
    else if (object)
        end_object(objects, object);
}

static void drop_the_gone(struct objects *objects)
{
    vec_keep_if(object, &objects->all, object->sample.chain.bytes);
    id_map_free(&objects->index_of_key);
    for (uint32_t i = 0; i < objects->all.count; i++)
        *id_map_slot(&objects->index_of_key, objects->all.items[i].key) = i;
    objects->gone_count = objects->typed_count = 0;
}

void objects_end_round(struct objects *objects, uint64_t time_ns)
{
    if (objects->gone_count > objects->all.count / 2)
        drop_the_gone(objects);
    for (; objects->typed_count < objects->all.count; objects->typed_count++) {
        struct object *object = &objects->all.items[objects->typed_count];
        if (object->lacks_type && object->sample.time_ns + TYPE_PATIENCE_MS * NS_PER_MS > time_ns)
            break;
        settle_type(objects, object, NULL);
    }
}

void objects_give_survivors(struct objects *objects, uint32_t pid)
{
    vec_each (object, &objects->all) {
        struct sample_event *sample = &object->sample;
        if (!sample->chain.bytes || (pid != NO_ID && sample->pid != pid))
            continue;
        settle_type(objects, object, NULL);
        sample->type = objects->live_type;
        if (!object->is_collected || sample->time_ns < *collected_ns_of(objects, sample->pid))
            give(objects, sample);
        end_object(objects, object);
    }
}
