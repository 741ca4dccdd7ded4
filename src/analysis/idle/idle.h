/* Reading the accounts: idle time by cause and region, and the host's waits. */
#pragma once

#include "analysis/idle/accounts.h"
#include "analysis/views/series.h"
#include "analysis/views/views.h"

/* The device's ledger. NULL if its gaps need not be idle time, or are not all known; then `*reason`
 * says why, as the end of a sentence. If this call runs out of memory, the reason is NULL too. */
const profi_ledger *profi_idle_ledger(const profi_view *view, const profi_device_totals *device,
                                      const char **reason);

/* Lists the ledger's stakes in an empty vector, longest first, with those of one region's name
 * summed. False without memory. */
bool profi_idle_stakes(const profi_ledger *ledger, const profi_series *series,
                       profi_vector *stakes);

/* The same, but with one stake for each name, whose `ns` is all that the device waited for the host
 * there. */
bool profi_idle_by_region(const profi_ledger *ledger, const profi_series *series,
                          profi_vector *stakes);

/* As profi_view_devices(), but each row also has its idle time by cause, and as its children the
 * regions that the host was in. */
prof_sample *profi_view_accounted_devices(const profi_view *view);

/* A row for each region's name and call that blocked the host; its detail is the call. */
prof_sample *profi_view_waits(const profi_view *view);
