/* An input of fuzz_trace is a byte that picks the reader, a byte for each end of the window, and
 * files. One that begins as a trace does is taken as it is. Any other is a list of blocks, which
 * are packed and given right checksums, so that a change reaches the decoder. Such a block is its
 * header's records, records skipped, first time and last time, as numbers, and then its columns. */
#ifndef TEST_TRACE_INPUT_H
#define TEST_TRACE_INPUT_H

#define BLOCK_MARK "\n=B"
#define COLUMN_MARK "\n=C"

enum {
    READ_SAMPLES = 0,
    /* The values of prof_export_format lie between. */
    READ_REPORT = PROF_EXPORT_PROMETHEUS + 1,
    READ_COMMAND_TEXT,
    READ_COMMAND_JSON,
    READ_COMMAND_PAGE,
    READ_DIFF,
    READERS
};

#endif
