/* What the exporter has left out, so that the file cannot train as the module would. */
#include "compile/parameters/analysis.h"
#include <ctype.h>

/* "'a', 'b', 'c' and 5 more" */
static const char *list_text(Analysis *a, Names names) {
    enum { MOST_NAMED = 3 };
    const char *text = "";
    for (size_t i = 0; i < MIN(names.count, MOST_NAMED); i++)
        text = analysis_text(a, "%s%s'%s'", text,
                             i == 0                 ? ""
                             : i + 1 == names.count ? " and "
                                                    : ", ",
                             names.items[i]);
    return names.count > MOST_NAMED ? analysis_text(a, "%s and %zu more", text, names.count - MOST_NAMED)
                                    : text;
}

static void add_once(Analysis *a, Names *names, const char *name) {
    EACH (earlier, *names)
        if (same_text(*earlier, name))
            return;
    KEEP(a, names, name);
}

static void note(Analysis *a, const char *loss) {
    const char *call = a->record.members.count
                           ? "module.train(), ..., optimize=False"
                           : "module, ..., dynamo=False, training=torch.onnx.TrainingMode.TRAINING, "
                             "do_constant_folding=False";
    KEEP(a, &a->notes, analysis_text(a, "%s; torch.onnx.export(%s) keeps that", loss, call));
}

static bool trains(Parameter *parameter) {
    return root_of(parameter)->about.role == WEFT_WEIGHT_TRAINED;
}

/* ---- BatchNorm ---- */

/* TorchScript's exporter gives a convolution a new filter and a new bias for no other reason. */
static bool has_folded_filter(const Site *site) {
    size_t folded = 0;
    EACH (read, site->reads)
        folded += starts_with((*read)->tensor->name, "onnx::Conv_");
    return folded == 2;
}

/* Also adds the parameters that went into the folds to `explained`. */
static void note_normalizations(Analysis *a, Map *explained) {
    Names modules = {0};
    EACH (site, a->sites) {
        TorchCall call = site->reads.count ? call_of(a, site) : (TorchCall){0};
        if (!is_folded_normalization(&call, site->node) && !has_folded_filter(site))
            continue;
        add_once(a, &modules, site->module && *site->module ? site->module : node_label(site->node));
        EACH (argument, call.arguments)
            has_room(a, map_put(a->arena, explained, *argument, *argument));
    }
    if (modules.count)
        note(a, analysis_text(
                    a,
                    "the exporter folded BatchNorm into the layer before it, at %s, so training does not "
                    "normalize there",
                    list_text(a, modules)));
}

/* ---- Dropout ---- */

/* The default exporter writes it as `clone` in evaluation mode, and then leaves that out. */
static bool shows_dropped_dropout(Analysis *a, const Site *site) {
    TorchCall call = call_of(a, site);
    EACH (argument, call.arguments)
        if (has_stem(*argument, "clone") && !graph_find(site->node->graph, *argument))
            return true;
    return site->proto && is_from_class(site->proto, ".Dropout");
}

static void note_dropout(Analysis *a) {
    bool may_lack = !a->record.members.count; /* TorchScript's leaves no trace */
    EACH (site, a->sites) {
        if (node_is(site->node, "Dropout") || attr_int(site->node, "training_mode", 0))
            return;
        may_lack = may_lack || shows_dropped_dropout(a, site);
    }
    if (may_lack)
        note(a, "if the module has Dropout, the exporter dropped it, and training goes without");
}

/* ---- Parameters ---- */

static void note_stand_ins(Analysis *a) {
    Names sources = {0};
    EACH (parameter, a->parameters)
        EACH (target, (*parameter)->targets)
            if ((*parameter)->is_stand_in && trains(*parameter))
                add_once(a, &sources, *target);
    if (sources.count)
        note(a,
             analysis_text(a,
                           "the exporter stored only what it computed from %s, which trains in place of the "
                           "parameter itself",
                           list_text(a, sources)));
}

/* Those of modules that do not run, or that were cut off, are no loss. */
static void note_missing(Analysis *a, Map *explained) {
    Map modules = {0};
    Names missing = {0};
    EACH (site, a->sites) {
        if (site->module)
            has_room(a, map_put(a->arena, &modules, site->module, site));
        EACH (read, site->reads) /* a module that shares another's parameter lists it under a second name */
            EACH (target, (*read)->claim.targets) {
                const char *own = analysis_text(a, "%s.%s", site->module, leaf_of(*target));
                has_room(a, map_put(a->arena, explained, own, own));
            }
    }
    EACH (parameter, a->parameters)
        EACH (target, (*parameter)->targets)
            has_room(a, map_put(a->arena, explained, *target, *target));
    EACH (member, a->record.members) {
        const char *module = module_of(a, member->target);
        if (member->is_parameter && !map_get(explained, member->target) &&
            !map_get(explained, member->argument) && (!*module || map_get(&modules, module)))
            KEEP(a, &missing, member->target);
    }
    if (missing.count)
        note(a, analysis_text(
                    a,
                    "the exporter left out %s, as it does any parameter that changes nothing yet, such as "
                    "a bias of 0 or a factor of 1",
                    list_text(a, missing)));
}

/* The call is "embedding(%table, %indices, 0)". No ONNX operator keeps the gradient from one row. */
static void note_padding(Analysis *a) {
    Names tables = {0};
    EACH (parameter, a->parameters)
        EACH (read, (*parameter)->reads) {
            TorchCall call = call_of(a, &(Site){.proto = (*read)->proto});
            const char *last =
                call.text && strstr(call.function, "aten.embedding.") ? strrchr(call.text, '%') : NULL;
            const char *rest = last ? last + strcspn(last, ",)") : "";
            if (starts_with(rest, ", ") && isdigit((unsigned char)rest[2]) && trains(*parameter))
                add_once(a, &tables, (*parameter)->about.label);
        }
    if (tables.count)
        KEEP(a, &a->notes,
             analysis_text(a, "ONNX has no padding_idx, so the padding row of %s trains like any other",
                           list_text(a, tables)));
}

static void note_quantized(Analysis *a) {
    Names names = {0};
    EACH (parameter, a->parameters)
        if ((*parameter)->about.role == WEFT_WEIGHT_QUANTIZED)
            KEEP(a, &names, (*parameter)->about.label);
    if (names.count)
        KEEP(
            a, &a->notes,
            analysis_text(
                a,
                "quantized weights stay as they are: %s; train adapters beside them, or the model before it is quantized",
                list_text(a, names)));
}

void note_losses(Analysis *a) {
    Map explained = {0};
    if (adaptation_of(a->model->document)) /* what was lost of the other weights does not matter */
        return;
    note_quantized(a);
    if (a->writer != WRITTEN_BY_PYTORCH || a->options->listed.count)
        return;
    note_normalizations(a, &explained);
    note_stand_ins(a);
    note_missing(a, &explained);
    note_padding(a);
    note_dropout(a);
}
