/* Two traces, A and B, compared by the time per call of each region, kernel and kind of copy. */
#ifndef GPUPROF_CLI_COMPARISON_H
#define GPUPROF_CLI_COMPARISON_H

#include "analysis/batch_means.h"
#include "cli/memory.h"
#include "core/text.h"

enum {
    CLI_A,
    CLI_B,
    CLI_SIDES
};

typedef enum {
    CLI_REGION_ROW,
    CLI_KERNEL_ROW,
    CLI_TRANSFER_ROW,
    CLI_ROW_KINDS
} cli_row_kind;

typedef enum {
    CLI_HOST_CLOCK,
    CLI_EVENT_CLOCK,
    CLI_GPU_CLOCK,
    CLI_CLOCKS
} cli_clock;

typedef enum {
    CLI_WITHIN_NOISE,
    CLI_SLOWER,
    CLI_FASTER,
    CLI_NOISE_UNKNOWN,
    CLI_ONLY_IN_A,
    CLI_ONLY_IN_B
} cli_verdict;

typedef struct {
    cli_row_kind kind;
    cli_clock clock;
    const prof_name *name; /* a kernel's is its symbol */
    profi_batch_means sides[CLI_SIDES];
    profi_map shapes;      /* the same, apart for each launch shape or size of copy */
    double change_percent; /* of A's mean; NaN if a side is empty, infinite if only A's is 0 */
    double noise_percent;  /* NaN if unknown */
    cli_verdict verdict;
    bool uncovered; /* somewhere, neither it nor a region around it is in both traces */
} cli_change;

typedef struct {
    prof_trace *traces[CLI_SIDES];
    profi_vector changes; /* cli_change *: by kind, then the largest effect first */
    profi_map rows;
    uint64_t outside_ns[CLI_SIDES]; /* GPU time launched in no region that both traces have */
} cli_comparison;

/* Takes the traces over. `filter`, unless NULL, is text that a row's name must hold. */
cli_comparison cli_compare(prof_trace *a, prof_trace *b, const char *filter);
void cli_comparison_free(cli_comparison *comparison);

/* The row's name as people read it, for free(). */
char *cli_change_name(const cli_change *change);
profi_label cli_change_label(const cli_change *change);

/* Whether it lost nothing, and no source had trouble. It must have been walked. */
bool cli_trace_is_complete(prof_trace *trace);

static inline bool cli_calls_differ(const cli_change *change)
{
    return change->sides[CLI_A].count != change->sides[CLI_B].count;
}

/* What --fail-above makes of a comparison. It says why on stderr, and returns the exit code. */
int cli_judge(const cli_comparison *comparison, double limit_percent);

/* The names of each cli_row_kind, cli_clock and cli_verdict. */
extern const char *const cli_kind_words[], *const cli_clock_words[], *const cli_verdict_words[];

#endif
