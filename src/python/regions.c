/* region() and record(). A region in an ordinary function is opened here. One that a coroutine or
 * generator may carry across a suspension goes to _suspending.py. */
#include "native.h"

#include <structmember.h>

#define KNOWN_CODES 256

typedef struct {
    PyObject ob_base;
    PyObject *name, *stream_owner;
    const char *text; /* belongs to `name` */
    prof_stream stream;
    Py_ssize_t started;  /* open instances that prof_start() made */
    Py_ssize_t followed; /* open instances that _suspending.py keeps track of */
} region;

static PyTypeObject *region_type;

/* Returns NULL, with an exception, for what cannot be a name. */
static const char *text_of(PyObject *name)
{
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "a name must be a str, not %R", name);
        return NULL;
    }
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(name, &length);
    if (!text || (length && length <= PROF_MAX_NAME_BYTES && strlen(text) == (size_t)length))
        return text;
    PyErr_Format(PyExc_ValueError, "a name must have 1 to %d bytes, and no NUL among them",
                 PROF_MAX_NAME_BYTES);
    return NULL;
}

static bool set_stream(region *self, PyObject *stream)
{
    PyObject *address = CALL_PACKAGE("stream_address", "(O)", stream);
    if (!address)
        return false;
    self->stream = PyLong_AsVoidPtr(address);
    self->stream_owner = Py_NewRef(stream);
    Py_DECREF(address);
    return !PyErr_Occurred();
}

static PyObject *make_region(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords)
{
    (void)module;
    Py_ssize_t all = count + (keywords ? PyTuple_Size(keywords) : 0);
    if (count < 1 || all > 2 ||
        (all > count && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "stream")))
        return PyErr_Format(PyExc_TypeError, "the call is region(name, /, stream=None)");
    const char *text = text_of(arguments[0]);
    region *self = text ? PyObject_New(region, region_type) : NULL;
    if (!self)
        return NULL;
    *self =
        (region){self->ob_base, Py_NewRef(arguments[0]), .text = text, .stream = PROF_NO_STREAM};
    if (all == 2 && arguments[1] != Py_None && !set_stream(self, arguments[1]))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_region(region *self)
{
    Py_DECREF(self->name);
    Py_XDECREF(self->stream_owner);
    PyObject_Free(self);
    Py_DECREF(region_type);
}

/* Returns 1 if the frame's regions need no following, 0 if they may, and -1 with an exception. */
static int is_plain(PyFrameObject *frame)
{
    static struct {
        PyObject *code; /* a reference, so that no other code can take its address */
        int plain;
    } known[KNOWN_CODES];
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    size_t at = (uintptr_t)code / 16 % KNOWN_CODES;
    if (known[at].code == code) {
        Py_DECREF(code);
        return known[at].plain;
    }
    PyObject *answer = CALL_PACKAGE("is_plain", "(O)", code);
    int plain = answer ? answer == Py_True : -1;
    PyObject *unused = code;
    if (answer) {
        unused = known[at].code;
        known[at].code = code;
        known[at].plain = plain;
    }
    Py_XDECREF(answer);
    Py_XDECREF(unused);
    return plain;
}

/* A refused region must not stop the program. The library counts it in `lost`. */
static PyObject *start(region *self, PyObject *unused)
{
    (void)unused;
    self->started++;
    (prof_start)(self->text, self->stream);
    Py_RETURN_NONE;
}

/* The stop fails where the region began in a parent process or an earlier run. */
static PyObject *stop(region *self, PyObject *unused)
{
    (void)unused;
    if (!self->started)
        return PyErr_Format(PyExc_RuntimeError, "the region %R is not open", self->name);
    self->started--;
    (prof_stop)();
    Py_RETURN_NONE;
}

static PyObject *enter(region *self, PyObject *unused)
{
    if (native_needs_notice && !native_before_region())
        return NULL;
    PyFrameObject *frame = PyEval_GetFrame();
    int plain = frame ? is_plain(frame) : 1;
    if (plain < 0)
        return NULL;
    if (plain && !self->followed)
        return start(self, unused);
    return CALL_PACKAGE("enter", "OO", self, frame ? (PyObject *)frame : Py_None);
}

static PyObject *leave(region *self, PyObject *const *arguments, Py_ssize_t count)
{
    (void)arguments, (void)count;
    if (!self->followed)
        return stop(self, NULL);
    PyFrameObject *frame = PyEval_GetFrame();
    return CALL_PACKAGE("leave", "OO", self, frame ? (PyObject *)frame : Py_None);
}

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *function;
    if (!PyArg_UnpackTuple(arguments, "region", 1, 1, &function))
        return NULL;
    return CALL_PACKAGE("decorate", "OO", self, function);
}

