/* The library's results as Python objects. The package passes pointers as numbers. */
#include "native.h"

static PyObject *text_of(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static PyObject *value_of(const prof_counter *counter)
{
    int64_t whole = 0;
    uint64_t count = 0;
    double real = 0;
    switch (prof_counter_type_of(counter)) {
    case PROF_COUNTER_INT:
        prof_counter_int(counter, &whole);
        return PyLong_FromLongLong(whole);
    case PROF_COUNTER_DOUBLE:
    case PROF_COUNTER_PERCENT:
        prof_counter_double(counter, &real);
        return PyFloat_FromDouble(real);
    default:
        prof_counter_uint(counter, &count);
        return PyLong_FromUnsignedLongLong(count);
    }
}

static PyObject *counters_of(const prof_sample *sample)
{
    PyObject *counters = PyDict_New();
    const prof_counter *counter;
    for (size_t i = 0; counters && (counter = prof_sample_counter(sample, i)); i++) {
        PyObject *name = text_of(prof_counter_name(counter));
        PyObject *value = name ? value_of(counter) : NULL;
        if (!value || PyDict_SetItem(counters, name, value) < 0)
            Py_CLEAR(counters);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return counters;
}

/* Takes the reference to the item, which is NULL after an error. Then the list is dropped too. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *fields_of(const prof_sample *sample)
{
    PyObject *children = PyList_New(0);
    const prof_sample *child;
    for (size_t i = 0; children && (child = prof_sample_child(sample, i)); i++)
        append(&children, fields_of(child));
    if (!children)
        return NULL;
    return Py_BuildValue("iNNNNN", (int)prof_sample_source(sample),
                         text_of(prof_sample_name(sample)), text_of(prof_sample_detail(sample)),
                         text_of(prof_sample_verdict(sample)), counters_of(sample), children);
}

static PyObject *sample_at(PyObject *module, PyObject *address)
{
    (void)module;
    const prof_sample *sample = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : fields_of(sample);
}

static PyObject *row_of(const prof_operation *each)
{
    static const char *const kinds[] = {"", "kernel", "memcpy", "memset"};
    PyObject *row = Py_BuildValue("{sN sN sN ss sK sK sI sI sI}", "name", text_of(each->name),
                                  "symbol", text_of(each->symbol), "region", text_of(each->region),
                                  "kind", kinds[each->kind], "start_ns", each->start_ns,
                                  "duration_ns", each->duration_ns, "device", each->device,
                                  "stream", each->stream, "correlation", each->correlation);
    bool is_kernel = each->kind == PROF_OPERATION_KERNEL;
    const struct {
        const char *key;
        uint64_t value;
        bool is_known;
    } fields[] = {
        {"launch_ns", each->launch_ns, each->thread != 0},
        {"thread", each->thread, each->thread != 0},
        {"bytes", each->bytes, !is_kernel},
        {"grid_x", each->grid[0], is_kernel},
        {"grid_y", each->grid[1], is_kernel},
        {"grid_z", each->grid[2], is_kernel},
        {"block_x", each->block[0], is_kernel},
        {"block_y", each->block[1], is_kernel},
        {"block_z", each->block[2], is_kernel},
        {"registers", each->registers, is_kernel},
        {"shared_bytes", each->shared_bytes, is_kernel},
    };
    for (size_t i = 0; row && i < sizeof fields / sizeof *fields; i++) {
        PyObject *value = PyLong_FromUnsignedLongLong(fields[i].value);
        if (!value || (fields[i].is_known && PyDict_SetItemString(row, fields[i].key, value) < 0))
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    return row;
}

static void add_rows(prof_buffer *operations, void *list)
{
    PyObject **rows = list;
    prof_operation each;
    for (size_t i = 0; *rows && i < prof_operations_count(operations); i++)
        if (prof_operations_get(operations, i, &each, sizeof each) == PROF_OK)
            append(rows, row_of(&each));
}

static PyObject *operations_of(PyObject *module, PyObject *address)
{
    (void)module;
    prof_trace *trace = PyLong_AsVoidPtr(address);
    PyObject *rows = PyErr_Occurred() ? NULL : PyList_New(0);
    prof_status status = rows ? prof_trace_replay_operations(trace, add_rows, &rows) : PROF_OK;
    if (!rows || status == PROF_OK)
        return rows;
    Py_DECREF(rows);
    return native_check(status);
}

PyMethodDef native_sample_functions[] = {
    {"sample_at", sample_at, METH_O, NULL},
    {"operations_of", operations_of, METH_O, NULL},
    {0},
};
