// The pages of V8's code space. The instructions of all but WebAssembly lie there in an object, an
// InstructionStream, whose header leads to its Code.
#include "runtime/v8/engine.h"

#include <unistd.h>

// Between two looks of the survey: more in a large program, and once nothing new has come for long.
#define PAUSE_FOR_A_PAGE_NS (4 * NS_PER_MS)
#define LONGEST_PAUSE_NS (500 * NS_PER_MS)

enum { SCAN_BYTES = 4096, CODE_ALIGNMENT = 32, MAX_CODE_BYTES = 8 << 20 };
enum { KIND_MASK = 15, MAX_DOUBLINGS = 12, HASHED_WORDS = 4, QUIET_PER_PAUSE = 32, MANY_PAGES = 8 };

bool v8_read_header(struct v8 *v8, uint64_t start, struct code_header *ret)
{
    const struct v8_release *release = v8->layout.release;
    uint64_t stream = start - release->stream_header + 1;
    if (v8_type(v8, stream) != v8->layout.stream_type)
        return false;
    uint64_t object = release->code_start ? v8_field(v8, stream, WORD) : stream;
    if (v8_type(v8, object) != v8->layout.code_type ||
        (release->code_start && v8_field(v8, object, release->code_start) != start))
        return false;
    *ret = (struct code_header){.object = object,
                                .start = start,
                                .size = remote_u32(v8->memory, object - 1 + release->code_size),
                                .kind = remote_u32(v8->memory, object - 1 + release->code_flags) &
                                        KIND_MASK,
                                .data = v8_field(v8, object, release->code_data),
                                .position_table = v8_field(v8, object, release->code_positions)};
    return ret->size && ret->size <= MAX_CODE_BYTES;
}

// Goes back to the nearest header. Only large code reaches past the start of a page.
static bool scan_for_header(struct v8 *v8, uint64_t address, bool trusts_map,
                            struct code_header *ret)
{
    uint32_t header_bytes = v8->layout.release->stream_header;
    uint64_t limit =
        trusts_map ? subtract_saturating(address, MAX_CODE_BYTES) : address & -(uint64_t)PAGE_BYTES;
    uint64_t block = 0, words[SCAN_BYTES / WORD];
    for (uint64_t at = (address & -(uint64_t)CODE_ALIGNMENT) - header_bytes;
         at > limit && at < address; at -= CODE_ALIGNMENT) {
        if (block != (at & -(uint64_t)SCAN_BYTES)) {
            block = at & -(uint64_t)SCAN_BYTES;
            if (!remote_memory_read(v8->memory, block, words, sizeof words))
                break;
        }
        uint64_t map = words[(at - block) / WORD];
        if (trusts_map ? map != v8->stream_map : !is_object(map) || map >> 48 || !(map >> 16))
            continue;
        if (v8_read_header(v8, at + header_bytes, ret)) {
            v8->stream_map = map;
            return address - ret->start < ret->size;
        }
        if (trusts_map && address - at > PAGE_BYTES)
            break;
    }
    return false;
}

static struct code_page *page_of(struct v8 *v8, uint64_t address)
{
    uint32_t id = id_map_number(&v8->page_ids, address / PAGE_BYTES);
    if (id == v8->pages.count)
        vec_push(&v8->pages, (struct code_page){.start = address & -(uint64_t)PAGE_BYTES});
    return &v8->pages.items[id];
}

static void note_code_in(struct v8 *v8, struct code_page *page)
{
    if (!page->has_code)
        vec_push(&v8->survey.pages, page->start);
    page->has_code = true;
    v8->survey.last_news_ns = v8->time_ns;
}

bool v8_is_code_page(const struct v8 *v8, uint64_t address)
{
    uint32_t id = id_map_get(&v8->page_ids, address / PAGE_BYTES);
    return id != NO_ID && v8->pages.items[id].has_code;
}

