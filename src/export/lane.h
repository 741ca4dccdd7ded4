/* What a track already holds, as far as it decides whether one more slice can go there.
 *
 * A viewer sorts the begins and ends of slices by time, keeps the file's order in a tie, and lets
 * each end close the newest open slice. So a slice is misread if it partly overlaps an earlier one,
 * begins together with it, or ends where that one begins. */
#ifndef PROFI_EXPORT_LANE_H
#define PROFI_EXPORT_LANE_H

#include "core/periods.h"
#include "core/vector.h"

/* All zero is an empty one. Its memory is bounded, at the price of refusing very late slices. */
typedef struct {
    profi_vector taken;
} profi_lane;

/* Takes the span if it fits. With a `depth` in the region tree it may enclose earlier ones; with 0
 * it may not. */
bool profi_lane_take(profi_lane *lane, profi_period span, uint32_t depth);

#endif
