/* How work is spread over the processes of a run. A fast process spends its lead waiting in
 * communication, so that all take equally long unless communication is left out. */
#pragma once

#include "analysis/views/views.h"
#include "core/process_info.h"

typedef struct {
    profi_processes processes;
    struct profi_process_work *work; /* one for each process */
    bool approximate;                /* set it if the processes' clocks are only roughly aligned */
    bool out_of_memory;
} profi_balance;

/* False without memory. Free it whether or not this fails. */
bool profi_balance_init(profi_balance *balance, profi_processes processes);
void profi_balance_free(profi_balance *balance);

/* Needed for each process before the balance is described. `info` is not copied. */
void profi_balance_identify(profi_balance *balance, size_t process, const profi_process_info *info,
                            uint64_t run_ns);

profi_sink profi_balance_sink(profi_balance *balance);

/* Called once, when the sink has had every record. `processes` gets a row for each process, and is
 * named for the slowest if one stands out. It has `late_ns` if the evidence is that the others wait
 * for that process, and not its work. Its detail is "gpu" or "host", for the time that was
 * compared. `spread` gets a row for each region name, whose detail is the slowest process. The
 * caller frees both. */
prof_status profi_balance_describe(profi_balance *balance, const profi_view *view,
                                   prof_sample **processes, prof_sample **spread);
