// What validating a file found, as text and as one JSON object.
#pragma once

#include "format/validate/validate.h"
#include "output/json.h"
#include "output/terminal.h"

void print_validation(const struct terminal *terminal, const char *path,
                      const struct validation *validation);
void json_validation(struct json *json, const char *path, const struct validation *validation);
