// Whether this process may use perf_event_open, and if not, why and what mends it.
#pragma once

// 0 if it may sample its own user-mode code, else the error number.
int perf_access_error(void);

// Literals.
struct perf_refusal {
    const char *cause;
    const char *command; // or NULL if none mends it
    const char *remedy;  // in words, with the command
};

struct perf_refusal explain_perf_refusal(int error);
