// A process's side of timer/protocol.h, for the timer and for the hooks.
#pragma once

#include "timer/mailbox.h"

#include <sys/types.h>

struct invitation {
    uint64_t token;
    uint64_t request; // the timer's period, or the hooks' events; never 0
    uint64_t stack_bytes, mailbox_bytes;
    char socket[512];
    pid_t pid; // the recorder's, once it was greeted; 0 if it is outside our pid namespace
};

// `text` is "TOKEN:REQUEST:STACK_BYTES:MAILBOX_BYTES:SOCKET".
bool read_invitation(const char *text, struct invitation *ret);
// Makes a mailbox for this process. All zeros if that failed, or the recorder is out of reach.
struct mailbox hand_over_mailbox(struct invitation *recorder, uint64_t identity);
