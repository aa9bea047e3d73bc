#include "picture.h"

typedef struct {
    char version[16];
    uint32_t sizes[4];
} Stamp;

static const Stamp stamp = {WEFT_VERSION,
                            {sizeof(WeftPicture), sizeof(WeftBox), sizeof(WeftCluster), sizeof(WeftEdge)}};

static bool write_items(const void *items, size_t size, int count, FILE *stream) {
    return !count || fwrite(items, size, (size_t)count, stream) == (size_t)count;
}

bool picture_write(const WeftPicture *p, FILE *stream) {
    return write_items(&stamp, sizeof stamp, 1, stream) && write_items(p, sizeof *p, 1, stream) &&
           write_items(p->boxes, sizeof *p->boxes, p->n_boxes, stream) &&
           write_items(p->clusters, sizeof *p->clusters, p->n_clusters, stream) &&
           write_items(p->edges, sizeof *p->edges, p->n_edges, stream) &&
           write_items(p->points, sizeof *p->points, p->n_points, stream) && fflush(stream) == 0;
}

static void *read_items(Arena *arena, size_t size, int count, FILE *stream) {
    void *items = arena_alloc(arena, (size_t)count, size);
    return items && fread(items, size, (size_t)count, stream) == (size_t)count ? items : NULL;
}

bool picture_read(WeftPicture *p, Arena *arena, FILE *stream) {
    Stamp theirs;
    return fread(&theirs, sizeof theirs, 1, stream) == 1 && memcmp(&theirs, &stamp, sizeof stamp) == 0 &&
           fread(p, sizeof *p, 1, stream) == 1 &&
           (p->boxes = read_items(arena, sizeof *p->boxes, p->n_boxes, stream)) &&
           (p->clusters = read_items(arena, sizeof *p->clusters, p->n_clusters, stream)) &&
           (p->edges = read_items(arena, sizeof *p->edges, p->n_edges, stream)) &&
           (p->points = read_items(arena, sizeof *p->points, p->n_points, stream));
}
