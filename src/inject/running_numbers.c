#include "inject/running_numbers.h"

#include "core/base.h"

#include <string.h>

#define DIGITS "0123456789"

/* The text that follows the prefix, or NULL if the text does not begin with it. */
static char *after(char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static bool starts_number(const char *text)
{
    return text && *text >= '0' && *text <= '9';
}

static void erase(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* PyTorch: ", seq = 7". Returns the end of such a field at `at`, or NULL. */
static char *torch_field_end(char *at)
{
    static const char *const keys[] = {
        ", seq = ", ", stashed seq = ", ", op_id = ", ", input_op_ids = "};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++) {
        char *value = after(at, keys[i]);
        if (!value)
            continue;
        char *close = *value == '[' ? strchr(value, ']') : NULL;
        char *end = close ? close + 1 : value + strspn(value, "-" DIGITS);
        return end > value ? end : NULL;
    }
    return NULL;
}

/* XLA: "XlaModule:#hlo_module=f,program_id=7#". Returns the ',' or '#' that ends such a field, if
 * one follows `at`, or NULL. */
static char *xla_field_end(char *at)
{
    static const char *const keys[] = {"program_id=", "run_id=", "step_id=", "step_num="};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++) {
        char *value = after(at + 1, keys[i]);
        char *end = value ? value + strspn(value, "-" DIGITS) : NULL;
        if (end != value && (*end == ',' || *end == '#'))
            return end;
    }
    return NULL;
}

static void strip_fields(char *name)
{
    for (char *at = name, *end; (at = strpbrk(at, ",#"));) {
        if (*at == ',' && (end = at[1] == ' ' ? torch_field_end(at) : xla_field_end(at)))
            erase(at, end);
        else if (*at == '#' && at - name >= 4 && after(at - 4, "Step") && starts_number(at + 1))
            erase(at, at + 1 + strspn(at + 1, DIGITS));
        else if (*at == '#' && (end = xla_field_end(at)))
            erase(at + (*end == ','), end + 1);
        else
            at++;
    }
}

/* TensorRT-LLM: "[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs". */
static void strip_executor_step(char *name)
{
    char *step = after(name, "[Executor] ");
    char *space = step ? strchr(step, ' ') : NULL;
    if (space && starts_number(space + 1))
        *space = '\0';
}

/* vLLM: "execute_context_1(888)_generation_4(4)", and "execute_new_1_cached_4" in older releases.
 */
static void strip_batch_sizes(char *name)
{
    static const char *const forms[][2] = {{"_context_", "_generation_"}, {"_new_", "_cached_"}};
    for (size_t i = 0; after(name, "execute_") && i < PROFI_COUNT(forms); i++) {
        char *first = strstr(name, forms[i][0]);
        char *second = first ? strstr(first, forms[i][1]) : NULL;
        if (second && starts_number(after(first, forms[i][0])) &&
            starts_number(after(second, forms[i][1]))) {
            char *end = stpcpy(stpcpy(name + strlen("execute"), forms[i][0]), forms[i][1] + 1);
            end[-1] = '\0';
        }
    }
}

void profi_strip_running_numbers(char *name)
{
    if (*name == '[')
        strip_executor_step(name);
    else if (*name == 'e')
        strip_batch_sizes(name);
    strip_fields(name);
}
