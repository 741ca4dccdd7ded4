/* Names in the form that an export needs, each worked out once. */
#ifndef PROFI_EXPORT_TEXT_H
#define PROFI_EXPORT_TEXT_H

#include "export/export.h"

typedef void (*profi_escape)(FILE *out, const char *text);

typedef struct {
    uint64_t id; /* from 1 */
    size_t length;
    char bytes[];
} profi_text;

/* Set `job` and `escape`, and perhaps `added`. */
typedef struct profi_texts {
    profi_export *job;
    profi_escape escape;
    void (*added)(const struct profi_texts *texts, const profi_text *text);
    profi_map by_name;
    uint64_t count;
} profi_texts;

/* profi_write_plain(), with each `part` of the text written as `replacement`. */
void profi_write_plain_replacing(FILE *out, const char *text, const char *part,
                                 const char *replacement);

/* For free(). NULL, and a failed export, without memory. */
profi_text *profi_text_escaped(profi_export *job, profi_escape escape, const char *raw);

/* The same, with the next id of `texts`. */
profi_text *profi_texts_make(profi_texts *texts, const char *raw);

const profi_text *profi_texts_add(profi_texts *texts, const prof_name *name, bool demangled);
void profi_texts_free(profi_texts *texts);

/* Lives until `texts` is freed. NULL, and a failed export, without memory. */
static inline const profi_text *profi_texts_get(profi_texts *texts, const prof_name *name,
                                                bool demangled)
{
    const profi_text *text = profi_map_get(&texts->by_name, profi_map_key(demangled, name->id));
    return PROFI_LIKELY(text) ? text : profi_texts_add(texts, name, demangled);
}

#endif
