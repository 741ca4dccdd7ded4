#ifndef PROFI_PRESETS_H
#define PROFI_PRESETS_H

#define PROFI_OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"
#define PROFI_OF_ACTIVE ".avg.pct_of_peak_sustained_active"

typedef struct {
    const char *name;
    const char *metrics; /* apart by spaces; those that a chip lacks are left out */
} profi_preset;

/* To a NULL name. */
extern const profi_preset profi_presets[];

/* For PM sampling, which allows one pass: what does not fit is left out, from the end. */
#define PROFI_SAMPLING_PRESET "sampling"

#endif
