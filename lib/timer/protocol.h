// How a process finds the recorder. It makes a mailbox of its own, so that no process can read
// another's stack, and hands the descriptor over through a socket. It keeps no descriptor open.
#pragma once

#include "preload/program.h"
#include "timer/mailbox.h"

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

// The value of TIMER_VARIABLE is "TOKEN:PERIOD_NS:STACK_BYTES:MAILBOX_BYTES:SOCKET".

struct timer_greeting {
    uint64_t token;    // Anyone can connect, but only the command's processes know this.
    uint64_t identity; // by which a child names its parent in any pid namespace
    uint64_t address;  // of the mailbox in the process
    uint64_t pid;      // as the process knows itself
};

// The recorder listens under both names: a path is lost to a process in a chroot, and an abstract
// name to one in another network namespace.
enum socket_name { SOCKET_ABSTRACT, SOCKET_PATH, SOCKET_NAME_COUNT };

static inline struct sockaddr_un timer_socket_address(const char *path, enum socket_name name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path), room = sizeof address.sun_path - 1;
    if (name == SOCKET_ABSTRACT) // The end of a path is what makes it unique.
        memcpy(address.sun_path + 1, length > room ? path + length - room : path,
               length > room ? room : length);
    else if (length <= room)
        memcpy(address.sun_path, path, length);
    else
        address.sun_family = AF_UNSPEC; // which fails to bind and to connect
    return address;
}

// ENTRY_NONE if the timer can be loaded into such a program, for all that is known.
static inline enum entry_kind entry_for_program(enum program_kind kind)
{
    static const enum entry_kind entries[] = {[PROGRAM_STATIC] = ENTRY_STATIC_PROGRAM,
                                              [PROGRAM_FOREIGN] = ENTRY_FOREIGN_PROGRAM,
                                              [PROGRAM_SETUID] = ENTRY_SETUID_PROGRAM};
    return entries[kind];
}

// Room for the one descriptor that comes with a greeting.
union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};
