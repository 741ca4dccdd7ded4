/* A scratch folder for each test, the traces in it, and a disk that misbehaves on demand. */
#ifndef TEST_SAVED_FILES_H
#define TEST_SAVED_FILES_H

#include "checks.h"

#include <stdatomic.h>

#define TEST_IN_FOLDER(function)                                                                   \
    cmocka_unit_test_setup_teardown(function, enter_folder, leave_folder)
#define TRY_INIT(...) prof_init(&(prof_options){.size = sizeof(prof_options), __VA_ARGS__})
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

int enter_folder(void **state);
int leave_folder(void **state);

/* These take shell patterns, and read all the files that match together. */
size_t count_files(const char *pattern);
uint64_t bytes_in(const char *pattern);
prof_trace *open_saved(const char *pattern);
const prof_sample *saved_tree(const char *pattern);
const prof_sample *saved_health(const char *pattern);
const prof_sample *saved_totals(const char *pattern, const char *region); /* NULL if it has none */
uint64_t saved_calls(const char *pattern, const char *region);

/* What the files say of a source; "" if nothing. */
const char *saved_reason(const char *pattern, const char *source);

#define assert_whole(pattern)                                                                      \
    do {                                                                                           \
        assert_string_equal(saved_reason(pattern, "trace"), "");                                   \
        assert_int_equal(uint_of(saved_health(pattern), "lost"), 0);                               \
    } while (0)

void region(const char *name);

/* Regions named "request", of about 1 KB of trace each, which number themselves in "serial". */
void serve(int requests);

void write_text(const char *path, const char *text);

/* These affect the library's writes. */
extern atomic_bool disk_is_full, disk_is_stalled;
extern atomic_int stalled_writes;
/* While this is set, a write takes at most a third of a long request, and calls it first. */
extern _Atomic(void (*)(void)) before_write;

#endif
