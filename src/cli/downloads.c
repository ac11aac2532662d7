#include "cli/downloads.h"

#include "base/text.h"
#include "binary/debuginfod.h"
#include "cli/console.h"

#include <unistd.h>

static void show_download(const struct download_progress *progress)
{
    struct terminal terminal = error_terminal();
    if (isatty(STDERR_FILENO)) // The count of seconds may be on this line.
        fputs("\r\033[K", stderr);
    terminal_print(&terminal, STYLE_PLAIN,
                   "jitsight: asking debuginfod about %s: ", path_basename(progress->path));
    terminal_print(&terminal, STYLE_PLAIN, "%s",
                   progress->bytes ? size_text(progress->bytes).text : "no answer yet");
    if (progress->bytes && progress->total_bytes)
        terminal_print(&terminal, STYLE_PLAIN, " of %s", size_text(progress->total_bytes).text);
    terminal_end_line(&terminal);
}

void allow_downloads(void)
{
    debuginfod_enable(show_download);
}
