// The system's own tracing, which someone may start listening to at any time: ETW on Windows.
// Elsewhere no one ever listens, and all of this compiles to nothing. Any thread may call it.
#pragma once

#include "encoder.h"
#include "marker.h"

#ifdef _WIN32

void jitsight_listener_open(void);
void jitsight_listener_close(void);
bool jitsight_listener_wants_code(void);
bool jitsight_listener_wants_markers(uint64_t keyword); // 0 asks for any.

void jitsight_listener_put_metadata(struct encoder *out, const struct jitsight_schema *schema);

void jitsight_listener_mark(const struct schema *schema, const struct marker *marker);
bool jitsight_listener_load(const struct jitsight_code *code,
                            uint64_t id); // Whether it was written.
void jitsight_listener_move(uint64_t id, const void *from, const void *to, size_t size);
void jitsight_listener_unload(const void *address);

#else

#define jitsight_listener_open() ((void)0)
#define jitsight_listener_close() ((void)0)
#define jitsight_listener_wants_code() false
#define jitsight_listener_wants_markers(keyword) false
#define jitsight_listener_put_metadata(out, schema) ((void)0)
#define jitsight_listener_mark(schema, marker) ((void)0)
#define jitsight_listener_load(code, id) false
#define jitsight_listener_move(id, from, to, size) ((void)0)
#define jitsight_listener_unload(address) ((void)0)

#endif

static inline bool has_listener(void)
{
    return jitsight_listener_wants_code() || jitsight_listener_wants_markers(0);
}
