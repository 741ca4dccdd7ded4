#include "trace/parts.h"

#include "core/text.h"

#include <stdlib.h>

static prof_status read_opening(profi_trace_part *part, profi_unpacker *unpacker,
                                profi_block_place *first)
{
    if (first->header.records || !first->header.first_ns)
        return PROF_OK;
    prof_status status = profi_unpack(unpacker, &part->file, first);
    if (status != PROF_OK || !unpacker->unpacked.count)
        return status;
    profi_trace_summary before = {0};
    bool intact = profi_unpacked_summary(unpacker, &before);
    profi_vector_free(&before.devices);
    if (!intact)
        return PROF_OK;
    part->is_partial = true;
    part->start_ns = before.state.now_ns;
    part->records_before = first->header.records_before;
    part->folded_before = before.state.folded;
    memcpy(part->lost_before, before.state.lost, sizeof part->lost_before);
    return PROF_OK;
}

static bool is_same_run(const profi_trace_file *a, const profi_trace_file *b)
{
    return profi_trace_file_has_run(a) && profi_trace_file_has_run(b) &&
           a->summary.process.pid == b->summary.process.pid &&
           a->summary.state.start_ns == b->summary.state.start_ns &&
           profi_share_clock(&a->summary.process, &b->summary.process);
}

static prof_status find_process(prof_trace *trace, profi_trace_part *part)
{
    part->process = (uint32_t)trace->file_count;
    for (const profi_trace_part *other = trace->parts; other < part; other++) {
        if (!is_same_run(&other->file, &part->file))
            continue;
        if (!other->is_partial && !part->is_partial)
            return PROFI_FAIL(PROF_ERR_INVALID, "%s and %s are the same run; give it once",
                              profi_path_label_of(other->file.path).text,
                              profi_path_label_of(part->file.path).text);
        part->process = other->process;
    }
    trace->file_count += part->process == trace->file_count;
    return PROF_OK;
}

static prof_status add_part(prof_trace *trace, const char *path)
{
    uint32_t number = (uint32_t)trace->part_count++;
    profi_trace_part *part = &trace->parts[number];
    if (!path)
        return PROFI_FAIL_NULL("path");
    if (!(part->file.path = strdup(path)))
        return PROFI_FAIL_NO_MEMORY();
    size_t first = trace->places.count;
    prof_status status =
        profi_trace_file_index(&part->file, number, &trace->unpacker, &trace->places);
    part->start_ns = part->file.summary.state.start_ns;
    if (status == PROF_OK && first < trace->places.count)
        status =
            read_opening(part, &trace->unpacker, (profi_block_place *)trace->places.items + first);
    return status == PROF_OK ? find_process(trace, part) : status;
}

static uint64_t since(uint64_t now, uint64_t before)
{
    return now - PROFI_MIN(now, before);
}

/* Each summary counts from the run's start, so the parts hold what the last has over the first. */
static void describe_process(prof_trace *trace, const profi_trace_part *given_first)
{
    const profi_trace_part *first = given_first, *last = given_first;
    uint64_t records = 0, start_ns = UINT64_MAX;
    bool damaged = false;
    for (const profi_trace_part *part = given_first; part < trace->parts + trace->part_count;
         part++) {
        if (part->process != given_first->process)
            continue;
        if (part->records_before < first->records_before ||
            (part->records_before == first->records_before && part->start_ns < first->start_ns))
            first = part;
        uint64_t now_ns = part->file.summary.state.now_ns,
                 last_ns = last->file.summary.state.now_ns;
        if (now_ns > last_ns || (now_ns == last_ns && part->start_ns > last->start_ns))
            last = part;
        records = PROFI_MAX(records, part->file.records);
        start_ns = PROFI_MIN(start_ns, part->start_ns);
        damaged |= part->file.damaged;
    }
    profi_trace_file *process = &trace->files[given_first->process];
    *process = last->file; /* which goes on owning the path and the devices */
    process->records = since(records, first->records_before);
    process->found_records = 0;
    process->damaged = damaged;
    profi_run_state *state = &process->summary.state;
    state->start_ns = PROFI_MIN(start_ns, state->now_ns);
    state->folded = since(state->folded, first->folded_before);
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        state->lost[cause] = since(state->lost[cause], first->lost_before[cause]);
}

/* Of two copies of a block, an intact one comes first. */
static int by_process_and_record(const void *left, const void *right, void *parts)
{
    const profi_block_place *a = left, *b = right;
    const profi_trace_part *of = parts;
    const uint64_t keys[][2] = {{of[a->file].process, of[b->file].process},
                                {a->header.records_before, b->header.records_before},
                                {a->header.records, b->header.records},
                                {a->damaged, b->damaged},
                                {a->file, b->file}};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return PROFI_ORDER(keys[i][0], keys[i][1]);
    return PROFI_ORDER(a->offset, b->offset);
}

static void keep_each_block_once(prof_trace *trace)
{
    profi_block_place *places = trace->places.items;
    if (trace->places.count)
        qsort_r(places, trace->places.count, sizeof *places, by_process_and_record, trace->parts);
    size_t kept = 0;
    for (size_t i = 0; i < trace->places.count; i++) {
        uint32_t process = trace->parts[places[i].file].process;
        const profi_block_place *last = kept ? &places[kept - 1] : NULL;
        if (last && trace->parts[last->file].process == process &&
            places[i].header.records_before < last->header.records_before + last->header.records)
            continue;
        trace->files[process].found_records += places[i].damaged ? 0 : places[i].header.records;
        places[kept++] = places[i];
    }
    trace->places.count = kept;
}

prof_status profi_trace_index_parts(prof_trace *trace, const char *const *paths, size_t count)
{
    if (!(trace->parts = calloc(count, sizeof *trace->parts)))
        return PROFI_FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        prof_status status = add_part(trace, paths[i]);
        if (status != PROF_OK)
            return status;
    }
    for (size_t i = 0; i < count; i++)
        if (!trace->files[trace->parts[i].process].path)
            describe_process(trace, &trace->parts[i]);
    keep_each_block_once(trace);
    return PROF_OK;
}

prof_status profi_trace_unpack(prof_trace *trace, profi_block_place *place)
{
    profi_trace_part *part = &trace->parts[place->file];
    profi_block_place in_part = *place;
    prof_status status = profi_unpack(&trace->unpacker, &part->file, &in_part);
    if (in_part.damaged)
        profi_block_mark_damaged(&trace->files[part->process], place, place->header.records);
    return status;
}

void profi_trace_free_parts(prof_trace *trace)
{
    for (size_t i = 0; i < trace->part_count; i++) {
        free(trace->parts[i].file.path);
        profi_vector_free(&trace->parts[i].file.summary.devices);
    }
    free(trace->parts);
}
