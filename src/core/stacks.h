/* Call stacks, and the source lines that they stand for. */
#pragma once

#include "core/records.h"

/* A stack keeps this many of the innermost frames of each language. */
#define PROFI_MOST_FRAMES 128

/* Stands for the frames that were cut off or folded. */
#define PROFI_MORE_FRAMES_NAME "(more frames)"

typedef enum {
    PROFI_CODE_USERS,
    PROFI_CODE_INSTALLED, /* of a package, a system library or the compiler */
    PROFI_CODE_HIDDEN,    /* CUDA's or ours, linked into the user's binary */
    /* nvcc's stub launches a kernel for a wrapper, which has the line of the kernel's definition.
     * Both are hidden too. */
    PROFI_CODE_STUB
} profi_code_owner;

/* One call as people see it. Its texts last as long as the run or the trace. */
typedef struct {
    const char *file;     /* the source file; or the binary, if there is no line */
    const char *function; /* empty if unknown */
    uint64_t offset;      /* in the binary, if the function is unknown */
    uint32_t line;        /* 0 if unknown */
    profi_code_owner owner;
    const char *name; /* of a native function that is known: without its scope; else NULL */
} profi_frame;

/* The frames that one return address stands for, innermost first. There are several if calls were
 * inlined. It is one allocation, with its texts. */
typedef struct {
    size_t count;
    profi_frame frames[];
} profi_site_frames;

/* A point in the code from which a call was made. */
typedef struct {
    profi_definition definition;
    uint32_t line;             /* Python */
    const prof_name *file;     /* a Python source, or a binary */
    const prof_name *function; /* NULL for native code */
    const prof_name *build_id; /* of the binary, in hexadecimal; NULL if it has none */
    uint64_t offset;           /* of the return address, as the binary's own headers count */
    bool installed;            /* `file` is not the user's own */
    /* Native code: NULL until analysis/debug_info/symbols.h has looked it up. Traces do not store
     * it. */
    _Atomic(profi_site_frames *) frames;
} profi_site;

/* Frees a site and its frames. */
void profi_site_free(void *site);

/* A stack is its innermost call and the stack around that. */
struct profi_stack {
    profi_definition definition;
    const profi_stack *caller; /* NULL for the outermost */
    const profi_site *site;    /* NULL in place of frames that were cut off or folded */
};

/* Adds two words to a key. Different inputs give the same key about once in 2^64. */
PROFI_INLINE uint64_t profi_key_add(uint64_t key, uint64_t first, uint64_t second)
{
    __extension__ unsigned __int128 product =
        (__extension__(unsigned __int128)(key ^ first ^ PROFI_GOLDEN_RATIO)) *
        (second ^ UINT64_C(0xd6e8feb86659fd93));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Whether a source file or a binary belongs to an installed package or to the system. */
bool profi_file_is_installed(const char *path);

/* Inlined calls can make a stack longer than this. The last frame shown then stands for the rest.
 */
#define PROFI_MOST_SHOWN_FRAMES 320

/* Lists a stack's frames, innermost first, and returns how many. `stack` may be NULL. */
size_t profi_stack_frames(const profi_stack *stack, profi_frame frames[PROFI_MOST_SHOWN_FRAMES]);

/* Gives a stack's line: the innermost frame of the user's own code. Returns false if it has none,
 * or if `stack` is NULL. */
bool profi_stack_line(const profi_stack *stack, profi_frame *line);

/* Such as "train.py:12 in forward", with the file's last name only. It is not escaped. */
typedef struct {
    char text[320];
} profi_frame_text;

profi_frame_text profi_frame_text_of(const profi_frame *frame);
