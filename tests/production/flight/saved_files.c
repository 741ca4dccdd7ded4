#include "saved_files.h"

#include "noise.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#define FOLDER_PATTERN P_tmpdir "/gpuprof-test-XXXXXX"

atomic_bool disk_is_full, disk_is_stalled;
atomic_int stalled_writes;
_Atomic(void (*)(void)) before_write;

static char folder[sizeof FOLDER_PATTERN];
static uint64_t serial, noise;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
ssize_t __real_write(int file, const void *data, size_t size);
ssize_t __wrap_write(int file, const void *data, size_t size);

ssize_t __wrap_write(int file, const void *data, size_t size)
{
    stalled_writes++;
    while (disk_is_stalled)
        sleep_ms(2);
    stalled_writes--;
    void (*hook)(void) = before_write;
    if (hook) {
        hook();
        size = size > 32 ? size / 3 + 16 : size;
    }
    errno = disk_is_full ? ENOSPC : errno;
    return disk_is_full ? -1 : __real_write(file, data, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

int enter_folder(UNUSED_STATE)
{
    serial = 0;
    noise = random_seed(0);
    return !mkdtemp(memcpy(folder, FOLDER_PATTERN, sizeof folder)) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int leave_folder(void **state)
{
    disk_is_full = disk_is_stalled = false;
    before_write = NULL;
    end_test(state);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

uint64_t bytes_in(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    uint64_t bytes = 0;
    struct stat about;
    for (size_t i = 0; i < found.gl_pathc; i++)
        bytes += stat(found.gl_pathv[i], &about) == 0 ? (uint64_t)about.st_size : 0;
    globfree(&found);
    return bytes;
}

prof_trace *open_saved(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    prof_trace *trace;
    if (prof_trace_open((const char *const *)found.gl_pathv, found.gl_pathc, NULL, &trace))
        fail_msg("%s: %s", pattern, prof_last_error());
    globfree(&found);
    return trace;
}

static const prof_sample *read_all(const char *pattern,
                                   prof_status (*read)(prof_trace *, prof_sample **))
{
    prof_trace *trace = open_saved(pattern);
    prof_sample *sample;
    assert_ok(read(trace, &sample));
    prof_trace_close(trace);
    return keep(sample);
}

const prof_sample *saved_tree(const char *pattern)
{
    return read_all(pattern, prof_trace_read_tree);
}

const prof_sample *saved_health(const char *pattern)
{
    return read_all(pattern, prof_trace_read_health);
}

const prof_sample *saved_totals(const char *pattern, const char *region)
{
    prof_trace *trace = open_saved(pattern);
    prof_sample *totals;
    prof_status status = prof_trace_read(trace, region, &totals);
    prof_trace_close(trace);
    assert_true(status == PROF_OK || status == PROF_ERR_NOT_FOUND);
    return totals ? keep(totals) : NULL;
}

uint64_t saved_calls(const char *pattern, const char *region)
{
    const prof_sample *totals = saved_totals(pattern, region);
    return totals ? uint_of(totals, "calls") : 0;
}

const char *saved_reason(const char *pattern, const char *source)
{
    const prof_sample *health = saved_health(pattern), *row;
    for (size_t i = 0; (row = prof_sample_child(health, i)); i++)
        if (!strcmp(prof_sample_name(row), source))
            return prof_sample_detail(row);
    return "";
}

void region(const char *name)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
    assert_ok(prof_stop());
}

void serve(int requests)
{
    for (int i = 0; i < requests; i++) {
        assert_ok(prof_start("request", PROF_NO_STREAM));
        assert_ok(prof_record_uint("serial", ++serial));
        record_noise(100, &noise);
        assert_ok(prof_stop());
    }
}

void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}
