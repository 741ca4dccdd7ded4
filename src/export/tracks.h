/* The tracks of a timeline, each made at its first use. Without memory, the export fails and these
 * give NULL. */
#ifndef PROFI_EXPORT_TRACKS_H
#define PROFI_EXPORT_TRACKS_H

#include "export/timeline.h"

/* A row is drawn as one track, or as several if its slices collide. */
typedef enum {
    PROFI_ROW_THREAD,    /* of a thread */
    PROFI_ROW_CALLS,     /* of a thread */
    PROFI_ROW_RANGES,    /* of a thread: its detached regions */
    PROFI_ROW_STREAM,    /* of a device and a stream */
    PROFI_ROW_PROJECTED, /* of a device and a depth */
    PROFI_ROW_WARNINGS,
    PROFI_ROW_KINDS
} profi_row_kind;

typedef struct {
    profi_row_kind kind;
    uint32_t owner; /* the thread or device */
    uint32_t part;  /* the stream or depth */
} profi_row_key;

typedef struct profi_tracks profi_tracks;

profi_tracks *profi_tracks_create(profi_export *job, const profi_timeline_format *format);
void profi_tracks_destroy(profi_tracks *tracks);

/* Chooses the file whose process the calls below are about. */
void profi_tracks_select(profi_tracks *tracks, uint32_t file);

/* A track of the row on which the span will be read rightly. See profi_lane_take() for `depth`. */
const profi_track *profi_tracks_place(profi_tracks *tracks, profi_row_key key, profi_period span,
                                      uint32_t depth);

const profi_track *profi_tracks_counter(profi_tracks *tracks, const prof_name *name);

/* A new track each time. */
const profi_track *profi_tracks_add_device_counter(profi_tracks *tracks, uint32_t device,
                                                   const char *name);

#endif
