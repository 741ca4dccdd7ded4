/* Kernels' names, shortened for people. A label has no return type. It loses namespaces and
 * parameters first, and keeps longest what tells kernels apart. */
#pragma once

#include "core/containers.h"
#include "core/text.h"

/* The labels of one table's kernels. All zero is an empty table. */
typedef struct {
    profi_vector rows;
    bool out_of_memory;
} profi_labels;

/* Copies a demangled name. It may be added more than once. */
void profi_labels_add(profi_labels *labels, const char *name);

/* Gives different names different labels, of at most `width` bytes, which must be 24 or more. */
void profi_labels_make(profi_labels *labels, size_t width);

/* The label is not escaped. Without memory, or if it was never added, this is the name itself. */
const char *profi_labels_find(const profi_labels *labels, const char *name);

void profi_labels_free(profi_labels *labels);

/* The label of a kernel that is named alone. */
profi_label profi_kernel_label(const char *name);
