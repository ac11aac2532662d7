// Which activity a function or a thread stands for. Each runtime's rules are in the activities.c of
// its folder.
#pragma once

#include "event/activity.h"
#include "space/runtime.h"

// A frame that a reader adds where the collector's own functions have no symbols.
#define COLLECTOR_CODE_NAME "[collector]"

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

// The first that matches counts. A list ends with zeros.
struct activity_rule {
    enum activity activity;
    const char *const *patterns; // the shell's
};

#define RULES(...) ((const struct activity_rule[]){__VA_ARGS__, {0}})

// Each may be NULL. For an activity that covers its callees, the entry points are enough; the rest
// helps where stacks are cut or absent.
struct activity_rules {
    // By name without parameters. What no rule matches in the runtime's binaries is the runtime's.
    const struct activity_rule *natives;
    // Names that no other code has, so that they count in a binary of any name, or of none.
    const char *const *own_natives;
    const struct activity_rule *libraries; // by base name: for all their code, named or not
    const struct activity_rule *threads;   // by name, which Linux cuts to 15 bytes
    const struct activity_rule *functions; // the program's: by signature, or else by file
};

extern const struct activity_rules beam_activities, cpython_activities, dotnet_activities,
    hotspot_activities, javascriptcore_activities, julia_activities, luajit_activities,
    mono_activities, php_activities, ruby_activities, spidermonkey_activities, v8_activities,
    wasmtime_activities;

struct native_library {
    const struct runtime *runtime; // whose binary it is, or NULL
    enum activity activity;        // of code that no rule names
};

// Ask once for each library, and then for each of its functions.
struct native_library native_library_of(const char *path);
enum activity activity_of_native(struct native_library library, const char *name);
// These give ACTIVITY_PROGRAM if no rule matches. `file` and `signature` may be NULL.
enum activity activity_of_function(const char *file, const char *signature);
enum activity activity_of_thread(const char *name);
