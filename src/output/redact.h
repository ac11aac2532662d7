// Pages and exports are made to be passed on. This takes out of a profile what they should not
// hold.
#pragma once

#include "profile/profile.h"

struct redaction {
    // Set by the caller; the rest starts as zeros.
    bool keeps_command_line, omits_source;

    struct string_pool regexps; // numbers them, alike in all profiles that are shown together
};

void redaction_free(struct redaction *redaction);

void redact_command(const struct redaction *redaction, struct event_log *log);
// Its command too.
void redact_profile(struct redaction *redaction, struct profile *profile);
// For an export that takes code straight from the address spaces. New strings go in `strings`.
void redact_code(struct redaction *redaction, struct code_details *details,
                 struct string_pool *strings);

// A script may be named by its URL. This leaves out the user, the password and the query, and all
// that a data: URL holds. Gives `text` itself, which may be NULL, if it has no URL.
const char *redact_url(const char *text, struct string_pool *strings);
