/* Preloaded, it passes for a Python that is not supported. Its type of code has the header of a
 * build without the GIL. */
#include <stdlib.h>

const char *Py_GetVersion(void);
const char *Py_GetVersion(void)
{
    return getenv("TEST_PYTHON_VERSION");
}

size_t PyCode_Type[16] = {[6] = 216};
