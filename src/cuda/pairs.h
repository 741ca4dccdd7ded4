#include "cuda/events.h"
