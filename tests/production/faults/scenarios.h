/* Uses of the whole API that go on whatever fails, and have every result judged. */
#ifndef TEST_SCENARIOS_H
#define TEST_SCENARIOS_H

/* Records, reads and ends a run that writes a trace. */
void scenario_run(void);

/* Reads and exports that trace. */
void scenario_saved_trace(void);

/* For a trace whose writing met the fault: its figures must be right, or its losses admitted. */
void check_written_trace(void);

/* prof_measure, the timer, buffers, the gauges of devices, switching and detaching. */
void scenario_tools(void);

#endif
