#include "record/log.h"
