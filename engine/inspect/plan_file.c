/* A plan that has not run, as a recording. */
#include "inspect/snapshot.h"
#include "runtime/request.h"

#include <time.h>
#include <weft/events.h>
#include <weft/file.h>

static void add_stage(Queue *queue, const WeftGraph *graph) {
    const Snapshot *stage = snapshot_of(graph);
    queue_add_packet(queue, &(Packet){PACKET_STAGE, .payload = stage->packed, .size = stage->size});
}

static WeftStatus save_stages(const char *model, const WeftGraph *imported, const WeftGraph *planned,
                              const char *path, WeftError *error) {
    Stream__Job job = STREAM__JOB__INIT;
    Stream__End end = STREAM__END__INIT;
    job.model = (char *)model, job.started = (uint64_t)time(NULL);
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    Queue queue = {0};
    queue_add_greeting(&queue);
    queue_add_packet(&queue, &(Packet){PACKET_JOB, .message = &job.base});
    add_stage(&queue, imported);
    add_stage(&queue, planned);
    queue_add_packet(&queue, &(Packet){PACKET_END, .message = &end.base});
    WeftStatus status = queue.has_failed ? error_no_memory(error, 0) : WEFT_OK;
    if (status == WEFT_OK)
        fwrite(queue_front(&queue), 1, queue_size(&queue), weft_file_stream(file));
    queue_free(&queue);
    return weft_file_close(file, status, error);
}

WeftStatus weft_request_save_plan(const WeftRequest *request, const char *path, WeftError *error) {
    const Plan *plan = request_first_plan(request);
    if (!plan)
        return error_set(error, WEFT_INVALID, "there is no plan to save yet");
    const WeftModel *model = plan->program->model;
    const WeftGraph *imported = NULL, *planned = NULL;
    WeftStatus status = weft_model_graph(model, &imported, error);
    if (status == WEFT_OK)
        status = snapshot_plan(plan, &planned, error);
    if (status == WEFT_OK)
        status = save_stages(weft_model_path(model), imported, planned, path, error);
    weft_graph_free(imported);
    weft_graph_free(planned);
    return status;
}
