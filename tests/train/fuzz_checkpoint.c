/* libFuzzer on the checkpoint reader; version1.checkpoint is a good seed. Each input is read as it is, and
 * again under a right checksum, which mutation alone would never find. */
#include "train/checkpoint_job.h"
#include "train/trainer.h"
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_bytes(WeftTrainer *trainer, void *bytes, size_t size) {
    FILE *stream = fmemopen(bytes, size, "rb");
    if (!stream)
        return;
    WeftError error;
    checkpoint_read(trainer, stream, KEPT_JOB, &error);
    fclose(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static WeftTrainer *trainer;
    char *copy = malloc(size + 1);
    if (!copy || (!trainer && !(trainer = kept_job_trainer())))
        abort();
    copy_bytes(copy, data, size);
    read_bytes(trainer, copy, size);
    if (size > sizeof(Hash)) {
        Hash checksum = hash_bytes((Hash){0}, copy, size - sizeof checksum);
        memcpy(copy + size - sizeof checksum, &checksum, sizeof checksum);
        read_bytes(trainer, copy, size);
    }
    free(copy);
    return 0;
}
