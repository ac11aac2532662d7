// The URLs that scripts and source maps name each other by. The caller frees every result.
#pragma once

#include "base/buffer.h"

bool url_has_scheme(const char *url);
// The path that `url` names from within `directory`, without "." and "..". NULL if it names no
// local file.
char *url_to_path(const char *url, const char *directory);
// The path that a file: URL names, on Linux or on Windows. NULL if it is no such URL.
char *file_url_to_path(const char *url);
// Appends the content of a data: URL. False if it is malformed.
bool url_decode_data(const char *url, struct buffer *ret);

int base64_digit(char c); // -1 if it is none.