// Another JIT in the process may have made the code, so a page without a header is searched ever
// more rarely.
bool v8_find_header(struct v8 *v8, uint64_t address, struct code_header *ret)
{
    struct code_page *page = page_of(v8, address);
    if (!page->has_code && v8->time_ns < page->next_search_ns)
        return false;
    // All isolates have the same map, but for those of old releases.
    bool is_found = (v8->stream_map && scan_for_header(v8, address, true, ret)) ||
                    scan_for_header(v8, address, false, ret);
    if (is_found)
        note_code_in(v8, page);
    page->next_search_ns = v8->time_ns + (NS_PER_MS << page->failures);
    page->failures += page->failures < MAX_DOUBLINGS;
    return is_found;
}

// Older releases close one of the system's pages after the page's header, and one at its end.
static const uint64_t *read_page(struct v8 *v8, uint64_t start)
{
    enum { MAX_SKIPPED_PAGES = 4 };
    if (!remote_u64(v8->memory, start))
        return NULL;
    if (!v8->survey.words)
        v8->survey.words = xcalloc(1, PAGE_BYTES);
    uint8_t *bytes = (uint8_t *)v8->survey.words;
    size_t guard = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i <= MAX_SKIPPED_PAGES && (i + 1) * guard < PAGE_BYTES; i++) {
        size_t skip = i * guard;
        if (skip < v8->survey.skipped_bytes)
            continue;
        if (remote_memory_read(v8->memory, start + skip, bytes + skip,
                               PAGE_BYTES - skip - (skip ? guard : 0))) {
            v8->survey.skipped_bytes = skip;
            return v8->survey.words;
        }
    }
    return NULL;
}

// Returns whether the page has code that was not there before.
static bool survey_page(struct v8 *v8, uint64_t start)
{
    const uint64_t *words = read_page(v8, start);
    struct code_page *page = page_of(v8, start);
    AUTO_VEC u64_vec before = page->seen;
    page->seen = (u64_vec){0};
    if (!words)
        return false;
    vec_reserve(&page->seen, before.count);
    size_t next = 0;
    bool has_news = false;
    uint32_t header_bytes = v8->layout.release->stream_header;
    for (size_t i = -header_bytes % CODE_ALIGNMENT / WORD; i + HASHED_WORDS <= PAGE_BYTES / WORD;
         i += CODE_ALIGNMENT / WORD) {
        if (words[i] != v8->stream_map)
            continue;
        uint64_t code = start + i * WORD + header_bytes;
        uint32_t hash = (uint32_t)hash_bytes(words + i, sizeof *words * HASHED_WORDS, 0);
        uint64_t key = key_of_pair((uint32_t)i, hash);
        while (next < before.count && before.items[next] < key)
            next++;
        bool is_new = next == before.count || before.items[next] != key;
        struct code_header header;
        if (is_new && !v8_read_header(v8, code, &header))
            continue;
        vec_push(&page->seen, key);
        if (is_new)
            v8_note_compilation(v8, &header);
        has_news |= is_new;
    }
    if (has_news)
        note_code_in(v8, page);
    return has_news;
}

// Code that is thrown away at its first call is never sampled, and that is worth knowing. V8 fills
// one page after the other, so every other look is at the last one that had news.
void v8_survey(struct v8 *v8)
{
    struct survey *survey = &v8->survey;
    if (!survey->pages.count || v8->time_ns < survey->next_ns)
        return;
    v8_refresh(v8);
    uint64_t pause_ns = (v8->time_ns - MIN(survey->last_news_ns, v8->time_ns)) / QUIET_PER_PAUSE;
    pause_ns = MAX(pause_ns, PAUSE_FOR_A_PAGE_NS * MIN(survey->pages.count, MANY_PAGES));
    survey->next_ns = v8->read_ns + MIN(pause_ns, LONGEST_PAUSE_NS);
    uint64_t page = ++survey->turns % 2 && survey->newest_page
                        ? survey->newest_page
                        : survey->pages.items[survey->turns / 2 % survey->pages.count];
    if (!v8_is_code_page(v8, page + PAGE_BYTES) && survey_page(v8, page + PAGE_BYTES))
        survey->newest_page = page + PAGE_BYTES;
    else if (survey_page(v8, page))
        survey->newest_page = page;
}
