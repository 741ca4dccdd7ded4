#include "core/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

void profi_site_free(void *site)
{
    free(((profi_site *)site)->frames);
    free(site);
}

bool profi_file_is_installed(const char *path)
{
    static const char *const beginnings[] = {
        "/lib/",         "/lib64/",         "/usr/lib/",         "/usr/lib64/",
        "/usr/include/", "/usr/local/lib/", "/usr/local/lib64/", "/usr/local/include/",
        "/opt/nvidia/",  "<frozen ",        "<eval_with_key>"};
    static const char *const pieces[] = {
        /* Python's packages, its standard library, and the code that torch.compile writes. */
        "/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/torchinductor_",
        /* The headers and libraries of a compiler or a CUDA toolkit, wherever it is installed. */
        "/include/c++/", "/lib/gcc/", "/lib/clang/", "-linux/include/", "-linux/lib/",
        "/include/cuda_runtime", "/include/crt/", "/include/cccl/", "/include/thrust/",
        "/include/cub/", ".cudafe1.stub.c", "/libstdc++.so", "/libgomp.so", "/libffi.so"};
    for (size_t i = 0; i < PROFI_COUNT(beginnings); i++)
        if (!strncmp(path, beginnings[i], strlen(beginnings[i])))
            return true;
    for (size_t i = 0; i < PROFI_COUNT(pieces); i++)
        if (strstr(path, pieces[i]))
            return true;
    return false;
}

static profi_frame frame_of_site(const profi_site *site)
{
    if (!site)
        return (profi_frame){"", PROFI_MORE_FRAMES_NAME, .owner = PROFI_CODE_INSTALLED};
    return (profi_frame){site->file->text,
                         site->function ? site->function->text : "",
                         site->offset,
                         site->line,
                         site->installed ? PROFI_CODE_INSTALLED : PROFI_CODE_USERS,
                         NULL};
}

/* A wrapper has its kernel's name, which the stub's symbol holds after that name's length. The
 * frame outside a stub need not be the wrapper, since a tail call leaves no frame. */
static bool is_wrapper(const profi_frame *frame, const char *stub)
{
    int length = frame->name ? (int)strcspn(frame->name, "<") : 0;
    char mangled[256];
    return length && snprintf(mangled, sizeof mangled, "%d%.*s", length, length, frame->name) > 0 &&
           strstr(stub, mangled);
}

typedef struct {
    const profi_stack *stack;
    size_t inlined;
    const char *stub;
} frame_walk;

/* Goes from the innermost frame outwards, and returns false after the last. */
static bool next_frame(frame_walk *walk, profi_frame *frame)
{
    while (walk->stack) {
        const profi_site *site = walk->stack->site;
        const profi_site_frames *named = site ? atomic_load(&site->frames) : NULL;
        *frame = named ? named->frames[walk->inlined] : frame_of_site(site);
        if (!named || ++walk->inlined == named->count) {
            walk->stack = walk->stack->caller;
            walk->inlined = 0;
        }
        if (frame->owner == PROFI_CODE_STUB)
            walk->stub = frame->name;
        if (frame->owner >= PROFI_CODE_HIDDEN)
            continue;
        bool wraps = walk->stub && is_wrapper(frame, walk->stub);
        walk->stub = NULL;
        if (!wraps)
            return true;
    }
    return false;
}

size_t profi_stack_frames(const profi_stack *stack, profi_frame frames[PROFI_MOST_SHOWN_FRAMES])
{
    size_t count = 0;
    frame_walk walk = {stack, 0, NULL};
    while (count < PROFI_MOST_SHOWN_FRAMES && next_frame(&walk, &frames[count]))
        count++;
    if (walk.stack)
        frames[count - 1] = frame_of_site(NULL);
    return count;
}

/* A function without a line may come from a static library, so it counts only if no frame around
 * it has a line. A frame without even a function may have any line, so those around it do not. */
bool profi_stack_line(const profi_stack *stack, profi_frame *line)
{
    bool found = false;
    profi_frame frame;
    for (frame_walk walk = {stack, 0, NULL}; next_frame(&walk, &frame);) {
        if (!*frame.file && !frame.line) /* the user's innermost frame may be among those missing */
            break;
        if (frame.owner != PROFI_CODE_USERS)
            continue;
        if (frame.line || !found)
            *line = frame;
        found = true;
        if (frame.line || !*frame.function)
            break;
    }
    return found;
}

profi_frame_text profi_frame_text_of(const profi_frame *frame)
{
    profi_frame_text label;
    const char *slash = strrchr(frame->file, '/'), *file = slash ? slash + 1 : frame->file;
    if (frame->line)
        snprintf(label.text, sizeof label.text, "%.100s:%" PRIu32 "%s%s", file, frame->line,
                 *frame->function ? " in " : "", frame->function);
    else if (*frame->function)
        snprintf(label.text, sizeof label.text, "%.100s%s%s", file, *file ? " in " : "",
                 frame->function);
    else
        snprintf(label.text, sizeof label.text, "%.100s+0x%" PRIx64, file, frame->offset);
    return label;
}
