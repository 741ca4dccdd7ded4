#include "export/text.h"

#include "analysis/demangle.h"

#include <stdlib.h>

void profi_write_plain_replacing(FILE *out, const char *text, const char *part,
                                 const char *replacement)
{
    char before[1024];
    while (*text) {
        const char *found = strstr(text, part);
        size_t length = found ? (size_t)(found - text) : strlen(text);
        size_t taken = PROFI_MIN(length, sizeof before - 1);
        /* A long stretch goes in pieces, which must not split a character. */
        for (int i = 0; i < 3 && taken < length && (text[taken] & 0xc0) == 0x80; i++)
            taken--;
        *(char *)mempcpy(before, text, taken) = '\0';
        profi_write_plain(out, before);
        text += taken;
        if (text == found) {
            fputs(replacement, out);
            text += strlen(part);
        }
    }
}

profi_text *profi_text_escaped(profi_export *job, profi_escape escape, const char *raw)
{
    char *block = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&block, &size);
    if (!profi_export_need(job, memory))
        return NULL;
    fwrite(&(profi_text){0}, sizeof(profi_text), 1, memory);
    escape(memory, raw);
    bool failed = ferror(memory);
    if (fclose(memory) || failed || !block) {
        free(block);
        return profi_export_need(job, NULL);
    }
    profi_text *text = (void *)block;
    text->length = size - sizeof *text;
    return text;
}

profi_text *profi_texts_make(profi_texts *texts, const char *raw)
{
    profi_text *text = profi_text_escaped(texts->job, texts->escape, raw);
    if (!text)
        return NULL;
    text->id = ++texts->count;
    if (texts->added)
        texts->added(texts, text);
    return text;
}

const profi_text *profi_texts_add(profi_texts *texts, const prof_name *name, bool demangled)
{
    char *readable = demangled ? profi_demangle(name->text) : NULL;
    profi_text *text = profi_texts_make(texts, readable ? readable : name->text);
    free(readable);
    if (text && profi_map_put(&texts->by_name, profi_map_key(demangled, name->id), text))
        return text;
    free(text);
    return profi_export_need(texts->job, NULL);
}

void profi_texts_free(profi_texts *texts)
{
    profi_map_free(&texts->by_name, free);
}
