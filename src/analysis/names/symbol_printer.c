#include "analysis/names/symbol_tree.h"

#include "core/containers.h"

#include <stdlib.h>
#include <string.h>

#define STEPS_PER_BYTE 8
#define LEFT_OUT "..."

/* The arguments of the function templates around a node, innermost first. */
typedef struct scope {
    const profi_node *arguments;
    const struct scope *outer;
} scope;

typedef struct {
    const profi_node *node;
    const scope *in;
} bound_node;

typedef struct {
    profi_vector text;
    size_t most_bytes, steps_left;
    uintptr_t stack;
    uint32_t pack_index;
    uint32_t in_lambda; /* among its parameters, where a template's parameter stands for `auto` */
    char last;
    bool failed;
} printer;

static void print(printer *out, const profi_node *node, const scope *in);

static void put_bytes(printer *out, const char *bytes, size_t length)
{
    if (out->text.count + length > out->most_bytes)
        out->steps_left = 0;
    if (!length || !out->steps_left)
        return;
    if (!profi_vector_reserve(&out->text, 1, out->text.count + length + sizeof LEFT_OUT)) {
        out->failed = true;
        return;
    }
    memcpy((char *)out->text.items + out->text.count, bytes, length);
    out->text.count += length;
    out->last = bytes[length - 1];
}

