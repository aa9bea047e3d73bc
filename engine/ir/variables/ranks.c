/* Messages travel along a binomial tree, so that each of these takes log2(ranks) hops. */
#include "ir/variables/ranks.h"

#include "ir/variables/staging.h"

static Site site_on(WeftTransport *transport, unsigned local) {
    if (!transport)
        return (Site){.local = local, .all = local};
    return (Site){transport, transport->rank, local, transport->rank * local, transport->ranks * local};
}

Site site_of(const WeftOptions *options) {
    Staging *staging = options->replicas.staging;
    return site_on(staging ? &staging->peers : options->replicas.transport, MAX(options->replicas.count, 1));
}

Site job_site(const WeftOptions *options) {
    return site_on(options->replicas.transport, 1);
}

static WeftStatus pass(WeftTransport *transport, WeftMessage message, WeftError *error) {
    message.is_urgent = true;
    return transport->exchange(transport, &message, 1, NULL, error);
}

static WeftStatus broadcast(WeftTransport *transport, unsigned root, void *data, size_t bytes,
                            WeftError *error) {
    unsigned ranks = transport->ranks, place = (transport->rank + ranks - root) % ranks;
    for (unsigned reach = 1; reach < ranks && bytes; reach *= 2) {
        if (place < reach && place + reach < ranks)
            TRY(pass(transport, (WeftMessage){(root + place + reach) % ranks, true, data, bytes}, error));
        else if (place >= reach && place < 2 * reach)
            TRY(pass(transport, (WeftMessage){(root + place - reach) % ranks, false, data, bytes}, error));
    }
    return WEFT_OK;
}

WeftStatus ranks_broadcast(const Site *site, unsigned root, void *data, size_t bytes, WeftError *error) {
    return site->transport ? broadcast(site->transport, root, data, bytes, error) : WEFT_OK;
}

enum { SUMMED_AT_ONCE = 256 };

static WeftStatus sum_on_first_rank(WeftTransport *transport, double *numbers, size_t count,
                                    WeftError *error) {
    double theirs[SUMMED_AT_ONCE];
    size_t bytes = count * sizeof *numbers;
    for (unsigned reach = 1, rank = transport->rank; reach < transport->ranks; reach *= 2) {
        if (rank & reach)
            return pass(transport, (WeftMessage){rank - reach, true, numbers, bytes}, error);
        if (rank + reach >= transport->ranks)
            continue;
        TRY(pass(transport, (WeftMessage){rank + reach, false, theirs, bytes}, error));
        for (size_t i = 0; i < count; i++)
            numbers[i] += theirs[i];
    }
    return WEFT_OK;
}

WeftStatus weft_transport_sum(WeftTransport *transport, double *numbers, size_t count, WeftError *error) {
    if (!transport)
        return WEFT_OK;
    for (size_t first = 0; first < count; first += SUMMED_AT_ONCE)
        TRY(sum_on_first_rank(transport, numbers + first, MIN(count - first, SUMMED_AT_ONCE), error));
    return broadcast(transport, 0, numbers, count * sizeof *numbers, error);
}

WeftStatus ranks_share_failure(const Site *site, const WeftError *own, WeftError *error) {
    WeftError shared = *own;
    double failures = own->status != WEFT_OK;
    TRY(weft_transport_sum(site->transport, &failures, 1, error));
    for (unsigned rank = 0; failures > 0 && rank < site->all / site->local; rank++) {
        shared = *own;
        TRY(ranks_broadcast(site, rank, &shared, sizeof shared, error));
        if (shared.status != WEFT_OK)
            break;
    }
    return error_copy(error, &shared);
}
