/* What the steps of the analysis share. The first failure sticks, and the steps after it are left out. */
#pragma once

#include "compile/parameters/parameters.h"
#include "ir/op.h"
#include "onnx/adapters.h"
#include "onnx/pytorch.h"

typedef struct StoredTensor StoredTensor;
typedef struct Parameter Parameter;

/* An input of a node that takes a stored tensor. */
typedef struct {
    StoredTensor *tensor;
    const Node *node;
    int index;
    Onnx__Node *proto;      /* NULL in a local function, which cannot be changed */
    size_t graph, position; /* of `proto`, as list_graphs() counts */
    const Use *use;         /* where it is computed with, behind nodes that only move it; may be NULL */
    const char *module;     /* "encoder.layer.0"; "" for the outermost, and NULL if unknown */
    bool is_reached;        /* by the gradient */
    bool weighs_loss;       /* it scales the terms of the model's own loss */

    /* What the exporter's record says that it is. With no `reason`, it says nothing. */
    struct Claim {
        WeftWeightRole role;
        const char *reason;
        Names targets; /* the module's parameters or buffers that it stands for */
    } claim;
} Read;

typedef ARRAY(Read *) Reads;

typedef enum {
    HELD_AS_INITIALIZER,
    HELD_IN_CONSTANT,
    HELD_AS_TWIN, /* an Identity, which is what some exporters leave of a tensor that equals another */
    HELD_NOWHERE, /* the exporter dropped it, or stored only what it computed from it */
} Holder;

typedef enum {
    PATTERN_UNIFORM,  /* one number throughout, as fresh biases and scales are */
    PATTERN_REGULAR,  /* few different numbers, or round ones */
    PATTERN_IRREGULAR /* as random and trained tensors are, which are never equal by chance */
} Pattern;

struct StoredTensor {
    const char *name;
    const Stored *stored;
    Holder holder;
    StoredTensor *original; /* of a twin */
    size_t graph;
    bool is_in_function;
    bool is_input;  /* of its graph too */
    bool is_pinned; /* its name must stay: it is an output, or a node asks for its shape */
    Pattern pattern;
    Reads reads;
    ARRAY(Parameter *) parameters; /* among which the reads are shared out */
};

/* An operator that an exporter may have folded into a parameter, and that can be undone. */
typedef struct {
    const char *stem; /* of the name that PyTorch gives its result */
    const char *type;
    double (*apply)(double), (*undo)(double);
} Function;

/* How a tensor follows from another: by a function, or repeated to its own shape, or transposed, or as a
 * copy. */
typedef struct {
    const Function *functions[2]; /* in order; NULL if there are fewer */
    bool is_repeated, is_transposed;
} View;

/* One thing that a stored tensor stands for: a parameter, or else a statistic or a constant. */
struct Parameter {
    WeftWeight about;
    StoredTensor *tensor;
    Reads reads;
    Names targets;             /* from the exporter's record */
    const char *module;        /* of its first read */
    bool is_recorded;          /* its role is the record's */
    bool is_untied, is_chosen; /* by the user */
    bool has_user_tie;         /* which holds even if it does not train */
    bool is_stand_in;          /* it trains in place of the parameters that the exporter computed it from */
    bool is_reached;
    Parameter *leader; /* that it is tied to */
    View view;         /* of the leader */
};

typedef enum {
    WRITTEN_BY_ANY,
    WRITTEN_BY_PYTORCH, /* which calls parameters and buffers as their modules do */
    WRITTEN_BY_BUILDER, /* which merges, copies and folds nothing */
} Writer;

/* A node of any of the model's graphs. */
typedef struct {
    const Node *node;
    const Onnx__Node *proto; /* may be NULL */
    const char *module;
    Reads reads;
} Site;

struct Analysis {
    Arena *arena;
    WeftError failure;
    const WeftModel *model;
    const TrainOptions *options;
    Objective objective;
    Writer writer;
    ExportRecord record;
    Map definitions; /* by name: how often the file's graphs define it, or the analysis has taken it */
    Map tensor_by_value;
    ARRAY(StoredTensor *) tensors;
    ARRAY(Site) sites;
    ARRAY(Parameter *) parameters;
    ARRAY(const char *) notes;
};

/* ---- The steps, in order ---- */

void survey_tensors(Analysis *a);
void find_modules(Analysis *a);
void claim_by_record(Analysis *a);
void share_out_reads(Analysis *a);
void judge_by_use(Analysis *a);
void tie_copies(Analysis *a);
void undo_folds(Analysis *a);
void apply_choices(Analysis *a);
void note_losses(Analysis *a);

/* ---- analysis.c. On failure these give NULL, or "" for a text. ---- */

static inline bool has_failed(const Analysis *a) {
    return a->failure.status != WEFT_OK;
}

/* The first four steps, which say what each read is of, and give that its label. */
void find_parameters(Analysis *a);

/* Records that memory ran out, unless `allocated`. Returns that. */
bool has_room(Analysis *a, bool allocated);

#define KEEP(a, array, ...) has_room(a, ARRAY_PUSH((a)->arena, array, __VA_ARGS__))

