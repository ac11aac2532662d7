// Findings, each as a sentence with the command that looks closer.
#pragma once

#include "analysis/findings.h"
#include "output/json.h"
#include "output/terminal.h"

// `path` is the recording as the user named it, or NULL.
void print_findings(const struct terminal *terminal, const struct report_findings *findings,
                    const char *path);
void json_findings(struct json *json, const struct report_findings *findings, const char *path);
