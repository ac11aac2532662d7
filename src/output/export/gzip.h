// A stream that compresses into another.
#pragma once

#include <stdio.h>

// Closing the result finishes the data and leaves `out` open. Failed writes show on `out`.
FILE *gzip_stream(FILE *out);
