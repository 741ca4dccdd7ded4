/* Uses of the whole API that go on whatever fails, and have every result judged. */
#ifndef TEST_SCENARIOS_H
#define TEST_SCENARIOS_H

/* What "run.gpuprof" holds before a scenario, which has to move it aside. */
#define OLDER_FILE "older"

/* Records, reads and ends a run that writes a trace. */
void scenario_run(void);

/* Reads and exports that trace. */
void scenario_saved_trace(void);

/* A run with a flight record, a rotated trace and fleet metrics. */
void scenario_serving(void);

/* Once the fault is over. The figures in the files must be right, or their losses admitted. */
void check_written_files(void);

/* prof_measure, the timer, buffers, the gauges of devices, switching and detaching. */
void scenario_tools(void);

/* Native stacks, in a run and in its trace. libunwind keeps a pipe from its first use on, so it is
 * started before the descriptors are counted. */
void start_unwinder(void);
void scenario_stacks(void);

/* Hardware counters for a region, a measurement and ticks. They are slow, so the run that they
 * join is started before the fault is armed. */
void start_run_for_counters(void);
void scenario_counters(void);

#endif
