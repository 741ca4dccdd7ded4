#include "cuda/toolkit/toolkit.h"

#include "cuda/tracing.h"
#include "record/call_stack.h"
#include "record/gate.h"

#define CONDITIONAL_NODE 13 /* CU_GRAPH_NODE_TYPE_CONDITIONAL, which older headers lack */

enum {
    MISSED_CALL = 1,
    MISSED_BINDING = 2
};

/* How the parameters of every variant of each call begin. */
typedef struct {
    void **made; /* the executable graph, or the clone */
    CUgraph original;
} copying_parameters;

typedef struct {
    CUgraphExec executable;
    CUgraph update;
} executable_parameters;

typedef struct {
    CUstream stream;
    CUstreamCaptureMode mode;
    CUgraph graph;
} recapturing_parameters;

static _Atomic uint32_t captures_in_process;
static _Atomic unsigned missed_calls;
static atomic_bool graphs_were_used, saw_capture;
static PROFI_THREAD_LOCAL uint32_t open_captures;
static PROFI_THREAD_LOCAL bool is_copying_nodes, copied_conditional;

static bool try_to_write(profi_entry entry)
{
    profi_log *log = profi_gate_join();
    if (!log || !profi_log_reserve(log))
        return false;
    profi_recorder_require_order(log->recorder);
    profi_log_write(log, entry);
    return true;
}

/* If a call could not be logged, what the collector knows of graphs may be stale. The next thread
 * that can write to its log tells the collector so. */
static bool report_missed_call(void)
{
    unsigned missed = atomic_load(&missed_calls) ? atomic_exchange(&missed_calls, 0) : 0;
    if (!missed || try_to_write(profi_entry_of_number(
                       PROFI_ENTRY_GRAPHS_UNKNOWN, (missed & MISSED_BINDING) != 0, profi_ticks())))
        return true;
    atomic_fetch_or(&missed_calls, missed);
    return false;
}

static bool write_argument(uint64_t value)
{
    return report_missed_call() &&
           try_to_write(profi_entry_about(PROFI_ENTRY_ARGUMENT, NULL, value));
}

static void write_graph_entry(profi_entry_kind kind, uint64_t number, uint64_t argument)
{
    if (!(argument ? write_argument(argument) : report_missed_call()) ||
        !try_to_write(profi_entry_of_number(kind, number, profi_ticks())))
        atomic_fetch_or(&missed_calls,
                        kind == PROFI_ENTRY_GRAPH_BOUND || kind == PROFI_ENTRY_GRAPH_UPDATED
                            ? MISSED_BINDING
                            : MISSED_CALL);
}

/* Returns 0 for NULL, or if CUPTI cannot tell. */
static uint32_t id_of(CUgraph graph)
{
    uint32_t id = 0;
    if (graph && profi_cupti.cuptiGetGraphId(graph, &id) != CUPTI_SUCCESS)
        profi_gate_lose(PROFI_LOST_INVALID);
    return id;
}

static void write_binding(profi_entry_kind kind, CUgraphExec executable, CUgraph graph)
{
    uint32_t executable_id = 0;
    if (graph && profi_cupti.executable_id)
        profi_cupti.executable_id(executable, &executable_id);
    write_graph_entry(kind, (uintptr_t)executable, profi_map_key(executable_id, id_of(graph)));
}

static void on_capture(bool began, bool unseen)
{
    atomic_store(&saw_capture, true);
    open_captures += began ? 1U : 0U - (open_captures != 0);
    uint32_t count = atomic_load(&captures_in_process);
    while ((began || count) && !atomic_compare_exchange_weak(&captures_in_process, &count,
                                                             began ? count + 1 : count - 1))
        ;
    write_graph_entry(began ? PROFI_ENTRY_CAPTURE_BEGIN : PROFI_ENTRY_CAPTURE_END, unseen, 0);
}

static void note_use(void)
{
    if (!profi_graphs_were_used())
        atomic_store(&graphs_were_used, true);
}

