#include "cuda/gauges.h"
