#include "injector.h"

#include "fake_gpu.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#define UNKNOWN_ERROR 999 /* to CUDA, CUPTI and NVML alike */

_Thread_local bool fault_spares_thread;

static _Atomic fault_kind armed;
static atomic_int calls_left;
static atomic_bool lasting;
static _Atomic(const char *) struck;

void fault_arm(fault wanted)
{
    struck = NULL;
    calls_left = wanted.after;
    lasting = wanted.lasting;
    armed = wanted.kind;
    if (wanted.kind == FAULT_GPU)
        fake_fail(FAKE_ANY_FUNCTION, UNKNOWN_ERROR, wanted.after);
}

bool fault_is_lasting(void)
{
    return lasting;
}

const char *fault_disarm(void)
{
    if (atomic_exchange(&armed, FAULT_NONE) == FAULT_GPU) {
        struck = fake_failure_is_armed() ? NULL : fake_failed_function();
        fake_fail(NULL, 0, 0);
    }
    return struck;
}

static bool fails(fault_kind kind, const char *function)
{
    if (armed != kind || fault_spares_thread)
        return false;
    int left = calls_left--;
    if (left > 0 || (left < 0 && !lasting))
        return false;
    if (!left)
        struck = function;
    errno = kind == FAULT_MEMORY ? ENOMEM : EIO;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define DECLARE(type, function, parameters)                                                        \
    type __real_##function parameters;                                                             \
    type __wrap_##function parameters

#define WRAP(kind, failure, type, function, parameters, arguments)                                 \
    DECLARE(type, function, parameters);                                                           \
    type __wrap_##function parameters                                                              \
    {                                                                                              \
        return fails(kind, #function) ? failure : __real_##function arguments;                     \
    }

#define ZSTD_NO_MEMORY ((size_t)-ZSTD_error_memory_allocation)

/* clang-format off */
WRAP(FAULT_MEMORY, NULL, void *, malloc, (size_t size), (size))
WRAP(FAULT_MEMORY, NULL, void *, calloc, (size_t count, size_t size), (count, size))
WRAP(FAULT_MEMORY, NULL, void *, realloc, (void *old, size_t size), (old, size))
WRAP(FAULT_MEMORY, NULL, void *, reallocarray, (void *old, size_t count, size_t size),
     (old, count, size))
WRAP(FAULT_MEMORY, NULL, void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(FAULT_MEMORY, NULL, char *, strdup, (const char *text), (text))
WRAP(FAULT_MEMORY, NULL, char *, strndup, (const char *text, size_t most), (text, most))
WRAP(FAULT_MEMORY, -1, int, vasprintf, (char **text, const char *format, va_list values),
     (text, format, values))
WRAP(FAULT_MEMORY, NULL, FILE *, open_memstream, (char **text, size_t *size), (text, size))
WRAP(FAULT_MEMORY, EAGAIN, int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (thread, attributes, run, argument))
WRAP(FAULT_MEMORY, ENOMEM, int, pthread_setspecific, (pthread_key_t key, const void *value),
     (key, value))
WRAP(FAULT_MEMORY, NULL, ZSTD_CCtx *, ZSTD_createCCtx, (void), ())
WRAP(FAULT_MEMORY, NULL, ZSTD_DCtx *, ZSTD_createDCtx, (void), ())
WRAP(FAULT_MEMORY, ZSTD_NO_MEMORY, size_t, ZSTD_compressStream2,
     (ZSTD_CCtx *context, ZSTD_outBuffer *out, ZSTD_inBuffer *in, ZSTD_EndDirective end),
     (context, out, in, end))

WRAP(FAULT_FILE, NULL, FILE *, fopen, (const char *path, const char *mode), (path, mode))
WRAP(FAULT_FILE, -1, ssize_t, pread, (int file, void *data, size_t size, off_t offset),
     (file, data, size, offset))
WRAP(FAULT_FILE, -1, int, rename, (const char *from, const char *to), (from, to))
WRAP(FAULT_FILE, -1, int, linkat, (int at, const char *from, int to_at, const char *to, int flags),
     (at, from, to_at, to, flags))
WRAP(FAULT_FILE, NULL, DIR *, fdopendir, (int folder), (folder))
/* clang-format on */

DECLARE(int, open, (const char *path, int flags, mode_t mode));
int __wrap_open(const char *path, int flags, mode_t mode)
{
    return fails(FAULT_FILE, "open") ? -1 : __real_open(path, flags, flags & O_CREAT ? mode : 0);
}

/* Every other one takes only half, as on a disk that fills, so that a failure can tear a block. */
DECLARE(ssize_t, write, (int file, const void *data, size_t size));
ssize_t __wrap_write(int file, const void *data, size_t size)
{
    static _Thread_local bool was_short;
    was_short = !was_short && size > 1;
    return fails(FAULT_FILE, "write") ? -1 : __real_write(file, data, was_short ? size / 2 : size);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static struct {
    char buffer[512];
    size_t bytes;
    bool failed;
} output;

static ssize_t take_output(void *unused, const char *data, size_t size)
{
    (void)unused, (void)data;
    if (fails(FAULT_FILE, "fwrite")) {
        output.failed = true;
        return 0;
    }
    output.bytes += size;
    return (ssize_t)size;
}

FILE *faulty_stream_open(void)
{
    output.bytes = 0;
    output.failed = false;
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_output});
    if (!stream || setvbuf(stream, output.buffer, _IOFBF, sizeof output.buffer))
        abort();
    return stream;
}

bool faulty_stream_close(FILE *stream, size_t *bytes)
{
    fault_spares_thread = true;
    fclose(stream);
    fault_spares_thread = false;
    *bytes = output.bytes;
    return !output.failed;
}