static void put(printer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static PROFI_NOINLINE void put_number(printer *out, uint32_t number)
{
    char digits[12];
    snprintf(digits, sizeof digits, "%u", number);
    put(out, digits);
}

/* Every loop and every recursion takes steps, since some print nothing. */
static bool step(printer *out)
{
    out->steps_left -= out->steps_left != 0;
    return out->steps_left && !out->failed;
}

static const profi_node *item_at(printer *out, const profi_node *list, uint32_t index)
{
    for (; list && index && step(out); index--)
        list = list->b;
    return list ? list->a : NULL;
}

/* Replaces a template's parameter by its argument. The node is NULL if there is none. */
static bound_node resolve(printer *out, const profi_node *node, const scope *in)
{
    while (node && node->kind == PROFI_NODE_PARAMETER && !out->in_lambda) {
        node = in ? item_at(out, in->arguments, node->number) : NULL;
        in = in ? in->outer : NULL;
        if (node && node->kind == PROFI_NODE_PACK)
            node = item_at(out, node->a, out->pack_index);
        out->failed |= !node;
    }
    return (bound_node){node, in};
}

static bool is_reference(const profi_node *node)
{
    return node && node->kind == PROFI_NODE_POINTER && *node->text == '&';
}

/* What a pointer points to. A reference to a reference is one reference, whose sign this gives. */
static bound_node target_of(printer *out, bound_node pointer, const char **sign)
{
    *sign = pointer.node->text;
    bound_node target = resolve(out, pointer.node->a, pointer.in);
    while (is_reference(pointer.node) && is_reference(target.node) && step(out)) {
        *sign = target.node->text[1] ? *sign : target.node->text;
        target = resolve(out, target.node->a, target.in);
    }
    return target;
}

/* A pointer to an array or a function goes in parentheses in the middle of that type. */
static const char *opening_for(printer *out, bound_node type)
{
    while (type.node && type.node->kind == PROFI_NODE_QUALIFIED && step(out))
        type = resolve(out, type.node->a, type.in);
    if (type.node && type.node->kind == PROFI_NODE_FUNCTION)
        return "(";
    return type.node && type.node->kind == PROFI_NODE_ARRAY ? " (" : "";
}

static void print_list(printer *out, const profi_node *list, const scope *in)
{
    for (size_t start = out->text.count; list && step(out); list = list->b) {
        size_t before = out->text.count;
        put(out, before > start ? ", " : "");
        size_t after = out->text.count;
        print(out, list->a, in);
        if (out->text.count == after) /* an empty pack */
            out->text.count = before;
    }
}

/* The first pack that the node mentions, or NULL. */
static const profi_node *pack_in(printer *out, const profi_node *node, const scope *in)
{
    const profi_node *pack = NULL;
    for (; node && !pack && in && !profi_symbol_is_too_deep(out->stack) && step(out);
         node = node->b) {
        if (node->kind == PROFI_NODE_EXPANSION || node->kind == PROFI_NODE_LAMBDA)
            break;
        pack = node->kind == PROFI_NODE_PARAMETER ? item_at(out, in->arguments, node->number)
                                                  : pack_in(out, node->a, in);
        pack = pack && pack->kind == PROFI_NODE_PACK ? pack : pack_in(out, node->c, in);
    }
    return pack;
}

static void print_operand(printer *out, const profi_node *node, const scope *in)
{
    bool is_name = node && (node->kind == PROFI_NODE_WORD || node->kind == PROFI_NODE_SCOPE ||
                            node->kind == PROFI_NODE_NAME_FORM);
    put(out, is_name ? "" : "(");
    print(out, node, in);
    put(out, is_name ? "" : ")");
}

static void print_expansion(printer *out, const profi_node *node, const scope *in)
{
    const profi_node *pack = out->in_lambda ? NULL : pack_in(out, node->a, in);
    uint32_t outer_index = out->pack_index, count = 0;
    for (const profi_node *item = pack ? pack->a : NULL; item && step(out); item = item->b) {
        out->pack_index = count++;
        if (node->kind == PROFI_NODE_EXPANSION) {
            print(out, node->a, in);
            put(out, item->b ? ", " : "");
        }
    }
    out->pack_index = outer_index;
    if (node->kind == PROFI_NODE_PACK_SIZE) {
        put_number(out, count);
    } else if (!pack) {
        print_operand(out, node->a, in);
        put(out, "...");
    }
}

static void print_form(printer *out, const profi_node *node, const scope *in)
{
    for (const char *at = node->text; *at; at++) {
        if (*at != '$') {
            put_bytes(out, at, 1);
        } else if (*++at == 'n') {
            put_number(out, node->number);
        } else {
            char letter = (char)(*at | ('a' - 'A'));
            const profi_node *child = letter == 'a' ? node->a : letter == 'b' ? node->b : node->c;
            (*at == letter ? print : print_operand)(out, child, in);
        }
    }
}

/* A type has a part before the name that it declares, and for a function or an array a part after.
 * These two print them, and the first returns whether it left a parenthesis open. */
static bool print_before(printer *out, bound_node type);
static void print_after(printer *out, bound_node type);

static bool print_pointer(printer *out, bound_node pointer)
{
    const char *sign;
    bound_node target = target_of(out, pointer, &sign);
    const char *opening = opening_for(out, target);
    bool is_open = print_before(out, target);
    put(out, opening);
    if (pointer.node->kind == PROFI_NODE_MEMBER_POINTER) {
        put(out, *opening ? "" : " ");
        print(out, pointer.node->b, pointer.in);
    }
    put(out, sign);
    return is_open || *opening;
}

static bool print_qualified(printer *out, bound_node type)
{
    bound_node inner = resolve(out, type.node->a, type.in);
    bool is_open = print_before(out, inner);
    if (inner.node && (inner.node->kind != PROFI_NODE_QUALIFIED ||
                       strcmp(inner.node->text, type.node->text) != 0))
        put(out, type.node->text);
    return is_open;
}

static bool print_result(printer *out, const profi_node *function, const scope *in)
{
    bool is_open = print_before(out, resolve(out, function->a, in));
    put(out, function->a && !is_open ? " " : "");
    return is_open;
}

static void print_declaration(printer *out, const profi_node *node, const scope *in)
{
    scope own = {node->c, in};
    print_result(out, node->b, node->c ? &own : in);
    print(out, node->a, in);
    print_after(out, (bound_node){node->b, node->c ? &own : in});
}

static void print_whole(printer *out, const profi_node *node, const scope *in)
{
    switch (node->kind) {
    case PROFI_NODE_WORD:
        put_bytes(out, node->text, node->number);
        break;
    case PROFI_NODE_SCOPE:
        print(out, node->a, in);
        put(out, "::");
        print(out, node->b, in);
        break;
    case PROFI_NODE_TEMPLATE:
        print(out, node->a, in);
        put(out, out->last == '<' ? " <" : "<");
        print_list(out, node->b, in);
        put(out, out->last == '>' ? " >" : ">");
        break;
    case PROFI_NODE_LIST:
    case PROFI_NODE_PACK:
        print_list(out, node->kind == PROFI_NODE_PACK ? node->a : node, in);
        break;
    case PROFI_NODE_EXPANSION:
    case PROFI_NODE_PACK_SIZE:
        print_expansion(out, node, in);
        break;
    case PROFI_NODE_DECLARATION:
        print_declaration(out, node, in);
        break;
    default:
        out->in_lambda += node->kind == PROFI_NODE_LAMBDA;
        print_form(out, node, in);
        out->in_lambda -= node->kind == PROFI_NODE_LAMBDA;
    }
}

static bool print_before(printer *out, bound_node type)
{
    const profi_node *node = type.node;
    if (!node || !step(out))
        return false;
    bool is_open = false;
    if (profi_symbol_is_too_deep(out->stack)) {
        put(out, LEFT_OUT);
    } else if (node->kind == PROFI_NODE_POINTER || node->kind == PROFI_NODE_MEMBER_POINTER) {
        is_open = print_pointer(out, type);
    } else if (node->kind == PROFI_NODE_QUALIFIED) {
        is_open = print_qualified(out, type);
    } else if (node->kind == PROFI_NODE_ARRAY) {
        is_open = print_before(out, resolve(out, node->a, type.in));
    } else if (node->kind == PROFI_NODE_FUNCTION) {
        is_open = print_result(out, node, type.in);
    } else if (node->kind == PROFI_NODE_PARAMETER) {
        put(out, "auto:");
        put_number(out, node->number + 1);
    } else {
        print_whole(out, node, type.in);
    }
    return is_open;
}

static void print_after(printer *out, bound_node type)
{
    const char *sign;
    while (type.node && !profi_symbol_is_too_deep(out->stack) && step(out)) {
        const profi_node *node = type.node;
        if (node->kind == PROFI_NODE_POINTER || node->kind == PROFI_NODE_MEMBER_POINTER) {
            type = target_of(out, type, &sign);
            put(out, *opening_for(out, type) ? ")" : "");
            continue;
        }
        if (node->kind == PROFI_NODE_ARRAY || node->kind == PROFI_NODE_FUNCTION) {
            bool is_array = node->kind == PROFI_NODE_ARRAY;
            put(out, !is_array ? "(" : out->last == ']' ? "[" : " [");
            print(out, node->b, type.in);
            put(out, is_array ? "]" : ")");
            print(out, node->c, type.in);
        } else if (node->kind != PROFI_NODE_QUALIFIED) {
            return;
        }
        type = resolve(out, node->a, type.in);
    }
}

static void print(printer *out, const profi_node *node, const scope *in)
{
    bound_node type = resolve(out, node, in);
    print_before(out, type);
    print_after(out, type);
}

char *profi_symbol_print(const profi_node *root, size_t most_bytes)
{
    printer out = {.most_bytes = most_bytes,
                   .steps_left = STEPS_PER_BYTE * most_bytes,
                   .stack = PROFI_STACK_POSITION};
    print(&out, root, NULL);
    if (out.failed || !out.text.count) {
        free(out.text.items);
        return NULL;
    }
    stpcpy((char *)out.text.items + out.text.count, out.steps_left ? "" : LEFT_OUT);
    return out.text.items;
}
