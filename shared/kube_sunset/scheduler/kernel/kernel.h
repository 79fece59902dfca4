/* The part of kube-scheduler that changes as pods move.
 *
 * The plugins in Python turn each class of pods into a mask over node profiles and a few rules.
 * This kernel evaluates those. Python owns every array; native.py mirrors the structs.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

typedef uint8_t u8;
typedef int32_t i32;
typedef int64_t i64;
typedef uint64_t u64;

enum { CPU, MEMORY, PODS };
enum { NOWHERE = -1, NO_DOMAIN = -1, OWN_DOMAIN = -2 };
/* UNSCHEDULABLE is as the snapshot has it. CORDONED also implies the cordon taint. */
enum { OPEN, UNSCHEDULABLE, CORDONED, GONE };
enum { TOLERATES_CORDON = 1, OVERLAPS = 2, MAY_PREEMPT = 4, WAKES_WAITING = 8, STUCK = 16 };
enum {
    AVOID, JOIN, SPREAD, SHARED_VOLUME, /* filters */
    SOFT_SPREAD, PREFER_PODS, TAINT_SCORE, PREFER_NODES, IMAGE /* scores */
};
enum { NEEDS_KEYS = 1, BY_HOSTNAME = 2 };
/* A retired node may linger, cordoned. A deleted one is gone before the next operation. */
enum { OP_CORDON, OP_ADD, OP_EVICT, OP_RETIRE, OP_DELETE };

/* rules.py says what `amount`, `extra` and `scope` mean for each kind. */
typedef struct { i32 kind, group, key, amount, extra, scope; } Rule;
/* Its filters are rules [filters, scores), and its scores [scores, end). */
typedef struct {
    i32 mask, flags, priority, filters, scores, end, first_pod, end_pod, daemon_row;
    i32 scored_as; /* the row of amounts that the resource scores see while it is being placed */
} Class;
/* The nodes that a spread constraint counts on, and a cache of how many domains they form. */
typedef struct { i32 mask, key, skips_cordoned, domains; i64 epoch; } Scope;
typedef struct { i32 class, asks, holds, terminating, nominated; } Pod;
typedef struct { i32 kind, subject; } Op;
/* A prepared filter: a node passes if the tally of its domain lies between the two bounds. */
typedef struct { i32 *domain, *tally; i32 least, most, needs_key; } Check;

/* A node's two resource scores for pods that ask for amounts `row` - 1, until the node changes. */
typedef struct { i32 row, score; } Memo;

typedef struct {
    i64 room, first_added, pod_count, resources, profiles, keys, offers, domain_room;
    i64 image_words, nominee_count, waiting_count, scores_balance_change;

    const Class *classes;
    const Rule *rules;
    const Pod *pods;
    Scope *scopes;
    const i32 *class_pods, *group_start, *group_classes, *daemon_counts, *nominees, *waiting;
    const i64 *amounts; /* [row][resources + 2]: requests, then LeastAllocated's cpu and memory */
    const u8 *masks;    /* [row][profile] */
    const i32 *weights; /* [row][profile] */
    const u64 *image_nodes;
    const i64 *image_sizes;
    const double *logarithms;
    const i64 *offer_allocatable, *offer_daemons;
    const i32 *offer_profile, *offer_domain;

    /* State, indexed [resource][node], [key][node], [node] or [pod]. */
    i64 *allocatable, *free, *scored;
    i32 *domain, *profile, *offer_of, *where;
    u8 *state, *usable, *replaced;
    u64 *live_bits;
    i64 node_count, live_count, epoch, work;

    /* Scratch. `open` lists the usable nodes that take pods, unless `open_stale`. */
    i32 *open, *found, *tallies, *touched, *seen;
    Memo *memos;
    i64 *totals;
    double *sums;
    Check *checks;
    i64 open_count, open_stale, touched_count, cursor;
} World;

/* What is left to chance in one run. */
typedef struct { u64 seed; i32 noise; bool lingers; } Luck;

static inline u64 mix(u64 x) { /* SplitMix64 */
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

static inline const Class *class_of(const World *w, i32 pod) {
    return &w->classes[w->pods[pod].class];
}

static inline const i64 *asks(const World *w, i32 pod) {
    return w->amounts + w->pods[pod].asks * (w->resources + 2);
}

/* state.c */
typedef struct Saved Saved;
EXPORT void put_pod(World *w, i32 pod, i32 node, i32 replaced);
EXPORT void lift_pod(World *w, i32 pod);
EXPORT void set_state(World *w, i32 node, i32 state);
EXPORT i32 add_node(World *w, i32 offer);
void *allocate(size_t count, size_t size); /* zeroed */
Saved *save_state(const World *w);
void restore_state(World *w, const Saved *saved);

/* tally.c */
i32 *tally(World *w, const Rule *rule, i32 slot, i32 pod, i32 least_priority);
void clear_tallies(World *w);
i32 count_domains(World *w, Scope *scope);

/* filter.c */
i32 find_feasible(World *w, i32 pod, const i32 *nodes, i32 count, i32 start, i32 enough);
bool rules_allow(World *w, i32 pod, i32 node);
bool preemption_would_help(World *w, i32 pod);
i32 joins_only_terminating(World *w, i32 pod, i32 node);
EXPORT i32 filter_all(World *w, i32 pod);

/* score.c */
EXPORT void score_found(World *w, i32 pod, i32 count);

/* trial.c */
Luck luck_of(u64 seed);
i32 run_script(World *w, const Op *ops, i32 count, Luck luck, i32 *landed, i32 tolerance);
