/* The library's results as Python objects. The package passes pointers as numbers. */
#include "native.h"

PyObject *native_text(const char *text)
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
        PyObject *name = native_text(prof_counter_name(counter));
        PyObject *value = name ? value_of(counter) : NULL;
        if (!value || PyDict_SetItem(counters, name, value) < 0)
            Py_CLEAR(counters);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return counters;
}

void native_append(PyObject **list, PyObject *item)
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
        native_append(&children, fields_of(child));
    if (!children)
        return NULL;
    return Py_BuildValue("iNNNNN", (int)prof_sample_source(sample),
                         native_text(prof_sample_name(sample)),
                         native_text(prof_sample_detail(sample)),
                         native_text(prof_sample_verdict(sample)), counters_of(sample), children);
}

static PyObject *sample_at(PyObject *module, PyObject *address)
{
    (void)module;
    const prof_sample *sample = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : fields_of(sample);
}

PyMethodDef native_sample_functions[] = {
    {"sample_at", sample_at, METH_O, NULL},
    {0},
};
