#include "analysis/names/communication.h"

#include <stdlib.h>

#define FUNCTION_BYTES 256

/* Each is matched against a function's qualified name, with "::" in front of it. The words
 * "all_reduce" alone would not do: Triton names its fused compute kernels after their neighbours.
 */
static const char *const known[] = {
    "::nccl",
    "::nvshmem",
    "_on_stream_kernel",     /* NVSHMEM's collectives */
    "::deep_ep::",           /* DeepEP */
    "::hybrid_ep::",         /* DeepEP */
    "::cross_device_reduce", /* vLLM and SGLang */
    "::sglang::all_reduce",
    "::all_reduce_one_shot",     /* SGLang */
    "::all_reduce_two_shot",     /* SGLang */
    "::allreduce_fusion_kernel", /* FlashInfer and TensorRT-LLM */
    "_shot_all_reduce_kernel",   /* PyTorch's symmetric memory */
};

/* DeepEP counts the tokens for each rank here, without talking to any. */
#define LOCAL_KERNEL "::get_dispatch_layout"

static void qualify_mangled(const char *at, char out[FUNCTION_BYTES])
{
    size_t used = 0;
    for (at += strspn(at, "NL"); *at >= '1' && *at <= '9'; at += *at == 'L') {
        char *word;
        size_t length = strtoul(at, &word, 10);
        if (length >= FUNCTION_BYTES || used + length + sizeof "::" > FUNCTION_BYTES ||
            strnlen(word, length) < length)
            return;
        used += (size_t)snprintf(out + used, FUNCTION_BYTES - used, "::%.*s", (int)length, word);
        at = word + length;
    }
}

static void qualify_plain(const char *at, char out[FUNCTION_BYTES])
{
    static const char *const skipped[] = {"void ", "(anonymous namespace)::", "<unnamed>::"};
    size_t used = (size_t)(stpcpy(out, "::") - out);
    for (; used + 1 < FUNCTION_BYTES; at++) {
        for (size_t i = 0; i < PROFI_COUNT(skipped); i++)
            if (*at == *skipped[i] && !strncmp(at, skipped[i], strlen(skipped[i])))
                at += strlen(skipped[i]);
        if (!*at || *at == '<' || *at == '(')
            return;
        out[used++] = *at;
    }
}

/* Arguments are left out, since a compute kernel may take a type of one of these libraries. */
static bool is_known(const char *symbol)
{
    char function[FUNCTION_BYTES] = "";
    if (!strncmp(symbol, "_Z", 2))
        qualify_mangled(symbol + 2, function);
    else
        qualify_plain(symbol, function);
    for (size_t i = 0; i < PROFI_COUNT(known); i++)
        if (strstr(function, known[i]))
            return !strstr(function, LOCAL_KERNEL);
    return false;
}

uint8_t profi_kernel_classify(const prof_name *symbol)
{
    uint8_t role = is_known(symbol->text) ? PROFI_KERNEL_COMMUNICATES : PROFI_KERNEL_COMPUTES;
    atomic_store_explicit(&((prof_name *)symbol)->kernel_role, role, memory_order_relaxed);
    return role;
}
