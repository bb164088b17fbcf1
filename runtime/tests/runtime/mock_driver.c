/* A CUDA driver of version VERSION with two devices. It runs nothing, and says that all memory is device 1's. */
#define GIVES(name, value, ...) int name(int *answer, ##__VA_ARGS__) { *answer = value; return 0; }

int cuInit(unsigned flags) { return 0; }
GIVES(cuDriverGetVersion, VERSION)
GIVES(cuDeviceGetCount, 2)
GIVES(cuDeviceGet, ordinal, int ordinal)
GIVES(cuDeviceGetAttribute, 9, int attribute, int device)
int cuDeviceGetName(char *name, int size, int device) { return 0; }

static __thread long contexts[8], depth;
int cuDevicePrimaryCtxRetain(long *context, int device) { *context = device + 1; return 0; }
int cuCtxPushCurrent_v2(long context) { contexts[++depth] = context; return 0; }
int cuCtxPopCurrent_v2(long *context) { *context = contexts[depth--]; return 0; }
GIVES(cuCtxGetDevice, contexts[depth] - 1)

enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
int cuPointerGetAttributes(unsigned count, int *attributes, int **answers, long address) {
    for (unsigned i = 0; i < count; i++)
        *answers[i] = attributes[i] == MEMORY_TYPE ? DEVICE_MEMORY : attributes[i] == DEVICE_ORDINAL;
    return 0;
}
