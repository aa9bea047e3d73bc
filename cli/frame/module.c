#include "frame/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

WeftStatus module_symbol(const char *built, const char *symbol, const void **out, WeftError *error) {
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    int folder = program ? (int)(basename(program) - program) : 0;
    AUTO_FREE char *beside = format_text("%.*s%s", folder, program ? program : "", built);
    AUTO_FREE char *installed = format_text("%s/%s", MODULE_FOLDER, basename(built));
    /* Global, since a library's own plug-ins may need its symbols, as Open MPI's do. */
    void *module = dlopen(program && access(beside, F_OK) == 0 ? beside : installed, RTLD_NOW | RTLD_GLOBAL);
    *out = module ? dlsym(module, symbol) : NULL;
    return *out ? WEFT_OK : error_set(error, WEFT_UNSUPPORTED, "%s", dlerror());
}
