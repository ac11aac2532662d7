// asyncio's event loops, on any thread of the main interpreter.
#pragma once

#include "runtime/loop_reader.h"

loop_reader_open asyncio_open_loop_reader;
