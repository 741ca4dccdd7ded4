/* Between the fakes. */
#ifndef FAKE_MACHINE_H
#define FAKE_MACHINE_H

#include "fake_gpu.h"

#include <stdatomic.h>

/* A place in a stream. */
typedef struct {
    fake_stream stream;
    uint64_t position;
} fake_mark;

bool fake_has_finished(fake_mark mark);

typedef struct {
    const char *function;
    uint32_t correlation;
    int result;
    const char *symbol;
    const void *parameters;
    struct CUctx_st *context;
} fake_announcement;

typedef struct {
    uint32_t count, places[4];
} fake_places;

struct CUgraphNode_st {
    fake_operation operation; /* with the node's id */
    int type;                 /* a CUgraphNodeType */
    fake_graph inner;
    unsigned rounds;
    fake_places dependencies;
    bool is_disabled;
};

struct CUgraph_st {
    uint32_t id; /* 0 while it does not exist */
    size_t count;
    struct CUgraphNode_st *nodes;
    fake_graph next_free;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
    size_t original_count; /* the second nodes of copies and sets come after these */
    bool is_traced_whole;  /* as CUPTI was set when it was instantiated */
};

/* What CUPTI hooks into the driver. */
typedef struct {
    void (*call)(const fake_announcement *call, bool entering);
    void (*context_created)(struct CUctx_st *context);
    void (*context_ending)(struct CUctx_st *context);
    void (*node_created)(fake_graph graph, struct CUgraphNode_st *node);
    void (*edge_created)(fake_graph graph, struct CUgraphNode_st *node,
                         struct CUgraphNode_st *dependency);
    void (*graph_ending)(fake_graph graph);
    bool (*wants_whole_graphs)(void);
    bool (*names_launch_of_loops)(void);
    void (*operation)(const fake_operation *operation, uint32_t correlation, fake_mark mark);
} fake_hooks;

extern _Atomic(const fake_hooks *) fake_installed_hooks;
extern _Thread_local int fake_callback_depth;
extern _Atomic uint64_t fake_kernels_launched;

/* Counters for a kernel are set up inside its launch, which takes the driver's getters. */
extern atomic_bool fake_callbacks_may_query;

bool fake_driver_has_exited(void);
bool fake_device_is_quiet(void); /* nothing runs, and nothing is being captured */

void fake_announce(fake_announcement call, bool entering);
uint32_t fake_next_correlation(void);

/* As records give it. */
uint32_t fake_stream_number(fake_stream stream);

/* The graph that a stream is captured into, or NULL. */
fake_graph fake_stream_graph(fake_stream stream);
void fake_stream_set_graph(fake_stream stream, fake_graph graph);
void fake_graph_add(fake_graph graph, struct CUgraphNode_st node);
void fake_capture_node(fake_stream stream, struct CUgraphNode_st node); /* after its last ones */

uint64_t fake_now_ns(void); /* on CUPTI's clock */

/* Puts it on the stream, and gives it its times and place. */
fake_mark fake_run(fake_stream stream, fake_operation *operation);

/* At the top of every faked function: checks the common rules, and gives an injected failure. */
int fake_enter(const char *function);

_Noreturn void fake_breach(const char *rule);

static inline void fake_require(bool kept, const char *rule)
{
    if (!kept)
        fake_breach(rule);
}

#endif
