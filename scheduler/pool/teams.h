/* The workers in teams of a few that share a cache. Whatever workers often write belongs to one team, and
 * work is sought and offered team by team, the nearest first. */
#pragma once

#include "pool/bench.h"
#include <sched.h>
#include <stdalign.h>

enum { CPU_SETS = 4 }; /* for 4,096 processors */

/* A processor, and what it shares with others. */
typedef struct {
    int number, cache, package;
} Cpu;

typedef struct {
    alignas(CACHE_LINE) Bench bench;
    alignas(CACHE_LINE) unsigned first, count; /* of the places of its workers */
    int cache, package;
    uint16_t *by_distance; /* all teams, starting with itself */
} Team;

/* Fills `cpus` with those of `allowed`, neighbours together, from a folder like /sys/devices/system/cpu.
 * Where that says nothing, they are all alike. */
void list_cpus(const char *folder, const cpu_set_t allowed[CPU_SETS], Cpu *cpus);

/* `cpus` has one for each thread, or is NULL if nothing is known. Returns how many teams there are, and fills
 * `teams` if it is given; `distances` then has room for the square of that number. */
unsigned form_teams(const Cpu *cpus, unsigned threads, Team *teams, uint16_t *distances);
