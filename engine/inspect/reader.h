/* A reader: reader.c fetches packets, and events.c checks each and turns it into an event. */
#pragma once

#include "inspect/snapshot.h"
#include <weft/events.h>

struct WeftReader {
    int file;
    bool is_socket, is_greeted, is_in_run;
    pthread_mutex_t sending;
    Queue inbox;
    Arena scratch; /* what the current event points to */
    const WeftGraph *plans[PLAN_SLOTS];
    const WeftGraph *stage, *running;
    WeftEvent event;
    uint64_t dropped_spans;
    char *path;
};

/* Leaves the kind WEFT_EVENT_NONE for a packet that is no event. */
WeftStatus read_event(WeftReader *reader, const Packet *packet, WeftError *error);
