#pragma once

/* Removes the numbers that PyTorch, TensorRT-LLM, vLLM and XLA put in the names of their ranges,
 * and that differ from call to call. The name never gets longer. */
void profi_strip_running_numbers(char *name);
