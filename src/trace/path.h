#include "core/files.h"
#define profi_trace_path_expand profi_expand_file_name
#define profi_trace_each_part profi_each_segment
