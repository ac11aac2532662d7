// A heatmap for programs: CSV and JSON.
#include "output/heatmap/grid.h"
#include "output/heatmap/heatmap.h"

#include <inttypes.h>

// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes
// first. Some also split cells at a semicolon, within quotes too.
static void write_csv_text(FILE *out, const char *text)
{
    CLEANUP(buffer_free) struct buffer escaped = {0};
    escape_text(&escaped, text);
    bool starts_cell = true;
    fputc('"', out);
    vec_each (byte, &escaped) {
        if (starts_cell && strchr("=+-@", *byte))
            fputc('\'', out);
        if (*byte == '"')
            fputc('"', out);
        fputc(*byte, out);
        starts_cell = *byte == ';' || (starts_cell && (*byte == ' ' || *byte == '"'));
    }
    fputc('"', out);
}

void write_heatmap_csv(FILE *out, const struct heatmap *map)
{
    fprintf(out, "address,%s,percent,%s,function\n", heat_unit(map),
            map->target.process ? "tier" : "section");
    vec_each (bucket, &map->buckets) {
        fprintf(out, "0x%" PRIx64 ",%" PRIu64 ",%.4f,", bucket->address, bucket->amount.count,
                percent_of(bucket->amount.weight, map->total.weight));
        write_csv_text(out, bucket->section);
        fputc(',', out);
        write_csv_text(out, heat_function(map->profile, bucket->hottest)->name);
        fputc('\n', out);
    }
}

static void json_amount(struct json *json, const char *count_key, struct amount amount)
{
    json_unsigned(json, count_key, amount.count);
    json_unsigned(json, "weight", amount.weight);
}

static void json_sections(struct json *json, const struct heatmap *map)
{
    json_each_object (json, "sections", section, &map->sections) {
        json_string(json, "name", section->name);
        if (section->size && !map->target.process)
            json_address(json, "address", section->address);
        if (section->size) {
            json_unsigned(json, "size", section->size);
            json_unsigned(json, "buckets", section->bucket_count);
        }
        json_amount(json, "count", section->amount);
        json_unsigned(json, "touched_buckets", section->touched_buckets);
    }
}

static void json_working_set(struct json *json, const struct heatmap *map)
{
    json_array (json, "working_set")
        for (size_t unit = 0; unit < HEAT_UNIT_COUNT; unit++)
            json_object (json, NULL) {
                const struct working_set *set = &map->working_sets[unit];
                json_string(json, "unit", set->unit);
                json_unsigned(json, "unit_bytes", set->unit_bytes);
                for (size_t i = 0; i < HEAT_SHARE_COUNT; i++) {
                    char key[16];
                    snprintf(key, sizeof key, "p%u", heat_share_percents[i]);
                    json_unsigned(json, key, set->holding[i]);
                }
                json_unsigned(json, "touched", set->touched);
            }
}

static void json_moments(struct json *json, const struct heatmap *map)
{
    json_begin_object(json, "time");
    json_unsigned(json, "start_ns", map->start_ns - map->profile->tables.start_ns);
    json_unsigned(json, "end_ns", map->end_ns - map->profile->tables.start_ns);
    json_unsigned(json, "slots", HEAT_TIME_SLOTS);
    json_each_object (json, "cells", moment, &map->moments) {
        json_unsigned(json, "bucket", moment->bucket);
        json_unsigned(json, "slot", moment->slot);
        json_amount(json, "samples", moment->amount);
    }
    json_end_object(json);
}

void json_heatmap(struct json *json, const struct heatmap *map)
{
    json_string(json, "library", map->target.library);
    if (map->target.process)
        json_unsigned(json, "pid", map->target.pid);
    json_unsigned(json, "library_samples", map->target.amount.count);
    json_unsigned(json, "bucket_bytes", map->bucket_bytes);
    json_string(json, "counts", heat_unit(map));
    json_amount(json, "total", map->total);
    json_each_object (json, "loads", load, &map->loads) {
        json_unsigned(json, "pid", load->pid);
        json_address(json, "base", load->base);
        json_unsigned(json, "size", load->size);
        json_unsigned(json, "text_segments", load->segment_count);
    }
    json_sections(json, map);
    json_working_set(json, map);
    json_each_object (json, "buckets", bucket, &map->buckets) {
        json_address(json, "address", bucket->address);
        json_amount(json, "count", bucket->amount);
        json_string(json, "section", bucket->section);
        json_string(json, "function", heat_function(map->profile, bucket->hottest)->name);
    }
    if (map->moments.count)
        json_moments(json, map);
}
