// Every runtime: NAME stands for the descriptor NAME_runtime, and for NAME_switch if it has one.
// The order is that of `doctor`.
#pragma once

// clang-format off
#define EACH_RUNTIME(X) \
    X(node) X(deno) X(chromium) X(v8) X(hotspot) X(dotnet) X(mono) X(cpython) X(ruby) X(php) \
    X(beam) X(julia) X(spidermonkey) X(bun) X(javascriptcore) X(wasmtime) X(luajit)
// clang-format on
