// The thread that sends what waits in the spool, oldest first, and tries again with back-off.
#pragma once

#include "push/credentials.h"
#include "push/protocol.h"
#include "push/spool.h"

struct sender;

// All is borrowed, and the first two are the sender's to use until it is finished.
struct sender_options {
    struct http *http;
    struct request_spool *spool;
    const struct protocol *protocol;
    struct credentials credentials;
    void (*tell)(const char *message); // called on any thread
};

// Of intervals.
struct push_counts {
    uint64_t sent, waiting, dropped;
};

struct sender *sender_create(const struct sender_options *options);
bool sender_start(struct sender *sender, struct error *err);
// Any thread may call these two. Neither waits for the store.
void sender_add(struct sender *sender, struct spooled request);
void sender_note_drop(struct sender *sender, const char *cause);
// Gives a store that answers a few seconds for the rest, and frees the sender.
struct push_counts sender_finish(struct sender *sender);
