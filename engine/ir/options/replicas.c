#include "ir/options/options.h"

#include "ir/variables/staging.h"

enum { MOST_REPLICAS = 1024, MOST_RANKS = 1 << 20 };

void weft_options_set_replicas(WeftOptions *options, unsigned count) {
    if (count < 1 || count > MOST_REPLICAS)
        options_fail(options, WEFT_INVALID, "a process takes 1 to %d replicas, not %u", MOST_REPLICAS, count);
    else
        options->replicas.count = count;
}

void weft_options_set_variable_settings(WeftOptions *options, const char *name,
                                        WeftVariableSettings settings) {
    const char *copy = options_text(options, name);
    if (copy)
        OPTIONS_PUSH(options, &options->replicas.variables, (NamedSettings){copy, settings});
}

void weft_options_set_sharding(WeftOptions *options, const WeftSharding *sharding) {
    options->replicas.sharding = *sharding;
}

void weft_options_set_transport(WeftOptions *options, WeftTransport *transport) {
    if (transport && (transport->rank >= transport->ranks || transport->ranks > MOST_RANKS))
        options_fail(options, WEFT_INVALID, "there is no rank %u in a job of %u", transport->rank,
                     transport->ranks);
    else
        options->replicas.transport = transport;
}

void weft_options_set_stages(WeftOptions *options, unsigned count) {
    if (count < 1 || count > MOST_STAGES)
        options_fail(options, WEFT_INVALID, "a pipeline takes 1 to %d stages, not %u", MOST_STAGES, count);
    else
        options->replicas.stages = count;
}
