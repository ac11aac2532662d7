// What has been read, as code events and their details. Names are left to the JVM's grammar, so
// that they equal those in the agent's dumps.
#include "runtime/hotspot/jvm.h"

#include "base/arena_array.h"

enum { TOP_LEVEL = 4 };

// A load's key is a blob's id. An interpreted method gets a blob for that.
void source_load_blob(struct hotspot *jvm, struct blob *blob)
{
    if (blob->is_loaded)
        return;
    blob->is_loaded = true;
    reader_load(&jvm->reader, blob->start, (uint32_t)(blob->end - blob->start), blob->id,
                jvm->time_ns);
    if (blob->pcs.count && !jvm->has_all_positions)
        jvm->reader.note =
            "A JVM knew lines and inlined methods only at safepoints, so time within a compiled "
            "method may be on the wrong one; `jitsight record -- java ...` mends that, as does "
            "`-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints`.";
}

static uint64_t load_made_up(struct hotspot *jvm, const char *name, const struct method *method)
{
    uint32_t size = method ? MAX(method->code_size, 1u) : 1;
    struct blob *blob =
        blob_add(jvm, (struct blob){.kind = BLOB_MADE_UP, .name = name, .method = method});
    blob->start = reader_load_made_up(&jvm->reader, size, blob->id, jvm->time_ns);
    blob->end = blob->start + size;
    return blob->start;
}

uint64_t source_load_method(struct hotspot *jvm, struct method *method)
{
    if (!method->made_up_address)
        method->made_up_address = load_made_up(jvm, method->name, method);
    return method->made_up_address;
}

uint64_t source_load_unread(struct hotspot *jvm)
{
    if (!jvm->unread_address)
        jvm->unread_address = load_made_up(jvm, UNREAD_CODE_NAME, NULL);
    return jvm->unread_address;
}

uint64_t source_load_returning(struct hotspot *jvm)
{
    if (!jvm->returning_address)
        jvm->returning_address = load_made_up(jvm, "interpreter return stub", NULL);
    return jvm->returning_address;
}

static void describe_tier(const struct hotspot *jvm, const struct blob *blob,
                          struct code_details *ret)
{
    if (blob->kind == BLOB_INTERPRETER || (blob->kind == BLOB_MADE_UP && blob->method)) {
        ret->tier = TIER_INTERPRETER;
    } else if (blob->kind != BLOB_NMETHOD) {
        ret->tier = blob->start == jvm->unread_address ? TIER_JIT : TIER_STUB;
    } else if (blob->level == 0) {
        ret->tier = TIER_STUB;
        ret->tier_word = "native wrapper";
    } else if (blob->level < TOP_LEVEL) {
        ret->tier = TIER_BASELINE;
        ret->tier_word = "C1";
    } else if (blob->level == TOP_LEVEL) {
        ret->tier = TIER_OPTIMIZED;
        ret->tier_word = jvm->uses_jvmci ? "JVMCI" : "C2";
    }
}

static void describe_bytecodes(const struct method *method, struct arena *arena,
                               struct code_details *ret)
{
    ret->positions = arena_array(arena, method->line_count, sizeof *ret->positions);
    for (uint32_t i = 0; i < method->line_count; i++)
        ret->positions[ret->position_count++] = (struct code_position){
            .offset = method->lines[i].bci,
            .line = method->lines[i].line,
            .inlined = NO_ID,
            .file = method->file,
        };
}

// Returns, for each scope, the call that it is in. The scopes of one call differ only in their
// lines.
static uint32_t *describe_calls(const struct blob *blob, struct arena *arena,
                                struct code_details *ret)
{
    uint32_t *calls = arena_array(arena, blob->scopes.count, sizeof *calls);
    ret->inlines = arena_array(arena, blob->scopes.count, sizeof *ret->inlines);
    CLEANUP(id_map_free) struct id_map numbers = {0};
    for (size_t i = 0; i < blob->scopes.count; i++) {
        const struct scope *scope = &blob->scopes.items[i];
        calls[i] =
            scope->caller == NO_ID
                ? NO_ID
                : id_map_number(&numbers, hash_pair((uintptr_t)scope->method, scope->caller));
        if (calls[i] != ret->inline_count)
            continue;
        const struct scope *caller = &blob->scopes.items[scope->caller];
        ret->inlines[ret->inline_count++] = (struct inlined_call){
            .function = {.name = scope->method->name},
            .call_file = caller->method->file,
            .call_line = caller->line,
            .caller = calls[scope->caller],
        };
    }
    return calls;
}

static void describe_scopes(const struct blob *blob, struct arena *arena, struct code_details *ret)
{
    const uint32_t *calls = describe_calls(blob, arena, ret);
    ret->positions = arena_array(arena, blob->pcs.count + 1, sizeof *ret->positions);
    struct pc_desc previous = {.scope = NO_ID};
    for (size_t i = 0; i <= blob->pcs.count; i++) {
        struct pc_desc pc = i < blob->pcs.count ? blob->pcs.items[i] : (struct pc_desc){0, NO_ID};
        struct code_position position = {.offset = previous.offset, .inlined = NO_ID};
        if (pc.scope != NO_ID) {
            position.line = blob->scopes.items[pc.scope].line;
            position.file = blob->scopes.items[pc.scope].method->file;
            position.inlined = calls[pc.scope];
        }
        if (pc.scope != previous.scope)
            ret->positions[ret->position_count++] = position;
        previous = pc;
    }
}

bool source_describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    const struct hotspot *jvm = (const struct hotspot *)source;
    const struct blob *blob = jvm->blobs.items[load->key];
    *ret = (struct code_details){.raw_name = blob->name,
                                 .size = (uint32_t)(blob->end - blob->start),
                                 .architecture = jvm->architecture};
    describe_tier(jvm, blob, ret);
    if (parts & CODE_BYTES && blob->bytes)
        ret->bytes = arena_copy(arena, blob->bytes, ret->size);
    if (parts & CODE_POSITIONS && blob->kind == BLOB_NMETHOD)
        describe_scopes(blob, arena, ret);
    else if (parts & CODE_POSITIONS && blob->method)
        describe_bytecodes(blob->method, arena, ret);
    return true;
}
