/* cupti_callbacks.h includes this and needs nothing from it. The real one needs the headers of
 * nvcc's wheel, which PyTorch and its like do not install. */
