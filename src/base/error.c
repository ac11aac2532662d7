#include "base/error.h"

#include "base/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_WARNINGS = 100 };

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    if (!err)
        return;
    // Built aside, so that the arguments may quote the error being replaced.
    struct error made = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    *err = made;
}

void error_set_os(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    int os_errno = errno;
    struct error what = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    error_set(err, os_errno == ENOENT ? ERR_ABSENT : ERR_OS, "%s: %s", what.text,
              strerror(os_errno));
    err->os_errno = os_errno;
}

void error_set_at(struct error *err, enum error_kind kind, const char *file, uint64_t offset,
                  const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer what = {0};
    buffer_format_rest(&what, format);
    error_set(err, kind, "%s: offset 0x%" PRIx64 ": %s", file, offset, buffer_text(&what));
    if (err) {
        err->offset = offset;
        err->cause_at = subtract_saturating(strlen(err->text), what.count);
    }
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
