/* libFuzzer's entry for task graphs. Whatever is read must then be scheduled or refused. */
#include "plan/graph_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const WeftScheduleOptions efforts[] = {{WEFT_EFFORT_QUICK}, {WEFT_EFFORT_EXACT, 20000}};
    WeftError error;
    JsonGraph input;
    if (json_graph_read(bytes, size, &input, &error) != WEFT_OK)
        return 0;
    for (size_t i = 0; i < sizeof efforts / sizeof *efforts; i++) {
        WeftSchedule *schedule;
        double speedup;
        if (weft_schedule_new(input.graph, &efforts[i], &schedule, &error) == WEFT_OK &&
            weft_schedule_predict_speedup(schedule, 4, &speedup, &error) != WEFT_OK)
            __builtin_trap();
        weft_schedule_free(schedule);
    }
    json_graph_free(&input);
    return 0;
}
