/* The files that we own: their descriptors, their names, and the disk that they take.
 *
 * The host may close or replace any descriptor at any moment, and may have closed 0, 1 or 2. So
 * every file is opened here, and a worker that handles files first leaves the host's descriptors.
 * A call that returns false or -1 has set errno. */
#pragma once

#include "core/containers.h"
#include "core/process_info.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* ---- Descriptors ---- */

/* Gives the calling worker an empty table of descriptors, which the host cannot reach and a forked
 * child does not inherit. From then on the worker must not call the driver or the user's code. */
void profi_leave_host_descriptors(void);

/* open(), for a descriptor that is closed again within the same call. It is never 0, 1 or 2, and
 * does not survive an exec. */
int profi_open(const char *path, int flags, mode_t mode);

/* The same, as a stream. NULL on failure. */
FILE *profi_open_to_read(const char *path);

/* Whether the file has `size` bytes at that offset. It never waits for a pipe. */
bool profi_file_read_at(const char *path, off_t offset, void *data, size_t size);

/* An open file that can tell whether its descriptor is still its own. All zero is a closed one. */
typedef struct {
    atomic_int descriptor;
    int access, mark;
    dev_t device;
    ino_t inode;
    uint64_t written; /* where the next write goes */
    uint64_t size;    /* as far as this file was written */
    bool locked;
    bool borrowed;       /* a pipe, a device or /dev/fd/N, which is never renamed or removed */
    char path[PATH_MAX]; /* absolute and free of links; empty if it has no such path */
} profi_file;

/* Takes the flags of open(). A pipe that nobody reads is an error, and not a reason to wait. */
bool profi_file_open(profi_file *file, const char *path, int flags, mode_t mode);

/* The descriptor, for use at once. If the host has taken it, the file is opened again. */
int profi_file_descriptor(profi_file *file);

/* Writes everything. A closed pipe or `ulimit -f` gives an error, and raises no signal. */
bool profi_file_write(profi_file *file, const void *data, size_t size);

/* In the same way, and without the lock of stdio. */
void profi_write_to_stderr(const char *text);

/* For a regular file. The second also moves the next write to the new end. */
bool profi_file_seek(profi_file *file, uint64_t offset);
bool profi_file_truncate(profi_file *file, uint64_t size);

/* Whether the open file has no name any more. */
bool profi_file_is_deleted(profi_file *file);

/* Tells other processes that the file is in use until it is closed. Does not wait: errno is
 * EWOULDBLOCK if another process has the lock. */
bool profi_file_lock(profi_file *file);

/* Whether any process, this one included, has that lock. */
bool profi_file_is_locked(const char *path);

/* Whether the file still has its path, and may be renamed or removed. */
bool profi_file_is_in_place(const profi_file *file);

/* Also for a closed file, and in a forked child. False if data was lost. */
bool profi_file_close(profi_file *file);

/* Closes a draft and renames it, so that a reader of `path` sees the old file or the whole new one.
 * A failure removes the draft. */
bool profi_file_publish(profi_file *draft, const char *path);

/* Removes the file if it is in place, and closes it. Keeps errno. */
void profi_file_discard(profi_file *file);

/* ---- Whose a file is ---- */

/* Whether the name is like /dev/null or /dev/fd/3, beside which no file belongs. */
bool profi_is_device_name(const char *path);

/* 1 or 2 if the path leads to the regular file that is this process's stdout or stderr, else 0. */
int profi_stream_behind(const char *path);

/* Whether the file's first bytes are `magic`, which is at most 16 characters. */
bool profi_file_begins_with(const char *path, const char *magic);

/* NULL if `path` is free for a file of ours, else the reason, for a message. A file that is there
 * must be empty, or have the extension or the first bytes of ours. */
const char *profi_why_not_ours(const char *path, const char *extension, const char *magic);

/* ---- Names, in file_names.c ---- */

/* Expands %p, %h, %r and %%. Like the next call, it leaves room for the numbers below. */
prof_status profi_expand_file_name(const char *pattern, const profi_process_info *process,
                                   char path[PATH_MAX]);
bool profi_absolute_file_name(const char *path, char absolute[PATH_MAX]);

/* These put a folder, or the current one unless it is absolute, before a pattern. False if the
 * result is too long. */
bool profi_join_pattern(const char *folder, const char *pattern, char joined[PATH_MAX]);
bool profi_absolute_pattern(const char *pattern, char absolute[PATH_MAX]);

/* The extension has its dot, and is "" if there is none. */
const char *profi_extension_of(const char *path);
void profi_folder_of(const char *path, char folder[PATH_MAX]);

#define PROFI_SEGMENT_WORD ".part"
#define PROFI_DRAFT_SUFFIX ".tmp"

typedef enum {
    PROFI_SIBLING, /* a.1.gpuprof: another process's file, or a later save */
    PROFI_OLDER,   /* a.gpuprof.1: an earlier run's file, which *.gpuprof does not match */
    PROFI_SEGMENT  /* a.part000001.gpuprof: an earlier stretch of a rotating file */
} profi_name_form;

/* The number 0 gives the path itself. */
void profi_number_file_name(const char *path, profi_name_form form, uint64_t number,
                            char numbered[PATH_MAX]);

/* Returns the first number from `first` on that no file has, and gives its name. Among many files
 * it takes logarithmic time, and so may pass over a gap in their numbers. */
uint64_t profi_free_file_name(const char *path, profi_name_form form, uint64_t first,
                              char numbered[PATH_MAX]);

/* The same search, for any meaning of "taken". */
uint64_t profi_free_number(uint64_t first, bool (*is_taken)(void *context, uint64_t number),
                           void *context);

/* Visits the segments of `path`, in any order. */
void profi_each_segment(const char *path, void (*visit)(const char *segment, void *context),
                        void *context);

/* Renames a file that is in place to a free name from the number `first` on, and returns that
 * number, or 0. The file stays open. */
uint64_t profi_file_move_aside(profi_file *file, profi_name_form form, uint64_t first);

/* ---- Budgets, in kept_files.c ---- */

/* The finished files that may be deleted again to stay within a budget. All zero is none. */
typedef struct {
    profi_vector files; /* oldest first */
    uint64_t bytes;
} profi_kept_files;

/* After this, the next add needs no memory. */
bool profi_kept_files_prepare(profi_kept_files *kept);
void profi_kept_files_add(profi_kept_files *kept, const char *path);
/* For a file that need not be the newest. */
void profi_kept_files_add_by_age(profi_kept_files *kept, const char *path);

/* Forgets the file, so that the caller can replace it. False if it is somebody else's by now. */
bool profi_kept_files_take_back(profi_kept_files *kept, const char *path);

/* Deletes the oldest until `needed` more bytes fit in the budget, and returns how many. A file that
 * was moved, replaced or changed is somebody else's by now, and is only forgotten. */
uint64_t profi_kept_files_trim(profi_kept_files *kept, uint64_t budget, uint64_t needed);

/* Leaves the files on the disk. */
void profi_kept_files_free(profi_kept_files *kept);
