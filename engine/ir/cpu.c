#include "ir/cpu.h"

#include <pthread.h>

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In a virtual machine, CPUID is too slow to repeat. */
enum { BASIC_ECX, EXTENDED_EBX, EXTENDED_ECX, EXTENDED_EDX, FURTHER_EAX, WORDS };
static unsigned words[WORDS];

static void read_words(void) {
    unsigned eax, ebx, ecx, edx;
    __get_cpuid(1, &eax, &ebx, &words[BASIC_ECX], &edx);
    if (__get_cpuid_count(7, 0, &eax, &words[EXTENDED_EBX], &words[EXTENDED_ECX], &words[EXTENDED_EDX]) &&
        eax)
        __get_cpuid_count(7, 1, &words[FURTHER_EAX], &ebx, &ecx, &edx);
}

static bool saves_ymm(void) {
    return __builtin_cpu_supports("avx");
}

static bool saves_zmm(void) {
    return __builtin_cpu_supports("avx512f");
}

static bool tiles_are_allowed;

static void ask_for_tiles(void) {
    enum { TILE_DATA = 18 };
    tiles_are_allowed = syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, TILE_DATA) == 0;
}

static bool saves_tiles(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_tiles);
    return tiles_are_allowed;
}

static const struct {
    const char *name;
    int word, bit;
    bool (*system_saves_registers)(void);
} known[] = {
    {"fma", BASIC_ECX, 12, saves_ymm},           {"f16c", BASIC_ECX, 29, saves_ymm},
    {"avx2", EXTENDED_EBX, 5, saves_ymm},        {"avxvnni", FURTHER_EAX, 4, saves_ymm},
    {"avx512f", EXTENDED_EBX, 16, saves_zmm},    {"avx512dq", EXTENDED_EBX, 17, saves_zmm},
    {"avx512bw", EXTENDED_EBX, 30, saves_zmm},   {"avx512vl", EXTENDED_EBX, 31, saves_zmm},
    {"avx512vnni", EXTENDED_ECX, 11, saves_zmm}, {"amx-bf16", EXTENDED_EDX, 22, saves_tiles},
    {"amx-int8", EXTENDED_EDX, 25, saves_tiles},
};

static bool has_feature(const char *name, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_words);
    for (size_t i = 0; i < COUNT(known); i++)
        if (!strncmp(known[i].name, name, length) && !known[i].name[length])
            return words[known[i].word] >> known[i].bit & 1 && known[i].system_saves_registers();
    return false;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static bool has_feature(const char *name, size_t length) {
    return length == strlen("asimddp") && starts_with(name, "asimddp") && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#else
static bool has_feature(const char *name, size_t length) {
    return false;
}
#endif

bool cpu_has(const char *features) {
    for (size_t length; (length = strcspn(features, " ")); features += length + (features[length] == ' '))
        if (!has_feature(features, length))
            return false;
    return true;
}
