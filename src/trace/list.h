#include "trace/output.h"
