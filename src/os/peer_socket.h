// The sockets on which runtimes take requests from tools.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Connects to a Unix socket in a folder; reads and writes give up after 30 seconds. -1 unless that
// very process listens: anyone can put a socket, or a link to one, in /tmp.
int connect_to_process(int folder_fd, const char *name, uint32_t pid);
// A runtime can take requests only once it has started the thread that serves them.
bool has_thread_named(uint32_t pid, const char *name);
