// The URLs that scripts and source maps name each other by. The caller frees every result.
#pragma once

#include "base/buffer.h"

bool url_has_scheme(const char *url);
// The path that `url` names from within `directory`, without "." and "..". NULL if it names no
// local file.
char *url_to_path(const char *url, const char *directory);
// Appends the content of a data: URL. False if it is malformed.
bool url_decode_data(const char *url, struct buffer *ret);

int base64_digit(char c); // -1 if it is none.