static PyObject *span_begin(region *self, PyObject *unused)
{
    (void)unused;
    if (native_needs_notice && !native_before_region())
        return NULL;
    prof_span span;
    prof_span_begin(self->text, &span);
    return PyLong_FromUnsignedLongLong(span);
}

static PyObject *with_span(prof_status (*call)(prof_span), PyObject *number)
{
    prof_span span = PyLong_AsUnsignedLongLong(number);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(call(span) == PROF_OK);
}

static PyObject *span_enter(PyObject *module, PyObject *span)
{
    (void)module;
    return with_span(prof_span_enter, span);
}

static PyObject *span_end(PyObject *module, PyObject *span)
{
    (void)module;
    return with_span(prof_span_end, span);
}

static PyObject *span_leave(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(prof_span_leave() == PROF_OK);
}

static PyObject *was_recorded(prof_status status)
{
    if (status == PROF_OK || status == PROF_ERR_STATE)
        return PyBool_FromLong(status == PROF_OK);
    return native_check(status);
}

/* Returns False if the thread is in no region. */
static PyObject *try_record(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "the call is record(name, value)");
    const char *name = text_of(arguments[0]);
    if (!name)
        return NULL;
    PyObject *value = arguments[1];
    if (PyIndex_Check(value)) {
        int64_t whole = PyLong_AsLongLong(value);
        if (!PyErr_Occurred())
            return was_recorded(prof_record_int(name, whole));
        if (!PyErr_ExceptionMatches(PyExc_TypeError))
            return NULL;
        PyErr_Clear(); /* a tensor of floats has __index__ too, but refuses it */
    }
    double real = PyFloat_AsDouble(value);
    return PyErr_Occurred() ? NULL : was_recorded(prof_record_double(name, real));
}

static PyObject *record(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 2 || !native_is_watching()) {
        PyObject *recorded = try_record(module, arguments, count);
        if (!recorded)
            return NULL;
        bool is_done = recorded == Py_True;
        Py_DECREF(recorded);
        if (is_done)
            Py_RETURN_NONE;
    }
    return CALL_PACKAGE("record", "OO", arguments[0], arguments[1]);
}

/* A region may be shared, so a copy is the region itself. */
static PyObject *copy(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_NewRef(self);
}

static PyMethodDef functions[] = {
    {"region", AS_METHOD(make_region), METH_FASTCALL | METH_KEYWORDS,
     "region(name, /, stream=None)\n--\n\n"
     "Return a region, for use as a context manager or a decorator.\n\n"
     "It owns the GPU work that is launched inside it. With a stream, from PyTorch or CuPy or as\n"
     "an address, it is also timed with CUDA events. Those cost microseconds, and gpu_ns needs\n"
     "none, so pass a stream only to read event_ns."},
    {"record", AS_METHOD(record), METH_FASTCALL,
     "record(name, value, /)\n--\n\n"
     "Add to a counter of the innermost region. A name takes either ints or floats."},
    {"try_record", AS_METHOD(try_record), METH_FASTCALL, NULL},
    {"span_enter", span_enter, METH_O, NULL},
    {"span_leave", span_leave, METH_NOARGS, NULL},
    {"span_end", span_end, METH_O, NULL},
    {0},
};

bool native_add_regions(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"__enter__", AS_METHOD(enter), METH_NOARGS, NULL},
        {"__exit__", AS_METHOD(leave), METH_FASTCALL, NULL},
        {"__copy__", copy, METH_NOARGS, NULL},
        {"__deepcopy__", copy, METH_O, NULL},
        {"_start", AS_METHOD(start), METH_NOARGS, NULL},
        {"_stop", AS_METHOD(stop), METH_NOARGS, NULL},
        {"_begin_span", AS_METHOD(span_begin), METH_NOARGS, NULL},
        {0},
    };
    static PyMemberDef members[] = {
        {"name", T_OBJECT, offsetof(region, name), READONLY, NULL},
        {"_started", T_PYSSIZET, offsetof(region, started), READONLY, NULL},
        {"_followed", T_PYSSIZET, offsetof(region, followed), 0, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_dealloc, AS_SLOT(free_region)},
        {Py_tp_call, AS_SLOT(decorate)},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {0},
    };
    PyType_Spec spec = {"libgpuprof.Region", sizeof(region), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    region_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return region_type && PyModule_AddType(module, region_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
