// Node's main event loop, which is libuv's default one.
#pragma once

#include "runtime/loop_reader.h"

loop_reader_open node_open_loop_reader;
