/* A checkpoint is a header, a manifest, the tensors that the manifest lists, and a checksum of all that.
 * The manifest is text, and a job resumes only if it would write the same. Numbers are little-endian. */
#include "compile/parameters/parameters.h"
#include "ir/variables/storage.h"
#include "train/fingerprint.h"
#include "train/trainer.h"
#include <inttypes.h>
#include <weft/file.h>

enum {
    FORMAT_VERSION =
        2, /* 1 differs in what its manifest says of the model and the loss, and in type_in_file() */
    CHUNK = 1 << 16, /* the checksum chains the hashes of pieces of this size */
};

static const char magic[8] = {'W', 'E', 'F', 'T', 'C', 'K', 'P', 'T'};

/* In the manifest of a job that began in format 1, and keeps the parameters that it had there. */
#define LISTED_LINE "parameters as listed"

typedef struct {
    char magic[8];
    uint64_t version, steps, manifest_bytes;
} Header;

typedef struct {
    uint64_t version;
    ARRAY(Variable *) tensors;
    ARRAY(char) text;
    char *chunk; /* room for CHUNK bytes */
} Manifest;

/* ---- The manifest ---- */

static bool add_line(Arena *arena, Manifest *manifest, const char *line) {
    for (const char *c = line; c && *c; c++)
        if (!ARRAY_PUSH(arena, &manifest->text, *c))
            return false;
    return line && ARRAY_PUSH(arena, &manifest->text, '\n');
}

/* Version 1 had no master copies. */
static WeftType type_in_file(const Manifest *manifest, const Variable *variable) {
    return manifest->version == 1 ? variable_model_type(variable) : variable->type;
}

static bool add_tensor(Arena *arena, Manifest *manifest, Variable *variable) {
    Shape shape = variable_whole_shape(variable);
    return ARRAY_PUSH(arena, &manifest->tensors, variable) &&
           add_line(arena, manifest,
                    arena_printf(arena, "tensor %s%s %s", weft_type_name(type_in_file(manifest, variable)),
                                 shape_text(&shape).text, variable->name));
}

static WeftStatus add_model(WeftTrainer *trainer, uint64_t version, Arena *arena, Manifest *manifest,
                            WeftError *error) {
    const WeftProgram *program = weft_trainer_program(trainer);
    const TrainState *train = program->train;
    Hash of_version_1 = {0}, *model = version == 1 ? &of_version_1 : &trainer->model_fingerprint;
    if (hash_equal(*model, (Hash){0}))
        TRY((version == 1 ? fingerprint_graph_1 : fingerprint_graph)(model_as_given(program->model)->graph,
                                                                     model, error));
    bool is_made = add_line(arena, manifest, arena_printf(arena, "model %016" PRIx64, model->low));
    if (version > 1 && program->options.train.listed.count)
        is_made &= add_line(arena, manifest, LISTED_LINE);
    if (version > 1 && (train->terms.items[0].def || train->terms.count > 1))
        is_made &= add_line(arena, manifest, describe_loss(program, arena));
    return is_made ? WEFT_OK : arena_error(arena, error);
}

static WeftStatus make_manifest(WeftTrainer *trainer, uint64_t version, const char *job, Arena *arena,
                                Manifest *manifest, WeftError *error) {
    static const char *const optimizers[] = {"none",
                                             "sgd",
                                             "adam",
                                             "adam without bias",
                                             "adamax",
                                             "lamb",
                                             "lamb without bias",
                                             "adagrad",
                                             "rmsprop",
                                             "centered rmsprop",
                                             "adadelta"};
    const WeftProgram *program = weft_trainer_program(trainer);
    if (!has_optimizer(&program->options))
        return error_set(error, WEFT_INVALID, "a checkpoint needs an optimizer");
    if (!(manifest->chunk = arena_alloc(arena, CHUNK, 1)))
        return arena_error(arena, error);
    manifest->version = version;
    TRY(add_model(trainer, version, arena, manifest, error));
    bool is_made =
        add_line(arena, manifest,
                 arena_printf(arena, "optimizer %s", optimizers[program->options.train.optimizer.kind])) &&
        add_line(arena, manifest, job ? job : "");
    EACH (weight, program->train->weights)
        if (is_trained(weight) || weight->about.role == WEFT_WEIGHT_STATISTIC)
            is_made &= add_tensor(arena, manifest, weight->variable);
    EACH (state, program->train->state)
        is_made &= add_tensor(arena, manifest, *state);
    return is_made ? WEFT_OK : arena_error(arena, error);
}

/* ---- Writing ---- */

typedef struct {
    FILE *stream; /* NULL on ranks above 0, which only hand over their shards */
    Hash checksum;
    char *pending;
    size_t n_pending;
} Writer;

