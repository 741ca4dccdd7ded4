/* A trace as tracks, slices and counters, for the formats that draw a timeline. */
#pragma once

#include "export/export.h"

typedef enum {
    PROFI_TRACK_PROCESS, /* a process, or its share of one device */
    PROFI_TRACK_THREAD,
    PROFI_TRACK_SLICES,
    PROFI_TRACK_COUNTER
} profi_track_kind;

typedef struct profi_track {
    profi_track_kind kind;
    uint32_t id;       /* from 1 */
    uint32_t pid, tid; /* made up where there is none, or two processes have the same */
    const struct profi_track *parent;
    profi_text *name;
    /* What a format repeats in each of the track's events, if it has filled this in. */
    uint8_t repeated[48];
    size_t repeated_length;
} profi_track;

typedef struct {
    const profi_text *key; /* if NULL, `text` is several details as the format has written them */
    prof_counter_type type;
    profi_value value;      /* finite */
    const uint32_t *triple; /* instead of the value, unless NULL */
    const profi_text *text; /* likewise; it may have several lines */
} profi_slice_detail;

typedef enum {
    PROFI_ARROW_NONE,
    PROFI_ARROW_STARTS,
    PROFI_ARROW_ENDS
} profi_arrow_role;

/* Arrows lead from a launch to its operations. Those of one launch are numbered from `launch` on,
 * and this slice has `count` of them, from `first` on. */
typedef struct {
    profi_arrow_role role;
    uint64_t launch, first;
    size_t count;
    int64_t delay_ns; /* since the launch; clock skew can make it negative */
} profi_arrows;

typedef struct {
    const profi_track *track;
    const profi_text *category, *name;
    profi_period period;
    const profi_slice_detail *details;
    size_t detail_count;
    profi_arrows arrows;
} profi_slice;

/* The room that a format needs for the details of a kernel's shape. */
#define PROFI_SHAPE_TEXT_BYTES 192

/* Texts and tracks are given to a format before their first use. */
typedef struct {
    profi_escape escape;
    void (*name_added)(const profi_texts *texts, const profi_text *text);
    void (*category_added)(const profi_texts *texts, const profi_text *text);
    void (*key_added)(const profi_texts *texts, const profi_text *text);
    void (*track)(profi_export *job, profi_track *track);
    uint8_t *(*details)(uint8_t *at, const profi_slice_detail *details, size_t count);
    void (*slice)(profi_export *job, const profi_slice *slice);
    void (*counter)(profi_export *job, const profi_track *track, uint64_t time_ns, double value);
    bool nests_by_time;        /* a thread's regions and calls can share a track, in any order */
    bool numbers_steps;        /* its readers refuse a "ProfilerStep" that has no number */
    profi_escape escape_lines; /* for the texts of details */
    void (*lines_added)(const profi_texts *texts, const profi_text *text);
} profi_timeline_format;

prof_status profi_export_timeline(profi_export *job, const profi_timeline_format *format);

/* A group of slices is drawn as one track, or as several if the slices collide. */
typedef enum {
    PROFI_GROUP_THREAD,    /* of a thread */
    PROFI_GROUP_CALLS,     /* of a thread */
    PROFI_GROUP_RANGES,    /* of a thread: its detached regions */
    PROFI_GROUP_STREAM,    /* of a device and a stream */
    PROFI_GROUP_PROJECTED, /* of a device and a depth */
    PROFI_GROUP_WARNINGS,
    PROFI_GROUP_KINDS
} profi_group_kind;

typedef struct {
    profi_group_kind kind;
    uint32_t owner;  /* the thread or device */
    uint32_t number; /* the stream or depth */
} profi_group_key;

/* The tracks of a timeline, each made at its first use. Without memory, the export fails and these
 * functions give NULL. */
typedef struct profi_tracks profi_tracks;

profi_tracks *profi_tracks_create(profi_export *job, const profi_timeline_format *format);
void profi_tracks_destroy(profi_tracks *tracks);

/* Walks the trace for the titles of its threads and streams, which may come after their slices. */
prof_status profi_tracks_find_titles(profi_tracks *tracks);

/* Chooses the process that the calls below are about. */
void profi_tracks_select(profi_tracks *tracks, uint32_t process);

/* A track of the group on which the period will be read rightly. A region with a `depth` in the
 * tree may enclose earlier slices; with 0 it may not. */
const profi_track *profi_tracks_find(profi_tracks *tracks, const profi_group_key *key,
                                     const profi_period *period, uint32_t depth);

const profi_track *profi_tracks_counter(profi_tracks *tracks, const prof_name *name);

/* A new track each time. */
const profi_track *profi_tracks_add_device_counter(profi_tracks *tracks, uint32_t device,
                                                   const char *name);