void *analysis_copy(Analysis *a, const void *data, size_t bytes);
const char *analysis_text(Analysis *a, const char *format, ...) PRINTF_LIKE(2, 3);

/* `wanted`, or else it with a number, which no other tensor has. */
const char *unused_name(Analysis *a, const char *wanted);

/* Adds a tensor that the file does not hold. */
StoredTensor *restore_tensor(Analysis *a, const char *label, Stored stored);

/* Adds a parameter without reads, under the tensor's name. */
Parameter *add_parameter(Analysis *a, StoredTensor *tensor);

static inline Parameter *root_of(Parameter *parameter) {
    while (parameter->leader)
        parameter = parameter->leader;
    return parameter;
}

static inline void give_role(Parameter *parameter, WeftWeightRole role, const char *reason) {
    parameter->about.role = role;
    parameter->about.reason = reason;
    parameter->about.is_guess = false;
}

static inline void guess_role(Parameter *parameter, WeftWeightRole role, const char *reason) {
    give_role(parameter, role, reason);
    parameter->about.is_guess = true;
}

static inline bool is_constant_role(WeftWeightRole role) {
    return role == WEFT_WEIGHT_CONSTANT || role == WEFT_WEIGHT_NORMALISER || role == WEFT_WEIGHT_MASK ||
           role == WEFT_WEIGHT_POSITION_TABLE;
}

/* ---- survey.c ---- */

OperandRole operand_at(const Node *node, int index);

static inline OperandRole operand_of(const Read *read) {
    return read->use ? operand_at(read->use->node, read->use->index) : OPERAND_ANY;
}

static inline bool is_layer_read(const Read *read) {
    return operand_of(read) == OPERAND_WEIGHT || operand_of(read) == OPERAND_BIAS;
}

/* Whether it only passes on the elements of its first input, perhaps in another type. */
bool passes_on(const Node *node);
bool is_arithmetic(const Node *node);

/* ---- names.c ---- */

/* Whether it is `stem`, or that with a number, as "exp_2" is. */
bool has_stem(const char *name, const char *stem);

/* Whether an exporter made the name up, as "onnx::MatMul_41" or "val_7". */
bool is_generated(const char *name);

/* Whether it is the name that a module gave: any that PyTorch did not make up, or else one with a dot. */
bool is_module_name(const Analysis *a, const char *name);

/* The "weight" and the "layer.0" of "layer.0.weight". */
const char *leaf_of(const char *name);
const char *module_of(Analysis *a, const char *name);

/* Whether a module, or a parameter's name, is `module` or lies within it. */
bool lies_in(const char *name, const char *module);

/* ---- recorded.c ---- */

Names folded_from(Analysis *a, const StoredTensor *tensor);
TorchCall call_of(Analysis *a, const Site *site);

/* Whether the node is a layer into which the exporter folded the BatchNorm behind it. */
bool is_folded_normalization(const TorchCall *call, const Node *node);

/* ---- numbers.c ---- */

Pattern pattern_of(Analysis *a, const Stored *stored);

/* Whether `shape` is `of`, or its transpose. */
bool fits_view(const Shape *shape, const Shape *of, bool is_transposed);

/* Whether `copy` holds the numbers of `stored`, or of its transpose. */
bool is_copy(Analysis *a, const Stored *copy, const Stored *stored, bool is_transposed);

/* What a tensor shares with its copies, transposed or not. */
Hash likeness_of(Analysis *a, const Stored *stored);

/* `count` numbers, at most NUMBERS_AT_ONCE, or zeros on failure. */
enum { NUMBERS_AT_ONCE = 512 };
void read_numbers(Analysis *a, const Stored *stored, size_t first, size_t count, double *to);

/* Whether many of its numbers occur more than once. */
bool has_repeats(Analysis *a, const Stored *stored);

/* The contents of a tensor of `shape` that is that view of `from`. */
WeftStatus apply_view(Arena *arena, View view, const Stored *from, Shape shape, Stored *out,
                      WeftError *error);

/* ---- roles.c ---- */

/* Whether it is the factor or the offset of `x * weight + bias` in a module, as normalizations end. */
bool is_affine_part(const Analysis *a, const Read *read);

/* ---- ties.c ---- */

/* `reason` goes on with the leader's label. */
void tie(Analysis *a, Parameter *follower, Parameter *leader, View view, const char *reason);

/* ---- folds.c ---- */

/* Whether a tensor that no record speaks of may be something learned, repeated for each sample of a fixed
 * batch. */
bool may_span_batch(Analysis *a, const Parameter *parameter);

/* ---- tables.c ---- */

/* Gives the role if its numbers and its place show a mask, a position table or a normaliser. */
bool recognise_table(Analysis *a, Parameter *parameter);

/* ---- choices.c ---- */

/* "/net/layer1/conv/Conv" is matched by itself and by its scopes, such as "net/layer1" or "net.layer1". */
bool name_matches(const char *glob, const char *name);

bool user_unties(Analysis *a, const Read *read, const char *label);
void tie_as_told(Analysis *a);