static void flush_pending(Writer *writer) {
    writer->checksum = hash_bytes(writer->checksum, writer->pending, writer->n_pending);
    fwrite(writer->pending, 1, writer->n_pending, writer->stream);
    writer->n_pending = 0;
}

static void put(Writer *writer, const void *data, size_t bytes) {
    for (size_t done = 0, piece; done < bytes && writer->stream; done += piece) {
        if (writer->n_pending == CHUNK)
            flush_pending(writer);
        piece = MIN(bytes - done, CHUNK - writer->n_pending);
        memcpy(writer->pending + writer->n_pending, (const char *)data + done, piece);
        writer->n_pending += piece;
    }
}

static WeftStatus write_all(const WeftTrainer *trainer, const Manifest *manifest, Writer *writer,
                            WeftError *error) {
    Header header = {
        .version = FORMAT_VERSION, .steps = trainer->steps, .manifest_bytes = manifest->text.count};
    memcpy(header.magic, magic, sizeof magic);
    put(writer, &header, sizeof header);
    put(writer, manifest->text.items, manifest->text.count);
    EACH (tensor, manifest->tensors)
        for (size_t first = 0, total = variable_whole_bytes(*tensor); first < total; first += CHUNK) {
            TRY(variable_read(*tensor, first, MIN(total - first, CHUNK), manifest->chunk, error));
            put(writer, manifest->chunk, MIN(total - first, CHUNK));
        }
    if (!writer->stream)
        return WEFT_OK;
    flush_pending(writer);
    fwrite(&writer->checksum, sizeof writer->checksum, 1, writer->stream);
    return WEFT_OK;
}

WeftStatus weft_trainer_save_checkpoint(WeftTrainer *trainer, const char *path, const char *job,
                                        WeftError *error) {
    SCOPED_ARENA(scratch);
    Manifest manifest = {0};
    trainer_make_room(trainer, NULL);
    TRY(make_manifest(trainer, FORMAT_VERSION, job, &scratch, &manifest, error));
    EACH (tensor, manifest.tensors)
        TRY(variable_require_finite(
            *tensor, weight_label(weft_trainer_program(trainer)->train, (*tensor)->name), error));
    Writer writer = {.pending = arena_alloc(&scratch, CHUNK, 1)};
    if (!writer.pending)
        return arena_error(&scratch, error);
    Site site = job_site(&trainer->options);
    WeftError fault = {0};
    WeftFile *file = NULL;
    if (site.rank == 0)
        fault.status = weft_file_create(path, &file, &fault);
    TRY(ranks_share_failure(&site, &fault, error));
    if (!file)
        return write_all(trainer, &manifest, &writer, error);
    writer.stream = weft_file_stream(file);
    return weft_file_close(file, write_all(trainer, &manifest, &writer, error), error);
}

/* ---- Reading ---- */

static WeftStatus take(FILE *stream, void *to, size_t bytes, WeftError *error) {
    if (fread(to, 1, bytes, stream) == bytes)
        return WEFT_OK;
    return ferror(stream) ? error_errno(error, "cannot read it")
                          : error_set(error, WEFT_INVALID, "it is cut short");
}

static WeftStatus read_header(FILE *stream, Header *header, WeftError *error) {
    if (take(stream, header, sizeof *header, error) != WEFT_OK || memcmp(header->magic, magic, sizeof magic))
        return ferror(stream) ? WEFT_IO : error_set(error, WEFT_INVALID, "it is not a weft checkpoint");
    if (header->version < 1 || header->version > FORMAT_VERSION)
        return error_set(error, WEFT_UNSUPPORTED,
                         "it has format version %" PRIu64 ", and this weft reads up to %d", header->version,
                         FORMAT_VERSION);
    return WEFT_OK;
}

/* `*size` gets the bytes between the header and the checksum. The stream is left where they begin. */
static WeftStatus verify_checksum(FILE *stream, char *chunk, uint64_t *size, WeftError *error) {
    off_t end = fseeko(stream, 0, SEEK_END) ? -1 : ftello(stream);
    if (end < 0 || fseeko(stream, 0, SEEK_SET))
        return error_errno(error, "cannot read it");
    Hash checksum = {0}, stored;
    size_t covered = MAX((size_t)end, sizeof(Header) + sizeof stored) - sizeof stored;
    for (size_t first = 0; first < covered; first += CHUNK) {
        TRY(take(stream, chunk, MIN(covered - first, CHUNK), error));
        checksum = hash_bytes(checksum, chunk, MIN(covered - first, CHUNK));
    }
    TRY(take(stream, &stored, sizeof stored, error));
    if (!hash_equal(checksum, stored))
        return error_set(error, WEFT_INVALID, "it is damaged or cut short: its checksum does not match");
    *size = covered - sizeof(Header);
    return fseeko(stream, sizeof(Header), SEEK_SET) ? error_errno(error, "cannot read it") : WEFT_OK;
}

