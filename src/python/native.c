#include "native.h"

PyObject *native_hooks;

PyObject *native_check(prof_status status)
{
    if (status == PROF_OK)
        Py_RETURN_NONE;
    return CALL_PACKAGE("check", "i", (int)status);
}

static PyObject *set_hooks(PyObject *module, PyObject *hooks)
{
    (void)module;
    native_hooks = Py_NewRef(hooks);
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"set_hooks", set_hooks, METH_O, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "libgpuprof._native",
                                     .m_size = -1, .m_methods = functions};
    native_ending_init();
    PyObject *module = PyModule_Create(&definition);
    if (module && (!native_add_regions(module) ||
                   PyModule_AddFunctions(module, native_sample_functions) < 0 ||
                   PyModule_AddFunctions(module, native_operation_functions) < 0 ||
                   PyModule_AddFunctions(module, native_watch_functions) < 0 ||
                   PyModule_AddFunctions(module, native_ending_functions) < 0))
        Py_CLEAR(module);
    return module;
}
