// What has been read, as code events and their details. Names are left to the JVM's grammar, so
// that they equal those in the agent's dumps.
#include "runtime/hotspot/jvm.h"

#include "base/arena_array.h"
#include "runtime/hotspot/emulate/machine.h"

enum { TOP_LEVEL = 4 };

typedef VEC(struct range) range_vec;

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

static struct code_position position_in(const struct blob *blob, const uint32_t *calls,
                                        uint32_t scope, uint32_t offset)
{
    if (scope == NO_ID)
        return (struct code_position){.offset = offset, .inlined = NO_ID};
    return (struct code_position){.offset = offset,
                                  .line = blob->scopes.items[scope].line,
                                  .file = blob->scopes.items[scope].method->file,
                                  .inlined = calls[scope]};
}

// As much as two scopes have in common. A call has a higher number than those that it is in.
static struct code_position position_between(const struct blob *blob, const uint32_t *calls,
                                             uint32_t a, uint32_t b, uint32_t offset)
{
    while (a != NO_ID && b != NO_ID && calls[a] != calls[b]) {
        uint32_t *inner = (int32_t)calls[a] > (int32_t)calls[b] ? &a : &b;
        *inner = blob->scopes.items[*inner].caller;
    }
    struct code_position position = position_in(blob, calls, a == NO_ID ? a : b, offset);
    position.line = a == b ? position.line : 0;
    return position;
}

static void add_position(struct code_position position, struct code_details *ret)
{
    struct code_position *last = ret->positions + MAX(ret->position_count, 1u) - 1;
    if (ret->position_count && last->offset == position.offset)
        *last = position;
    else if (!ret->position_count || last->line != position.line ||
             last->inlined != position.inlined || last->file != position.file)
        ret->positions[ret->position_count++] = position;
}

// The offsets of the calls that have no entry of their own. When C2 turns a loop into a call, it
// gives that the entry of the inlined method that follows.
static void find_leaf_calls(const struct hotspot *jvm, const struct blob *blob, range_vec *ret)
{
    uint32_t padding =
        jvm->has_all_positions && jvm->layout.version >= 19 ? jvm->cpu->post_call_bytes : 0;
    struct machine machine = {.walk = &(struct runtime_walk){0}};
    for (uint64_t at = blob->start; at < blob->end; at += machine.length) {
        machine.frame.known = 0;
        machine.length = 1;
        if (jvm->cpu->execute(&machine, blob->bytes + (at - blob->start), blob->end - at) !=
            EFFECT_CALL)
            continue;
        uint64_t end = at + machine.length;
        const struct pc_desc *own = nmethod_pc_desc(blob, end);
        own = own ? own : nmethod_pc_desc(blob, end + padding);
        if (!own || (own->scope != NO_ID && blob->scopes.items[own->scope].is_entry))
            vec_push(ret, (struct range){.start = at - blob->start, .end = end - blob->start});
    }
}

// An instruction without an entry goes by the next one. For a leaf call that would be a wrong
// caller, so it keeps only what its neighbors agree on; and nothing, if those are safepoints.
static void describe_scopes(const struct hotspot *jvm, const struct blob *blob, struct arena *arena,
                            struct code_details *ret)
{
    const uint32_t *calls = describe_calls(blob, arena, ret);
    range_vec leaves = {0};
    if (ret->inline_count && (blob->level == TOP_LEVEL || !jvm->has_all_positions))
        find_leaf_calls(jvm, blob, &leaves);
    ret->positions =
        arena_array(arena, blob->pcs.count + 2 * leaves.count + 1, sizeof *ret->positions);
    struct pc_desc previous = {.scope = NO_ID};
    for (size_t i = 0, leaf = 0; i <= blob->pcs.count; i++) {
        struct pc_desc pc = i < blob->pcs.count ? blob->pcs.items[i] : (struct pc_desc){0, NO_ID};
        add_position(position_in(blob, calls, pc.scope, previous.offset), ret);
        for (; leaf < leaves.count && leaves.items[leaf].end <= pc.offset; leaf++) {
            uint32_t start = MAX((uint32_t)leaves.items[leaf].start, previous.offset);
            uint32_t before = jvm->has_all_positions ? previous.scope : NO_ID;
            add_position(position_between(blob, calls, before, pc.scope, start), ret);
            add_position(position_in(blob, calls, pc.scope, (uint32_t)leaves.items[leaf].end), ret);
        }
        previous = pc;
    }
    vec_free(&leaves);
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
        describe_scopes(jvm, blob, arena, ret);
    else if (parts & CODE_POSITIONS && blob->method)
        describe_bytecodes(blob->method, arena, ret);
    return true;
}
