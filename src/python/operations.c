/* A trace's operations as Python dicts. A row starts as a copy of the last one with the same keys,
 * so rows share their keys and the values that repeat, and a dict never has to grow. */
#include "native.h"

#define KINDS (PROF_OPERATION_MEMSET + 1)
#define TEXT_FIELDS 4
#define FIELDS (sizeof key_texts / sizeof *key_texts)

static const char *const key_texts[] = {
    "name",   "symbol",      "region",    "kind",    "start_ns",  "duration_ns", "device",
    "stream", "correlation", "launch_ns", "thread",  "bytes",     "grid_x",      "grid_y",
    "grid_z", "block_x",     "block_y",   "block_z", "registers", "shared_bytes"};

typedef struct {
    uint64_t value; /* for a text, its address */
    bool is_absent;
} field;

typedef struct {
    PyObject *row; /* borrowed from the list; NULL if there is none yet */
    field fields[FIELDS];
} last_row;

typedef struct {
    PyObject *rows; /* NULL after an error */
    PyObject *keys[FIELDS];
    /* An address means a text only within one buffer, so these two start afresh with each. */
    PyObject *texts;         /* by address */
    last_row last[KINDS][2]; /* by kind, and by whether the launch is known */
} row_maker;

static void list_fields(const prof_operation *each, field fields[FIELDS])
{
    static const char *const kinds[KINDS] = {"", "kernel", "memcpy", "memset"};
    bool moves = each->kind != PROF_OPERATION_KERNEL;
    const field all[] = {{(uintptr_t)each->name, false},
                         {(uintptr_t)each->symbol, false},
                         {(uintptr_t)each->region, false},
                         {(uintptr_t)kinds[each->kind], false},
                         {each->start_ns, false},
                         {each->duration_ns, false},
                         {each->device, false},
                         {each->stream, false},
                         {each->correlation, false},
                         {each->launch_ns, !each->thread},
                         {each->thread, !each->thread},
                         {each->bytes, !moves},
                         {each->grid[0], moves},
                         {each->grid[1], moves},
                         {each->grid[2], moves},
                         {each->block[0], moves},
                         {each->block[1], moves},
                         {each->block[2], moves},
                         {each->registers, moves},
                         {each->shared_bytes, moves}};
    _Static_assert(sizeof all / sizeof *all == FIELDS, "each key needs a value");
    memcpy(fields, all, sizeof all);
}

static PyObject *shared_text(PyObject *texts, uint64_t address)
{
    PyObject *key = PyLong_FromUnsignedLongLong(address);
    if (!key)
        return NULL;
    PyObject *text = Py_XNewRef(PyDict_GetItem(texts, key));
    if (!text && (text = native_text((const char *)(uintptr_t)address)) &&
        PyDict_SetItem(texts, key, text) < 0)
        Py_CLEAR(text);
    Py_DECREF(key);
    return text;
}

static PyObject *row_of(row_maker *maker, const prof_operation *each)
{
    field fields[FIELDS];
    list_fields(each, fields);
    last_row *last = &maker->last[each->kind][each->thread != 0];
    PyObject *row = last->row ? PyDict_Copy(last->row) : PyDict_New();
    for (size_t i = 0; row && i < FIELDS; i++) {
        if (fields[i].is_absent || (last->row && fields[i].value == last->fields[i].value))
            continue;
        PyObject *value = i < TEXT_FIELDS ? shared_text(maker->texts, fields[i].value)
                                          : PyLong_FromUnsignedLongLong(fields[i].value);
        if (!value || PyDict_SetItem(row, maker->keys[i], value) < 0)
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    memcpy(last->fields, fields, sizeof fields);
    return last->row = row;
}

static void add_rows(prof_buffer *operations, void *context)
{
    row_maker *maker = context;
    PyDict_Clear(maker->texts);
    memset(maker->last, 0, sizeof maker->last);
    prof_operation each;
    for (size_t i = 0, count = prof_operations_count(operations); maker->rows && i < count; i++)
        if (prof_operations_get(operations, i, &each, sizeof each) == PROF_OK)
            native_append(&maker->rows, row_of(maker, &each));
}

static PyObject *operations_of(PyObject *module, PyObject *address)
{
    (void)module;
    prof_trace *trace = PyLong_AsVoidPtr(address);
    row_maker maker = {.texts = PyErr_Occurred() ? NULL : PyDict_New()};
    maker.rows = maker.texts ? PyList_New(0) : NULL;
    for (size_t i = 0; maker.rows && i < FIELDS; i++)
        if (!(maker.keys[i] = PyUnicode_InternFromString(key_texts[i])))
            Py_CLEAR(maker.rows);
    prof_status status =
        maker.rows ? prof_trace_replay_operations(trace, add_rows, &maker) : PROF_OK;
    for (size_t i = 0; i < FIELDS; i++)
        Py_XDECREF(maker.keys[i]);
    Py_XDECREF(maker.texts);
    if (!maker.rows || status == PROF_OK)
        return maker.rows;
    Py_DECREF(maker.rows);
    return native_check(status);
}

PyMethodDef native_operation_functions[] = {{"operations_of", operations_of, METH_O, NULL}, {0}};
