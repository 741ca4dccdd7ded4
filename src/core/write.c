#include "core/write.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

bool profi_write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool profi_write_without_signal(int descriptor, const void *data, size_t size)
{
    sigset_t raised, callers;
    sigemptyset(&raised);
    sigaddset(&raised, SIGXFSZ);
    sigaddset(&raised, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &raised, &callers);
    bool written = profi_write_all(descriptor, data, size);
    int error = errno;
    if (!written && (error == EFBIG || error == EPIPE)) {
        sigdelset(&raised, error == EFBIG ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    errno = error;
    return written;
}
