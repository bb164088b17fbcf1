/* An LD_AUDIT library that prints the CUDA driver calls which order work, each with its stream. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>

typedef uintptr_t word;
typedef int call(word, word, word, word, word, word, word, word, word, word, word);

#define TRACE(name, stream)                                                                                    \
    static call *real_##name;                                                                                  \
    static int traced_##name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j,   \
                             word k) {                                                                         \
        dprintf(1, #name " %lu\n", stream);                                                                    \
        return real_##name(a, b, c, d, e, f, g, h, i, j, k);                                                   \
    }
TRACE(cuEventRecord, b)
TRACE(cuStreamWaitEvent, a)
TRACE(cuStreamSynchronize, a)
TRACE(cuLaunchKernel, i)

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map *map, Lmid_t list, word *cookie) { return LA_FLG_BINDTO | LA_FLG_BINDFROM; }

word la_symbind64(Elf64_Sym *symbol, unsigned index, word *from, word *to, unsigned *flags, const char *wanted) {
#define BIND(name) \
    if (strcmp(wanted, #name) == 0) return real_##name = (call *)symbol->st_value, (word)traced_##name;
    BIND(cuEventRecord)
    BIND(cuStreamWaitEvent)
    BIND(cuStreamSynchronize)
    BIND(cuLaunchKernel)
    return symbol->st_value;
}
