/* Custom operators on their way into the options. */
#include "ir/op.h"
#include "ir/options/options.h"

#include <dlfcn.h>
#include <weft/operator.h>

static bool has_known_kinds(const char *attributes) {
    static const char *const kinds[] = {"i", "f", "s", "ints", "floats", "texts"};
    for (const char *entry = attributes; entry && *entry; entry += strspn(entry, " ")) {
        size_t name = strcspn(entry, ": "), length = strcspn(entry, " ");
        bool is_known = false;
        for (size_t i = 0; name && name < length && i < COUNT(kinds); i++)
            is_known |= strlen(kinds[i]) == length - name - 1 && starts_with(entry + name + 1, kinds[i]);
        if (!is_known)
            return false;
        entry += length;
    }
    return true;
}

static const char *find_fault(const WeftOperator *op) {
    if (same_text(op->domain, DOMAIN_WEFT) || op_find(op->domain, op->type))
        return "it would replace one of weft's own";
    if (!op->shape || !op->kernel.run)
        return "it needs a shape function and a kernel";
    if (op->inputs > WEFT_MOST_OPERANDS || op->optional_inputs > WEFT_MOST_OPERANDS - op->inputs ||
        op->outputs > WEFT_MOST_OPERANDS)
        return "it has more than 16 inputs or outputs";
    if (!has_known_kinds(op->attributes))
        return "each of its attributes must be NAME:KIND, of the kind i, f, s, ints, floats or texts";
    return NULL;
}

void weft_options_add_operator(WeftOptions *options, const WeftOperator *op) {
    if (!op || !op->type || !*op->type) {
        options_fail(options, WEFT_INVALID, "a custom operator has no type");
        return;
    }
    WeftOperator named = *op;
    named.domain = !op->domain || same_text(op->domain, "ai.onnx") ? "" : op->domain;
    const char *fault = find_fault(&named);
    EACH (other, options->operators) {
        if (!same_text((*other)->domain, named.domain) || !same_text((*other)->type, named.type))
            continue;
        if ((*other)->kernel.run == named.kernel.run && (*other)->context == named.context)
            return; /* one library, named twice */
        fault = "there are two of that name";
    }
    if (fault)
        options_fail(options, WEFT_INVALID, "the custom operator %s:%s: %s", named.domain, named.type, fault);
    WeftOperator *copy = fault ? NULL : options_alloc(options, 1, sizeof *copy);
    if (!copy)
        return;
    *copy = named;
    copy->domain = options_text(options, named.domain);
    copy->type = options_text(options, named.type);
    copy->attributes = options_text(options, named.attributes);
    if (options->error.status == WEFT_OK)
        OPTIONS_PUSH(options, &options->operators, copy);
}

void weft_options_load_operators(WeftOptions *options, const char *path) {
    /* dlopen() would look for a bare name in the system's folders. */
    SCOPED_ARENA(scratch);
    const char *file =
        arena_printf(&scratch, "%s%s", path && strchr(path, '/') ? "" : "./", path ? path : "");
    if (!file)
        options_fail(options, WEFT_NO_MEMORY, "out of memory");
    if (options->error.status != WEFT_OK)
        return;
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        options_fail(options, WEFT_IO, "cannot load operators: %s", dlerror());
        return;
    }
    WeftOperatorLibrary (*describe)(void) = dlsym(handle, "weft_operator_library");
    WeftOperatorLibrary library = describe ? describe() : (WeftOperatorLibrary){0};
    if (!describe)
        options_fail(options, WEFT_INVALID, "%s has no operators for weft: it lacks WEFT_EXPORT_OPERATORS",
                     path);
    else if (library.version != WEFT_OPERATOR_VERSION)
        options_fail(options, WEFT_UNSUPPORTED,
                     "%s is built for version %d of <weft/operator.h>, and this is %d", path, library.version,
                     WEFT_OPERATOR_VERSION);
    if (options->error.status != WEFT_OK) {
        dlclose(handle);
        return;
    }
    for (size_t i = 0; i < library.count; i++)
        weft_options_add_operator(options, &library.operators[i]);
    error_context(&options->error, options->error.status, "%s", path);
}
