// The descriptors that jitsight itself was started with.
#pragma once

// Keeps our own files off the numbers of closed standard streams. Those still fail to be read or
// written, and are still closed in a program that we start.
void reserve_closed_streams(void);

enum kept_streams { KEEP_STDIN = 1, KEEP_STDOUT = 2, KEEP_STDERR = 4 };

// Once the command has its copies, closes ours, so that a pipe or a lock ends when it closes them.
void close_inherited_descriptors(enum kept_streams kept);
// In a forked helper: closes our own files too.
void close_all_but(int kept_fd);
