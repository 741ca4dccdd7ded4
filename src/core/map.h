#include "core/containers.h"
