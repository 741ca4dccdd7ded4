/* A C++ symbol, parsed by the grammar of the Itanium ABI, and printed as GNU's tools print it.
 *
 * The C++ runtime's demangler will not do. It refuses symbols of over 1,024 bytes, which CUTLASS
 * makes; it takes the caller's stack in proportion to the symbol; and it cannot be stopped, though
 * a symbol of 300 bytes can stand for terabytes of text. */
#pragma once

#include "core/base.h"

/* Parsing and printing recurse, perhaps on a thread with 16 KiB of stack. The deepest symbols of
 * NVIDIA's libraries take under 5 KiB in an optimised build. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define PROFI_SYMBOL_STACK_BYTES (8 * PROFI_KIB)
#else
#define PROFI_SYMBOL_STACK_BYTES (32 * PROFI_KIB)
#endif

#define PROFI_STACK_POSITION ((uintptr_t)__builtin_frame_address(0))

static inline bool profi_symbol_is_too_deep(uintptr_t first_position)
{
    return PROFI_STACK_POSITION + PROFI_SYMBOL_STACK_BYTES < first_position;
}

typedef enum {
    PROFI_NODE_WORD, /* `text`, of `number` bytes */
    /* `text`, in which $a, $b and $c stand for the children, and $n for `number`. $A, $B and $C put
     * a child in parentheses unless it is a name. */
    PROFI_NODE_FORM,
    PROFI_NODE_NAME_FORM,      /* likewise, and it counts as a name */
    PROFI_NODE_SCOPE,          /* a::b */
    PROFI_NODE_TEMPLATE,       /* a<b> */
    PROFI_NODE_LIST,           /* a, followed by the list b */
    PROFI_NODE_PACK,           /* the list a, as one argument of a template */
    PROFI_NODE_EXPANSION,      /* a, once for each item of the pack that it mentions */
    PROFI_NODE_PACK_SIZE,      /* of that pack */
    PROFI_NODE_PARAMETER,      /* the argument `number` of the function template around it */
    PROFI_NODE_LAMBDA,         /* with the parameters a; the `number`th of its scope */
    PROFI_NODE_QUALIFIED,      /* a, followed by `text` */
    PROFI_NODE_POINTER,        /* to a; `text` is "*", "&" or "&&" */
    PROFI_NODE_MEMBER_POINTER, /* to a, in the class b */
    PROFI_NODE_ARRAY,          /* of b times a */
    PROFI_NODE_FUNCTION,       /* a type: it returns a, takes b, and has the qualifiers c */
    PROFI_NODE_DECLARATION     /* the function a, of type b, with the template arguments c */
} profi_node_kind;

/* Nodes are shared, since a symbol can refer to its own earlier parts. Any child may be NULL. */
typedef struct profi_node {
    profi_node_kind kind;
    uint32_t number;
    const char *text;
    const struct profi_node *a, *b, *c;
} profi_node;

/* `symbol` begins with "_Z". The tree lies in `*memory`, which the caller frees in any case. NULL
 * without memory, or if the symbol cannot be parsed. */
const profi_node *profi_symbol_parse(const char *symbol, void **memory);

/* The text, for free(). What takes more than so many bytes or steps is left out, and "..." stands
 * for it. NULL without memory, or if the tree makes no sense. */
char *profi_symbol_print(const profi_node *root, size_t most_bytes);
