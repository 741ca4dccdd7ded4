/* Each device's recent energy readings, from which a long region's energy is taken. Any thread. */
#ifndef PROFI_ENERGY_H
#define PROFI_ENERGY_H

#include "core/base.h"

/* The readings' period, or 0 when they stop, which forgets them. */
void profi_energy_set_period(uint64_t period_ns);
void profi_energy_add(uint32_t device, uint64_t time_ns, double joules);

/* After all the readings of one time. A device that gave none is not waited for. */
void profi_energy_end_round(uint64_t time_ns);

/* The shortest span that can be measured, or UINT64_MAX while there are no readings. */
extern PROFI_HIDDEN _Atomic uint64_t profi_energy_shortest_ns;

/* PROF_OK; PROF_PENDING until a reading after the span has come; else PROF_ERR_NOT_FOUND. */
prof_status profi_energy_between(uint32_t device, uint64_t from_ns, uint64_t to_ns, double *joules);

void profi_energy_after_fork(void);

#endif