static int line_length(const char *line, const char *end) {
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return (int)MIN((newline ? newline : end) - line, 300);
}

/* The message starts with `lead`, and goes on with "model" or "job". */
static WeftStatus compare_manifests(const char *theirs, size_t their_bytes, const Manifest *manifest,
                                    const char *lead, WeftError *error) {
    const char *ours = manifest->text.items;
    size_t our_bytes = manifest->text.count, same = 0, line = 0;
    for (; same < MIN(their_bytes, our_bytes) && theirs[same] == ours[same]; same++)
        line = ours[same] == '\n' ? same + 1 : line;
    if (same == their_bytes && same == our_bytes)
        return WEFT_OK;
    if (!line) /* that one is only a hash */
        return error_set(error, WEFT_INVALID,
                         "%s model: a node or a starting weight differs, or an adapter's rank, alpha or seed",
                         lead);
    return error_set(error, WEFT_INVALID, "%s job: it has \"%.*s\" where this one has \"%.*s\"", lead,
                     line_length(theirs + line, theirs + their_bytes), theirs + line,
                     line_length(ours + line, ours + our_bytes), ours + line);
}

static WeftStatus check_manifest(FILE *stream, const Header *header, uint64_t size, const Manifest *manifest,
                                 Arena *scratch, WeftError *error) {
    /* A longer one differs within this much. */
    size_t bytes = MIN(header->manifest_bytes, manifest->text.count + 300);
    char *text = arena_alloc(scratch, bytes, 1);
    if (!text)
        return arena_error(scratch, error);
    TRY(take(stream, text, bytes, error));
    TRY(compare_manifests(text, bytes, manifest, "it is of another", error));
    EACH (tensor, manifest->tensors)
        bytes += variable_whole_elements(*tensor) * weft_type_size(type_in_file(manifest, *tensor));
    return bytes == size ? WEFT_OK : error_set(error, WEFT_INVALID, "its size is not that of its tensors");
}

static WeftStatus check_file(FILE *stream, const Manifest *manifest, const Header *header, Arena *scratch,
                             WeftError *error) {
    uint64_t size = 0;
    TRY(verify_checksum(stream, manifest->chunk, &size, error));
    return check_manifest(stream, header, size, manifest, scratch, error);
}

/* Rank 0 has the stream, and hands out what it reads. */
static WeftStatus read_tensor(const Site *site, FILE *stream, const Manifest *manifest, Variable *tensor,
                              WeftError *error) {
    WeftType type = type_in_file(manifest, tensor);
    size_t size = weft_type_size(type), total = variable_whole_elements(tensor) * size;
    for (size_t first = 0; first < total; first += CHUNK) {
        size_t bytes = MIN(total - first, CHUNK);
        if (stream)
            TRY(take(stream, manifest->chunk, bytes, error));
        TRY(ranks_broadcast(site, 0, manifest->chunk, bytes, error));
        TRY(type == tensor->type
                ? variable_write(tensor, first, bytes, manifest->chunk, error)
                : variable_write_narrow(tensor, first / size, bytes / size, manifest->chunk, error));
    }
    return WEFT_OK;
}

WeftStatus checkpoint_read(WeftTrainer *trainer, FILE *stream, const char *job, WeftError *error) {
    SCOPED_ARENA(scratch);
    Site site = job_site(&trainer->options);
    Manifest manifest = {0};
    Header header = {0};
    WeftError fault = {0};
    if (stream)
        fault.status = read_header(stream, &header, &fault);
    TRY(ranks_share_failure(&site, &fault, error));
    TRY(ranks_broadcast(&site, 0, &header, sizeof header, error));
    TRY(make_manifest(trainer, header.version, job, &scratch, &manifest, error));
    if (stream)
        fault.status = check_file(stream, &manifest, &header, &scratch, &fault);
    TRY(ranks_share_failure(&site, &fault, error));
    EACH (tensor, manifest.tensors)
        TRY(read_tensor(&site, stream, &manifest, *tensor, error));
    trainer->steps = header.steps;
    trainer->is_torn = false;
    return WEFT_OK;
}

/* The manifest, if the file's own list says what the job's parameters are; else it is left empty. */
static WeftStatus read_binding_manifest(FILE *stream, const Site *site, Arena *arena, char **text,
                                        WeftError *error) {
    enum { LONGEST = 1 << 26 };
    Header header = {0};
    if (stream && (fseeko(stream, 0, SEEK_SET) || read_header(stream, &header, NULL) != WEFT_OK))
        header = (Header){0};
    TRY(ranks_broadcast(site, 0, &header, sizeof header, error));
    size_t bytes = header.manifest_bytes < LONGEST ? header.manifest_bytes : 0;
    if (!(*text = arena_alloc(arena, bytes + 1, 1)))
        return arena_error(arena, error);
    if (stream && (take(stream, *text, bytes, NULL) != WEFT_OK || fseeko(stream, 0, SEEK_SET) ||
                   (header.version > 1 && !strstr(*text, "\n" LISTED_LINE "\n"))))
        **text = 0;
    return ranks_broadcast(site, 0, *text, bytes, error);
}

