/* generated-pages operators|passes writes that page of the manual from its table. Given the page's path as
 * well, it instead fails if the page is stale. */
#include "compile/pipeline.h"
#include <stdio.h>
#include <stdlib.h>

static const char *domain_of(const OpDef *op) {
    return op->domain ? op->domain : "ai.onnx";
}

static int by_domain_and_type(const void *a, const void *b) {
    const OpDef *x = *(const OpDef *const *)a, *y = *(const OpDef *const *)b;
    int order = !x->domain != !y->domain ? !y->domain - !x->domain : strcmp(domain_of(x), domain_of(y));
    return order ? order : strcmp(x->type, y->type);
}

static void write_types(FILE *page, TypeSet types) {
    static const struct {
        TypeSet set;
        const char *name;
    } groups[] = {{TYPES_TENSOR, "any tensor"},
                  {TYPES_FLOAT, "floats"},
                  {TYPES_INTEGER, "integers"},
                  {TYPES_SIGNED, "signed integers"},
                  {TYPES_UNSIGNED, "unsigned integers"}};
    const char *separator = "";
    if (!types)
        fputs("any", page);
    for (size_t i = 0; i < COUNT(groups); i++) {
        if ((types & groups[i].set) == groups[i].set) {
            fprintf(page, "%s%s", separator, groups[i].name);
            types &= ~groups[i].set;
            separator = ", ";
        }
    }
    for (WeftType type = WEFT_FLOAT32; type <= WEFT_NOTHING; type++) {
        if (type_in(type, types)) {
            fprintf(page, "%s%s", separator, weft_type_name(type));
            separator = ", ";
        }
    }
}

static void write_operators(FILE *page) {
    const OpDef *ops[1024], *op;
    size_t count = 0;
    for (size_t i = 0; (op = op_at(i)); i++)
        if (!same_text(op->domain, DOMAIN_WEFT))
            ops[count++] = op;
    qsort(ops, count, sizeof *ops, by_domain_and_type);
    fprintf(
        page,
        "# Operators\n\n"
        "These are the %zu operators that weft reads. Each has every version from the opset shown on, with that\n"
        "version's own meaning. A model with any other operator or attribute is refused, and the message names it.\n\n"
        "- **Types** are those of the first input. \"floats\" are float16, bfloat16, float32 and float64.\n"
        "- **Gradient** is \"expanded\" where the operator is rewritten into others and has whatever gradient they have.\n\n"
        "This page is generated from the operator table by `build/tests/engine/generated-pages operators > docs/operators.md`.\n",
        count);
    for (size_t i = 0; i < count; i++) {
        op = ops[i];
        if (i == 0 || !same_text(op->domain, ops[i - 1]->domain))
            fprintf(page, "\n## %s\n\n| Operator | Opsets | Types | Gradient |\n|---|---|---|---|\n",
                    domain_of(op));
        fprintf(page, "| %s | %d+ | ", op->type, MAX(op->since, 1));
        write_types(page, op->types);
        fprintf(page, " | %s |\n", op->grad ? "yes" : op->expand && !op->infer ? "expanded" : "no");
    }
}

static void write_passes(FILE *page) {
    static const char *const conditions[] = {[PASS_OPTIMIZES] = "optimizing",
                                             [PASS_SIMPLIFIES] = "optimizing, with no patterns chosen",
                                             [PASS_REQUIRED] = "always"};
    fputs(
        "# Passes\n\n"
        "In the order in which they run. Each belongs to a [stage](architecture.md#one-model-through-every-stage), which\n"
        "`weft dot --stage NAME` draws. `--passes none` leaves those that run always.\n\n"
        "This page is generated from `engine/compile/pipeline.c` by `build/tests/engine/generated-pages passes > docs/passes.md`.\n\n"
        "| Stage | Pass | Runs | Why |\n|---|---|---|---|\n",
        page);
    for (const Pass *pass = passes; pass->name; pass++) {
        if (pass > passes && pass->stage < pass[-1].stage) {
            fprintf(stderr, "the pass %s is out of its stage's order, and would never run\n", pass->name);
            exit(EXIT_FAILURE);
        }
        bool is_first = pass == passes || pass->stage != pass[-1].stage;
        fprintf(page, "| %s | `%s` | %s | %s |\n", is_first ? stage_name(pass->stage) : "", pass->name,
                conditions[pass->kind], pass->reason);
    }
}

int main(int argc, char **argv) {
    void (*write_page)(FILE *) = argc > 1 && same_text(argv[1], "passes") ? write_passes : write_operators;
    if (argc < 3) {
        write_page(stdout);
        return EXIT_SUCCESS;
    }
    char *fresh, *kept = NULL;
    size_t size;
    FILE *page = open_memstream(&fresh, &size), *file = fopen(argv[2], "r");
    write_page(page);
    fclose(page);
    bool is_current = file && getdelim(&kept, &size, '\0', file) > 0 && same_text(kept, fresh);
    if (!is_current)
        fprintf(stderr, "%s is stale: write it again with %s %s\n", argv[2], argv[0], argv[1]);
    if (file)
        fclose(file);
    free(fresh);
    free(kept);
    return is_current ? EXIT_SUCCESS : EXIT_FAILURE;
}
