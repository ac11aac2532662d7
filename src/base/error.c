#include "base/error.h"

#include "base/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_WARNINGS = 100 };

PRINTF_LIKE(2, 0) static void append(struct error *err, const char *format, va_list arguments)
{
    size_t used = strlen(err->text);
    vsnprintf(err->text + used, sizeof err->text - used, format, arguments);
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    // Built aside, so that the arguments may quote the error being replaced.
    struct error made = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    append(&made, format, arguments);
    va_end(arguments);
    *err = made;
}

void error_set_os(struct error *err, const char *format, ...)
{
    int os_errno = errno;
    struct error what = {0};
    va_list arguments;
    va_start(arguments, format);
    append(&what, format, arguments);
    va_end(arguments);
    error_set(err, os_errno == ENOENT ? ERR_ABSENT : ERR_OS, "%s: %s", what.text,
              strerror(os_errno));
    err->os_errno = os_errno;
}

void error_set_at(struct error *err, enum error_kind kind, const char *file, uint64_t offset,
                  const char *format, ...)
{
    error_set(err, kind, "%s: offset 0x%" PRIx64 ": ", file, offset);
    va_list arguments;
    va_start(arguments, format);
    append(err, format, arguments);
    va_end(arguments);
}

void warn_of(struct warnings *warnings, const char *format, ...)
{
    if (!warnings)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);

    pthread_mutex_lock(&warnings->lock);
    if (warnings->texts.strings.count < MAX_WARNINGS)
        pool_text(&warnings->texts, buffer_text(&text));
    else
        warnings->left_out++;
    pthread_mutex_unlock(&warnings->lock);
}

void warnings_free(struct warnings *warnings)
{
    pool_free(&warnings->texts);
    warnings->left_out = 0;
}
