#include "cuda/metrics.h"

#define E PROFI_OF_ELAPSED " "
#define A PROFI_OF_ACTIVE " "

/* clang-format off */
const profi_preset profi_presets[] = {
    {"default",
     "gpu__time_duration.sum sm__cycles_elapsed.max sm__cycles_active.max "
     "gpc__cycles_elapsed.avg.per_second "
     "sm__cycles_active" E "sm__warps_active" A "smsp__inst_executed.sum "
     "sm__inst_executed.avg.per_cycle_active smsp__issue_active" A
     "sm__pipe_tensor_cycles_active" E "dram__bytes_read.sum dram__bytes_write.sum "
     "dram__throughput" E "lts__t_sectors.sum l1tex__t_sector_hit_rate.pct"},
    {"memory",
     "gpu__time_duration.sum dram__bytes_read.sum dram__bytes_write.sum dram__bytes.sum.per_second "
     "dram__throughput" E "lts__t_sectors.sum lts__t_sector_hit_rate.pct "
     "l1tex__t_sector_hit_rate.pct l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum "
     "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum "
     "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum "
     "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"},
    {"occupancy",
     "gpu__time_duration.sum sm__cycles_active" E "sm__warps_active" A "sm__ctas_launched.sum "
     "sm__warps_launched.sum smsp__warps_eligible.avg.per_cycle_active smsp__issue_active" A},
    {"instructions",
     "gpu__time_duration.sum smsp__inst_executed.sum smsp__thread_inst_executed.sum "
     "smsp__inst_executed_op_global_ld.sum smsp__inst_executed_op_global_st.sum "
     "smsp__inst_executed_op_shared_ld.sum smsp__inst_executed_op_shared_st.sum "
     "smsp__inst_executed_op_branch.sum smsp__inst_executed_pipe_alu.sum "
     "smsp__inst_executed_pipe_fma.sum smsp__inst_executed_pipe_fp64.sum"},
    {"pipes",
     "gpu__time_duration.sum smsp__issue_active" A "sm__pipe_alu_cycles_active" E
     "sm__pipe_fma_cycles_active" E "sm__pipe_fp64_cycles_active" E "sm__pipe_tensor_cycles_active" E
     "sm__inst_executed_pipe_lsu" E "sm__inst_executed_pipe_xu" E},
    {PROFI_SAMPLING_PRESET,
     "gr__cycles_active" E "sm__cycles_active" E "sm__warps_active_realtime" E
     "sm__inst_executed_realtime.avg.per_cycle_active sm__pipe_tensor_cycles_active_realtime" E
     "gpc__cycles_elapsed.avg.per_second dram__throughput" E "dram__bytes_read.sum "
     "dram__bytes_write.sum pcie__read_bytes.sum pcie__write_bytes.sum nvlrx__bytes.sum "
     "nvltx__bytes.sum"},
    {0},
};
/* clang-format on */
