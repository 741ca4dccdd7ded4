/* The metrics that CUPTI knows for one chip. */
#ifndef PROFI_CATALOG_H
#define PROFI_CATALOG_H

#include "cuda/profiling/profiling_api.h"

typedef CUpti_Profiler_Host_Object profi_catalog;

prof_status profi_catalog_open(const char *chip, bool sampled, profi_catalog **catalog);
void profi_catalog_close(profi_catalog *catalog);

/* False if the chip has no metric of exactly this full name. */
bool profi_catalog_find(profi_catalog *catalog, const char *name, profi_metric *metric);

/* Fails with the names that are nearest to it. */
prof_status profi_catalog_fail_unknown(profi_catalog *catalog, const char *chip, const char *name);

#endif
