#include "core/base.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Each thread's message is on the heap, because thread-local space is scarce in a library that is
 * loaded late. */
static pthread_key_t message_key;
static bool have_key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static PROFI_THREAD_LOCAL bool has_failed;

static void create_key(void)
{
    have_key = pthread_key_create(&message_key, free) == 0;
}

static char *thread_message(void)
{
    pthread_once(&key_once, create_key);
    return have_key ? pthread_getspecific(message_key) : NULL;
}

void profi_set_error(const char *format, ...)
{
    PROFI_KEEP_ERRNO();
    char text[PROFI_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    has_failed = true;
    char *message = thread_message();
    if (!message) {
        message = malloc(sizeof text);
        if (!message || !have_key || pthread_setspecific(message_key, message) != 0) {
            free(message);
            return;
        }
    }
    memcpy(message, text, strlen(text) + 1);
}

const char *prof_last_error(void)
{
    return profi_last_error();
}

const char *profi_last_error(void)
{
    const char *message = thread_message();
    if (message)
        return message;
    return has_failed ? "out of memory, even for the text of this error" : "";
}

const char *prof_status_text(prof_status status)
{
    static const char *const texts[] = {
        [PROF_OK] = "success",
        [PROF_PENDING] = "work is still pending",
        [PROF_ERR_INVALID] = "invalid argument or option",
        [PROF_ERR_NOT_FOUND] = "not found",
        [PROF_ERR_TYPE] = "wrong counter type",
        [PROF_ERR_STATE] = "not possible in this state",
        [PROF_ERR_LIMIT] = "limit exceeded",
        [PROF_ERR_NO_MEMORY] = "out of memory",
        [PROF_ERR_UNAVAILABLE] = "CUDA is unavailable",
        [PROF_ERR_IO] = "reading or writing failed",
        [PROF_ERR_PERMISSION] = "permission denied",
        [PROF_ERR_BUSY] = "the counter hardware is busy",
        [PROF_ERR_UNSUPPORTED] = "unsupported GPU",
        [PROF_ERR_LAUNCH] = "the measured work failed",
        [PROF_ERR_FORMAT] = "not a readable trace",
    };
    return (size_t)status < PROFI_COUNT(texts) ? texts[status] : "unknown status";
}
