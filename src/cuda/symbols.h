#include "cuda/process.h"
