/* The CUDA toolkit's libcuda.so, which is there to link against. */
enum { CUDA_ERROR_STUB_LIBRARY = 34 };
int cuInit(unsigned flags) { return CUDA_ERROR_STUB_LIBRARY; }
