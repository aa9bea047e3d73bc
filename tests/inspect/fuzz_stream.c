/* Any bytes as a recording: they are read to the end, and every graph in them is drawn. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <weft/dot.h>
#include <weft/events.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void draw(const WeftEvent *event, const WeftGraph *before) {
    WeftView *view;
    WeftPicture *picture;
    bool has_spans = event->kind == WEFT_EVENT_SPANS;
    if (weft_view_new(event->graph, &(WeftViewOptions){before}, &view, NULL) != WEFT_OK ||
        (has_spans &&
         weft_view_add_spans(view, event->graph, event->spans, event->n_spans, 1, NULL) != WEFT_OK) ||
        weft_picture_new(view, &(WeftPictureStyle){has_spans ? WEFT_COLOUR_BY_TIME : WEFT_COLOUR_BY_ROLE},
                         &picture, NULL) != WEFT_OK)
        abort();
    weft_picture_free(picture);
    weft_view_free(view);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int file = memfd_create("recording", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    WeftReader *reader;
    if (write(file, data, size) != (ssize_t)size || weft_reader_open(path, &reader, NULL) != WEFT_OK)
        abort();
    const WeftEvent *event;
    const WeftGraph *before = NULL;
    while (weft_reader_next(reader, -1, &event, NULL) == WEFT_OK && event->kind != WEFT_EVENT_END)
        if (event->kind == WEFT_EVENT_GRAPH || event->kind == WEFT_EVENT_SPANS) {
            draw(event, before);
            weft_graph_free(before);
            before = weft_graph_retain(event->graph);
        }
    weft_graph_free(before);
    weft_reader_free(reader);
    close(file);
    return 0;
}
