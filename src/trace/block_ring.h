#include "trace/packed_block.h"