void profi_on_graph_call(profi_graph_call which, const CUpti_CallbackData *call)
{
    const copying_parameters *copying = call->functionParams;
    const executable_parameters *existing = call->functionParams;
    note_use();
    is_copying_nodes = call->callbackSite == CUPTI_API_ENTER;
    if (call->callbackSite == CUPTI_API_ENTER) {
        copied_conditional = false;
        /* Unbind on entry, since another thread can be given the handle before this call returns.
         */
        if (which == PROFI_CALL_DESTROY_EXECUTABLE)
            write_binding(PROFI_ENTRY_GRAPH_BOUND, existing->executable, NULL);
    } else if (which == PROFI_CALL_END_CAPTURE) { /* even a failed call ends the capture */
        on_capture(false, false);
    } else if (*(const CUresult *)call->functionReturnValue != CUDA_SUCCESS) {
        return;
    } else if (which == PROFI_CALL_BEGIN_CAPTURE) {
        on_capture(true, false);
    } else if (which == PROFI_CALL_BEGIN_RECAPTURE) { /* the new regions replace the old */
        const recapturing_parameters *recapturing = call->functionParams;
        write_graph_entry(PROFI_ENTRY_GRAPH_DESTROYED, id_of(recapturing->graph), 0);
        on_capture(true, false);
    } else if (which == PROFI_CALL_INSTANTIATE) {
        write_binding(PROFI_ENTRY_GRAPH_BOUND, *copying->made, copying->original);
        /* Earlier versions name no launch in the records of a conditional node's body. */
        if (copied_conditional && profi_cupti.version < PROFI_CUPTI_13_1)
            write_graph_entry(PROFI_ENTRY_GRAPH_HIDES_WORK, (uintptr_t)*copying->made, 0);
    } else if (which == PROFI_CALL_UPDATE) {
        write_binding(PROFI_ENTRY_GRAPH_UPDATED, existing->executable, existing->update);
    } else if (which == PROFI_CALL_CLONE) {
        write_graph_entry(PROFI_ENTRY_GRAPH_CLONED, id_of(*copying->made),
                          id_of(copying->original));
    }
}

void profi_on_graph_launch(const CUpti_CallbackData *call)
{
    const executable_parameters *parameters = call->functionParams;
    note_use();
    if (parameters)
        write_argument((uintptr_t)parameters->executable);
}

/* CUPTI 13.0 calls every node a kernel, so that type is believed only of a kernel's launch. */
static unsigned kind_of(CUgraphNodeType type, unsigned launched_kind)
{
    switch ((int)type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return launched_kind ? launched_kind : PROFI_NODE_OTHER;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return PROFI_NODE_MOVE;
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CONDITIONAL_NODE:
        return PROFI_NODE_GRAPH;
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return PROFI_NODE_SILENT;
    default:
        return PROFI_NODE_OTHER;
    }
}

/* Returns 0 if CUPTI cannot tell. */
static uint64_t id_of_node(CUgraphNode node)
{
    uint64_t id = 0;
    return node && profi_cupti.cuptiGetGraphNodeId(node, &id) == CUPTI_SUCCESS && id >> 32 ? id : 0;
}

static void write_node(uint64_t node, unsigned kind)
{
    profi_log *log = profi_gate_join();
    const profi_stack *stack = log ? profi_own_stack(log) : NULL;
    if (stack && profi_log_reserve(log))
        profi_log_stack(log, stack);
    write_graph_entry(PROFI_ENTRY_NODE, node, kind);
}

void profi_on_node_created(const CUpti_GraphData *data, unsigned launched_kind)
{
    /* The run may have been started by the first region inside a capture. */
    if (launched_kind && !atomic_load(&saw_capture))
        on_capture(true, true);
    copied_conditional |= (int)data->nodeType == CONDITIONAL_NODE;
    /* A node can be added after the capture too. Only graphs that were captured are followed. */
    if (is_copying_nodes || !atomic_load(&saw_capture))
        return;
    uint64_t id = id_of_node(data->node);
    if (id) {
        write_node(profi_node_of(id), kind_of(data->nodeType, launched_kind));
    } else {
        profi_gate_lose(PROFI_LOST_INVALID);
        atomic_fetch_or(&missed_calls, MISSED_CALL);
    }
}

/* A graph whose edges go unseen only loses its regions' times after an update. */
void profi_on_edge_created(const CUpti_GraphData *data)
{
    if (is_copying_nodes || !atomic_load(&saw_capture))
        return;
    uint64_t id = id_of_node(data->node), dependency = id_of_node(data->dependency);
    if (id && dependency)
        write_graph_entry(PROFI_ENTRY_EDGE, profi_node_of(id), dependency);
}

void profi_on_graph_destroyed(const CUpti_GraphData *data)
{
    write_graph_entry(PROFI_ENTRY_GRAPH_DESTROYED, id_of(data->graph), 0);
}

void profi_graph_calls_reset(void)
{
    atomic_store(&captures_in_process, 0);
    atomic_store(&missed_calls, 0);
    atomic_store(&saw_capture, false);
}

bool profi_graphs_were_used(void)
{
    return atomic_load(&graphs_were_used);
}

bool profi_process_is_capturing(void)
{
    return atomic_load(&captures_in_process) != 0;
}

bool profi_thread_is_capturing(void)
{
    return open_captures && profi_process_is_capturing();
}
