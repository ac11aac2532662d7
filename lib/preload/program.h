// Whether a program can take the preloaded library. Part of both the library and the recorder.
// Nothing here allocates, so it may run between vfork and exec.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct file_identity {
    dev_t device;
    ino_t inode;
};

enum program_kind {
    PROGRAM_UNKNOWN, // unreadable, or neither ELF nor a script
    PROGRAM_NATIVE,  // has our dynamic loader, and so our libc
    PROGRAM_STATIC,  // ignores the library, and passes it on
    PROGRAM_FOREIGN, // another ELF class, machine or libc: would complain or die
    PROGRAM_SETUID,  // gains a user, a group or capabilities, so its loader drops the library
};

bool identify_file(const char *path, struct file_identity *ret);
bool is_same_file(const char *path, struct file_identity identity);
// The dynamic loader of this process. Not between vfork and exec.
struct file_identity own_loader(void);

// Finds a command as execvp does. `ret` holds the command itself if nothing is found.
void find_program(const char *command, const char *search_path, char ret[PATH_MAX]);
// Replaces the path of a script with that of its interpreter.
enum program_kind classify_program(char path[PATH_MAX], struct file_identity loader);

// Finds either of our libraries, from whichever folder, in a value of LD_PRELOAD. NULL if it is not
// there.
const char *find_preload_entry(const char *list, size_t *ret_length);
// Takes it out, in place.
void remove_preload_entry(char *list);
