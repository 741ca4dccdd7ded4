/* The module libgpuprof._native: what Python cannot do quickly, or cannot do at all. It uses only
 * the public C API, and only Python's stable ABI, so one build serves 3.10 and later. */
#pragma once

#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <gpuprof.h>

#include <stdatomic.h>
#include <stdbool.h>

/* The headers of Python 3.12 leave out the reference, which 3.10 and 3.11 still count. */
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

/* Python's tables hold functions of several types as PyCFunction or as a plain pointer. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define AS_SLOT(function) (__extension__(void *)(function))

/* Calls a function of the package, and takes arguments as PyObject_CallMethod() does. */
#define CALL_PACKAGE(...) PyObject_CallMethod(native_hooks, __VA_ARGS__)
extern PyObject *native_hooks;

/* Returns None, or else raises the library's last error. */
PyObject *native_check(prof_status status);

/* regions.c */
bool native_add_regions(PyObject *module);

/* samples.c */
extern PyMethodDef native_sample_functions[];
PyObject *native_text(const char *text);

/* Takes the reference to the item, which is NULL after an error. Then the list is dropped too. */
void native_append(PyObject **list, PyObject *item);

/* operations.c */
extern PyMethodDef native_operation_functions[];

/* watch.c */
extern PyMethodDef native_watch_functions[];

/* Returns whether some open region depends on the profile function, which others may replace. */
bool native_is_watching(void);

/* ending.c */
extern PyMethodDef native_ending_functions[];

/* While this is set, a region calls native_before_region() first. */
extern atomic_bool native_needs_notice;
bool native_before_region(void);
void native_ending_init(void);