/* The release that wrote format 1 chose parameters by other rules. Its jobs go on with theirs, which the
 * manifest lists, since no other choice would continue from the same numbers. */
static WeftStatus read_as_listed(WeftTrainer *trainer, FILE *stream, const char *job, WeftError *error) {
    SCOPED_ARENA(scratch);
    Site site = job_site(&trainer->options);
    ARRAY(const char *) names = {0};
    char *text, *rest;
    TRY(read_binding_manifest(stream, &site, &scratch, &text, error));
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (starts_with(line, "tensor ") && strstr(line, "] ") &&
            !ARRAY_PUSH(&scratch, &names, strstr(line, "] ") + 2))
            return arena_error(&scratch, error);
    WeftTrainer *heir = NULL;
    if (!names.count || trainer_with_weights(trainer, names.items, names.count, &heir, NULL) != WEFT_OK)
        return WEFT_INVALID; /* as `error` says already */
    WeftStatus status = checkpoint_read(heir, stream, job, error);
    if (status != WEFT_OK) {
        weft_trainer_free(heir);
        return status;
    }
    SWAP(*trainer, *heir);
    trainer->forerunner = heir;
    return WEFT_OK;
}

WeftStatus weft_trainer_load_checkpoint(WeftTrainer *trainer, const char *path, const char *job,
                                        WeftError *error) {
    Site site = job_site(&trainer->options);
    WeftError fault = {0};
    FILE *stream = site.rank == 0 ? fopen(path, "rbe") : NULL;
    if (site.rank == 0 && !stream)
        error_errno(&fault, "cannot open the checkpoint %s", path);
    TRY(ranks_share_failure(&site, &fault, error));
    WeftStatus status = checkpoint_read(trainer, stream, job, error);
    if (status == WEFT_INVALID)
        status = read_as_listed(trainer, stream, job, error);
    if (stream)
        fclose(stream);
    return error_context(error, status, "cannot resume from %s", path);
}

WeftStatus weft_checkpoint_summarize(const char *path, WeftCheckpointSummary *out, WeftError *error) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return error_errno(error, "cannot open the checkpoint %s", path);
    Header header = {0};
    *out = (WeftCheckpointSummary){0};
    WeftStatus status = read_header(stream, &header, error);
    if (status == WEFT_OK)
        status = take(stream, out->text, MIN(header.manifest_bytes, sizeof out->text - 1), error);
    fclose(stream);
    out->version = header.version;
    out->steps = header.steps;
    return error_context(error, status, "%s", path);
}

/* ---- Ranks train together only if they would write the same manifest ---- */

/* What a checkpoint leaves open, but ranks must agree on too. */
static WeftStatus add_rank_lines(WeftTrainer *trainer, Arena *arena, Manifest *manifest, WeftError *error) {
    const WeftProgram *program = weft_trainer_program(trainer);
    const WeftSharding *sharding = &program->options.replicas.sharding;
    const char *lines =
        arena_printf(arena, "%u stages\n%d replicas\n%u micro batches\nsharding %d %d %zu %d %u",
                     MAX(program->options.replicas.stages, 1), program->replicas,
                     weft_trainer_micro_batches(trainer), sharding->weights, sharding->state,
                     sharding->least_elements, (int)sharding->domain.type, sharding->domain.size);
    return add_line(arena, manifest, lines) ? WEFT_OK : arena_error(arena, error);
}

WeftStatus weft_trainer_check_ranks(WeftTrainer *trainer, const char *job, WeftError *error) {
    SCOPED_ARENA(scratch);
    Site site = job_site(&trainer->options);
    Manifest manifest = {0};
    TRY(make_manifest(trainer, FORMAT_VERSION, job, &scratch, &manifest, error));
    TRY(add_rank_lines(trainer, &scratch, &manifest, error));
    uint64_t bytes = manifest.text.count;
    TRY(ranks_broadcast(&site, 0, &bytes, sizeof bytes, error));
    char *first = site.rank == 0 ? manifest.text.items : arena_alloc(&scratch, bytes, 1);
    if (!first)
        return arena_error(&scratch, error);
    TRY(ranks_broadcast(&site, 0, first, bytes, error));
    WeftError fault = {0};
    error_context(&fault, compare_manifests(first, bytes, &manifest, "rank 0 has another", &fault),
                  "rank %u cannot join", site.rank);
    return ranks_share_failure(&site, &fault, error);
}
