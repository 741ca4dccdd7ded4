#include "cuda/metrics.h"
