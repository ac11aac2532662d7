#include "runtime/cpython/layout.h"

// _Py_DebugOffsets = "xdebugpy" version:u64 is_free_threaded:u64 offset:u64*
enum { VERSION_AT = 8, FREE_THREADED_AT = 16, MAX_OFFSET = 1 << 24 };
// The layout is settled from the first release candidate on.
enum { LEVEL_MASK = 0xf0, LEVEL_ALPHA = 0xa0, LEVEL_CANDIDATE = 0xc0, MINOR_MASK = 0x7fff0000 };

static unsigned minor_of(uint32_t version)
{
    return version >> 16 & 0xff;
}

static bool refuse(uint32_t version, const char *kind, struct error *err)
{
    uint32_t oldest = cpython_releases[0].layout.version;
    uint32_t newest = cpython_releases[cpython_release_count - 1].layout.version;
    return fail(err, ERR_UNSUPPORTED,
                "this jitsight does not know %sCPython %u.%u%s; use a release from 3.%u to 3.%u%s",
                kind, version >> 24, minor_of(version), version < oldest ? " or older" : "",
                minor_of(oldest), minor_of(newest),
                version >= CPYTHON(12) ? ", or start Python with `-X perf`" : "");
}

static const struct cpython_release *find_release(uint32_t version, bool is_free_threaded)
{
    for (size_t i = 0; i < cpython_release_count; i++)
        if (cpython_releases[i].layout.version == (version & MINOR_MASK) &&
            cpython_releases[i].layout.is_free_threaded == is_free_threaded)
            return &cpython_releases[i];
    return NULL;
}

static bool take_published(struct remote_memory *memory, uint64_t runtime,
                           const struct cpython_release *release, struct cpython_layout *ret)
{
    for (const struct published_field *row = release->published; row->source; row++) {
        uint64_t offset = remote_u64(memory, runtime + row->source);
        if (offset >= MAX_OFFSET)
            return false;
        memcpy((char *)ret + row->field, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t));
    }
    // Extensions depend on these, so they differ only if _Py_DebugOffsets has another layout.
    return ret->object_type == release->layout.object_type &&
           ret->bytes_data == release->layout.bytes_data &&
           ret->text_length == release->layout.text_length;
}

bool cpython_read_layout(struct remote_memory *memory, uint32_t version, uint64_t runtime,
                         struct cpython_layout *ret, struct error *err)
{
    // A child that has just called exec may have anything at that address.
    if (version >> 24 < 3 || version >> 24 > 4 || (version & LEVEL_MASK) < LEVEL_ALPHA)
        return fail(err, ERR_ABSENT, "that is no version of CPython");
    const struct cpython_release *release = find_release(version, false);
    if (!release)
        return refuse(version, "", err);
    if ((version & LEVEL_MASK) < LEVEL_CANDIDATE)
        return refuse(version, "this preview of ", err);
    if (release->published[0].source) {
        char cookie[VERSION_AT];
        remote_memory_read(memory, runtime, cookie, sizeof cookie);
        if (memcmp(cookie, "xdebugpy", sizeof cookie) != 0 ||
            remote_u64(memory, runtime + VERSION_AT) != version)
            return fail(err, ERR_ABSENT, "CPython has not been loaded yet");
        release = find_release(version, remote_u64(memory, runtime + FREE_THREADED_AT) != 0);
    }
    if (release)
        *ret = release->layout;
    return (release && take_published(memory, runtime, release, ret)) ||
           refuse(version, "this build of ", err);
}
