/* Statuses, error messages and the version. */
#ifndef GPUPROF_STATUS_H
#define GPUPROF_STATUS_H

#ifndef GPUPROF_H
#error "Include <gpuprof.h>, not the files in its folder."
#endif

#if defined(GPUPROF_DISABLE)
#define PROF_API static inline
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define PROF_API __attribute__((visibility("default"), noplt))
#else
#define PROF_API __attribute__((visibility("default")))
#endif

typedef enum prof_status {
    PROF_OK = 0,
    PROF_PENDING,         /**< The wait timed out. The result holds what is complete so far. */
    PROF_ERR_INVALID,     /**< An argument or option is bad. */
    PROF_ERR_NOT_FOUND,   /**< There is no such region, counter or subscription. */
    PROF_ERR_TYPE,        /**< The counter has another type. */
    PROF_ERR_STATE,       /**< The call is not possible now, such as a stop with no region open. */
    PROF_ERR_LIMIT,       /**< The call would exceed a documented limit. */
    PROF_ERR_NO_MEMORY,   /**< The system refused memory or a thread. */
    PROF_ERR_UNAVAILABLE, /**< There is no usable driver or context, or a CUDA call failed. */
    PROF_ERR_IO,          /**< Reading or writing failed. */
    PROF_ERR_PERMISSION,  /**< This user may not read hardware counters. */
    PROF_ERR_BUSY,        /**< Something else is using the counter hardware. */
    PROF_ERR_UNSUPPORTED, /**< This GPU has no hardware counters that can be read. */
    PROF_ERR_LAUNCH,      /**< The work given to prof_measure() failed. */
    PROF_ERR_FORMAT       /**< The file is not a trace, or its format is newer than the library. */
} prof_status;

/** Return a short, static description of a status. Any value is allowed. */
PROF_API const char *prof_status_text(prof_status status);

/**
 * Return the message of this thread's last failed call, with the cause and the remedy, or "" if no
 * call has failed. The text stays valid until another call fails on this thread.
 */
PROF_API const char *prof_last_error(void);

/** Return the PROF_VERSION of the library that is running, which may be newer than the header. */
PROF_API int prof_version(void);

#endif
