/* The part of kube-scheduler that changes as pods move.
 *
 * The plugins in Python turn each class of pods into a mask over node profiles and a few rules.
 * This kernel evaluates those. api.h has the structs and the entry points.
 */
#pragma once
#include <stddef.h>

#include "api.h"

enum { TAINT_WEIGHT = 3, NODE_AFFINITY_WEIGHT = 2, SPREAD_WEIGHT = 2, POD_AFFINITY_WEIGHT = 2 };

/* What is left to chance in one run. */
typedef struct { u64 seed; i32 noise; bool lingers; } Luck;

static inline u64 mix(u64 x) { /* SplitMix64 */
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

static inline const Class *class_of(const World *w, i32 pod) {
    return &w->classes[w->pods[pod].pod_class];
}

static inline const i64 *asks(const World *w, i32 pod) {
    return w->amounts + w->pods[pod].asks * (w->resources + 2);
}

/* state.c */
typedef struct { i64 node_count, live_count; } Saved;
void put_pod(World *w, i32 pod, i32 node, bool replaced);
void lift_pod(World *w, i32 pod);
void set_up_node(World *w, i32 node, i32 offer);
Saved save_state(World *w); /* The world has room for one saved state. */
void restore_state(World *w, Saved saved);

/* tally.c */
i32 *tally(World *w, const Rule *rule, i32 slot, i32 pod, i32 least_priority);
void clear_tallies(World *w);
i32 count_domains(World *w, Scope *scope);

/* filter.c */
i32 find_feasible(World *w, i32 pod, const i32 *nodes, i32 count, i32 start, i32 enough);
bool rules_allow(World *w, i32 pod, i32 node);
bool spread_forbids(World *w, i32 pod);
bool preemption_would_help(World *w, i32 pod);
i32 joins_only_terminating(World *w, i32 pod, i32 node);

/* trial.c */
Luck luck_of(u64 seed);
i32 choose_node(World *w, i32 pod, Luck luck, const bool *shunned);
i32 run_script(World *w, const Op *ops, i32 count, Luck luck, i32 *landed, i32 tolerance);

/* replay.c */
static inline u64 draw(Replay *r) { return mix(r->random++); }
i32 open_node(World *w, i32 offer);
void close_node(World *w, i32 node);
void list_pods(World *w, Replay *r);
bool is_held(const Replay *r, const bool *held, i32 node);
void sort_by_size(Replay *r, i32 *pods, i32 count);
i32 list_destinations(World *w, Replay *r, i32 *nodes, bool shuffled);
void drop_node(i32 *nodes, i32 *count, i32 node);
