/* The profile function with which _suspending.py follows frames before Python 3.12. It sees every
 * call of its thread, so it is in C, and passes on only those of the frames that are followed. */
#include "native.h"

static PyObject *followed_frames;

bool native_is_watching(void)
{
    return followed_frames && PyDict_Size(followed_frames);
}

/* `frames` is a dict, and the arguments are a frame, an event and a value. */
static PyObject *on_event(PyObject *frames, PyObject *const *arguments, Py_ssize_t count)
{
    if (count == 3 && PyDict_Size(frames) && !PyDict_GetItem(frames, arguments[0]))
        Py_RETURN_NONE;
    return count == 3 ? CALL_PACKAGE("on_profile", "OO", arguments[0], arguments[1])
                      : PyErr_Format(PyExc_TypeError, "a profile function takes three arguments");
}

static PyObject *profile_function(PyObject *module, PyObject *frames)
{
    (void)module;
    static PyMethodDef definition = {"libgpuprof", AS_METHOD(on_event), METH_FASTCALL, NULL};
    followed_frames = Py_NewRef(frames);
    return PyCFunction_NewEx(&definition, frames, NULL);
}

PyMethodDef native_watch_functions[] = {{"profile_function", profile_function, METH_O, NULL}, {0}};
