/* Gives one text to each function that parses the name of a kernel or a range. */
#include "analysis/names/communication.h"
#include "analysis/names/demangle.h"
#include "analysis/views/numbered.h"
#include "fuzz.h"
#include "inject/running_numbers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text((fuzz_bytes){data, size});
    size_t length = strlen(text);
    char *demangled = profi_demangle(text);
    REQUIRE(!demangled || strlen(demangled) <= 4100 + 64 * length);
    free(demangled);

    prof_name *symbol = calloc(1, sizeof *symbol + length + 1);
    REQUIRE(symbol);
    memcpy(symbol->text, text, length + 1);
    profi_kernel_is_communication(symbol);

    profi_name_totals name = {.name = symbol};
    profi_path_totals sums = {.path = &(profi_path){.name = symbol}, .name = &name};
    profi_path_totals *paths[] = {NULL, &sums};
    prof_sample_free(profi_numbered_names(&(profi_totals){.paths = {paths, 2, 2}}));
    free(symbol);

    profi_strip_running_numbers(text);
    REQUIRE(strlen(text) <= length);
    free(text);
    return 0;
}
