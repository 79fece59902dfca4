/* Everything that Python sees of the kernel. tools/build_kernel.py generates the bindings from it.
 *
 * Python owns every array, scratch space too, so the kernel allocates nothing. Each pointer states
 * its SHAPE, in terms of the other arguments and of the struct's own counts; `_` is any length.
 * INDEX(n) asks for values from 0 to n - 1, and NODE for a node or NOWHERE. native.py checks them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define SHAPE(...)
#define INDEX(count)
#define NODE

typedef uint8_t u8;
typedef int32_t i32;
typedef int64_t i64;
typedef uint64_t u64;

enum { CPU, MEMORY, PODS };
enum { NOWHERE = -1, LEFT_OUT = -2, NO_DOMAIN = -1, OWN_DOMAIN = -2, UNUSED = -1 };
/* UNSCHEDULABLE is as the snapshot has it. CORDONED also implies the cordon taint. A LOST node
 * takes no pod at all, and stays a topology domain. */
enum { OPEN, UNSCHEDULABLE, CORDONED, LOST, GONE };
enum { TOLERATES_CORDON = 1, OVERLAPS = 2, MAY_PREEMPT = 4, WAKES_WAITING = 8, STUCK = 16 };
/* rules.py says what each kind of rule means, and trials.py each operation. */
enum {
    AVOID, JOIN, SPREAD, SHARED_VOLUME, /* filters */
    SOFT_SPREAD, PREFER_PODS, TAINT_SCORE, PREFER_NODES, IMAGE /* scores */
};
enum { NEEDS_KEYS = 1, BY_HOSTNAME = 2 };
enum {
    OP_CORDON, OP_ADD, OP_EVICT, OP_RETIRE, OP_DELETE,
    OP_LOSE, OP_REMOVE, OP_SURGE, OP_RESIZE, OP_RECOVER /* for scenarios */
};
enum { NO_FLEET = -1, OUT_OF_WORK, SOLVED };
enum { MOST_FIXED_RUNS = 24 };
/* What an estimate finds for a Pending pod: it would not run on a new node, would on an empty one,
 * or has a place on those that were counted. */
enum { UNSUITED, SUITED, HOSTED };

typedef struct { i32 kind, group, key, amount, extra, scope; } Rule;
/* Its filters are rules [filters, scores), and its scores [scores, end). */
typedef struct {
    i32 mask, flags, priority, filters, scores, end, first_pod, end_pod, daemon_row;
    i32 scored_as; /* the row of amounts that the resource scores see while it is being placed */
} Class;
/* The nodes that a spread constraint counts on, and a cache of how many domains they form. */
typedef struct { i32 mask, key, skips_cordoned, domains; i64 epoch; } Scope;
typedef struct { i32 pod_class, asks, occupies, terminating, nominated; } Pod;
typedef struct { i32 kind, subject; } Op;
/* A prepared filter: a node passes if the tally of its domain lies between the two bounds. */
typedef struct { i32 *domain, *tally; i32 least, most, needs_key; } Check;
/* A node's two resource scores for pods that ask for amounts `row` - 1, until the node changes. */
typedef struct { i32 row, score; } Memo;

typedef struct {
    i64 room, first_added, pod_count, resources, profiles, keys, offers, domain_room;
    i64 image_words, nominee_count, waiting_count, most_filters, saved_bytes;
    i64 hostname_key, scores_balance_change;

    const Class *classes SHAPE(_);
    const Rule *rules SHAPE(_);
    const Pod *pods SHAPE(pod_count);
    Scope *scopes SHAPE(_);
    const i32 *class_pods SHAPE(pod_count) INDEX(pod_count);
    const i32 *group_start SHAPE(_);
    const i32 *group_classes SHAPE(_);
    const i32 *daemon_counts SHAPE(_, offers);
    const i32 *nominees SHAPE(nominee_count) INDEX(pod_count);
    const i32 *waiting SHAPE(waiting_count) INDEX(pod_count);
    const i64 *amounts SHAPE(_, resources + 2); /* requests, then LeastAllocated's cpu and memory */
    const bool *masks SHAPE(_, profiles);
    const i32 *weights SHAPE(_, profiles);
    const u64 *image_nodes SHAPE(_, image_words);
    const i64 *image_sizes SHAPE(_);
    const double *logarithms SHAPE(room + 4);
    const i64 *offer_allocatable SHAPE(offers, resources);
    const i64 *offer_daemons SHAPE(offers, resources + 2);
    const i32 *offer_profile SHAPE(offers) INDEX(profiles);
    const i32 *offer_domain SHAPE(keys, offers);

    /* State */
    i64 *allocatable SHAPE(resources, room);
    i64 *free SHAPE(resources, room);
    i64 *scored SHAPE(2, room);
    i32 *domain SHAPE(keys, room);
    i32 *profile SHAPE(room);
    i32 *offer_of SHAPE(room);
    i32 *where SHAPE(pod_count) NODE;
    u8 *state SHAPE(room);
    bool *usable SHAPE(room);
    bool *replaced SHAPE(pod_count);
    u64 *live_bits SHAPE(image_words);
    i64 node_count, live_count, epoch, work;

    /* Scratch. `open` lists the usable nodes that take pods, unless `open_stale`. */
    i32 *open SHAPE(room);
    i32 *found SHAPE(room);
    i32 *others SHAPE(room);
    bool *taken SHAPE(room);
    i32 *tallies SHAPE(most_filters, domain_room);
    i32 *touched SHAPE(most_filters + 1, domain_room);
    i32 *seen SHAPE(domain_room + 1);
    Memo *memos SHAPE(room);
    i64 *totals SHAPE(room);
    double *sums SHAPE(room);
    Check *checks SHAPE(most_filters);
    u8 *saved SHAPE(saved_bytes);
    i64 open_count, open_stale, touched_count, cursor, surging;
} World;

/* A local search. Items are pods, then slots for new nodes. Columns are nodes, then offers. */
typedef struct {
    i64 nodes, offers, pods, slots, rows, covers, streak, work_limit, trial_limit, fixed_runs;
    double target, temperature;
    const i32 *node_ids SHAPE(nodes) INDEX(node_count);
    const i32 *offer_ids SHAPE(offers);
    const i32 *pod_ids SHAPE(pods) INDEX(pod_count);
    const i32 *homes SHAPE(pods) INDEX(nodes);
    const bool *empty SHAPE(nodes);
    const double *costs SHAPE(nodes + offers);
    const double *worth SHAPE(pods);
    const double *limits SHAPE(rows, nodes + offers);
    const double *bounds SHAPE(rows);
    const double *covered SHAPE(covers, nodes + offers);
    const double *excess SHAPE(covers);
    /* Retired flags, each slot's offer, and the order of the items. */
    i32 *state SHAPE(nodes + slots + slots + pods);
    /* Scratch */
    i32 *copies SHAPE(2, nodes + slots + slots + pods);
    Op *ops SHAPE(nodes + slots + pods + 1);
    i32 *positions SHAPE(nodes + slots + pods + 1);
    i32 *landed SHAPE(nodes + slots + pods + 1);
    u64 random, next_seed, seeds[MOST_FIXED_RUNS];
} Walk;

/* A PodDisruptionBudget's spec: a count or a percentage, of the pods that must stay or may go. */
typedef struct { i32 amount, is_percentage, is_minimum; } Budget;

/* A cluster through time. A workload's members are all the pods that it may have at once. */
typedef struct {
    i64 workloads, members, budgets, shelves, stock;
    const i32 *first_member SHAPE(workloads + 1) INDEX(members + 1);
    const i32 *member SHAPE(members) INDEX(pod_count);
    const bool *in_order SHAPE(workloads); /* its last member goes first, as in a StatefulSet */
    const i32 *workload_of SHAPE(pod_count);
    const i32 *size_rank SHAPE(pod_count) INDEX(pod_count); /* 0 is the largest pod */
    const i32 *by_size SHAPE(pod_count) INDEX(pod_count);
    const i32 *budget_of SHAPE(pod_count);
    const Budget *budget SHAPE(budgets);
    /* A shelf is one NodePool's offers that no pod can tell apart but by size, cheapest first. */
    const i32 *first_on_shelf SHAPE(shelves + 1) INDEX(stock + 1);
    const i32 *on_shelf SHAPE(stock) INDEX(offers);
    const i32 *shelf_rank SHAPE(shelves); /* a lower one is tried first */
    const bool *shelf_open SHAPE(shelves);
    const double *prices SHAPE(first_added + offers); /* by host */

    /* State. Times are in seconds. The first `waiting` of `queue` are the Pending pods. */
    i32 *replicas SHAPE(workloads);
    i32 *evictions SHAPE(workloads);
    bool *live SHAPE(pod_count);
    i64 *started SHAPE(pod_count);
    i32 *hint SHAPE(pod_count);
    i32 *queue SHAPE(members);
    i64 *last_pod_event SHAPE(room);
    bool *shunned SHAPE(room); /* it has Cluster Autoscaler's PreferNoSchedule taint */
    i64 now, waiting, outages;
    u64 random;

    /* Scratch. `first_on` and `next_on` list each node's pods. */
    i32 *first_on SHAPE(room);
    i32 *next_on SHAPE(pod_count);
    i32 *origin SHAPE(pod_count);
    i32 *allowed SHAPE(budgets);
    i32 *pod_list SHAPE(2, members + workloads);
    i64 *keys SHAPE(members);
    i32 *node_list SHAPE(3, room);
} Replay;

/* state.c */
EXPORT i64 saved_size(const World *w);
EXPORT void move_pod(World *w, i32 pod INDEX(pod_count), i32 node NODE, bool replaced);
EXPORT void move_pods(World *w, const i32 *pods SHAPE(count) INDEX(pod_count),
                      const i32 *nodes SHAPE(count) NODE, const bool *replaced SHAPE(count), i32 count);
EXPORT void set_state(World *w, i32 node INDEX(node_count), i32 state);
EXPORT i32 add_node(World *w, i32 offer INDEX(offers));

/* filter.c and score.c */
EXPORT i32 filter_all(World *w, i32 pod INDEX(pod_count));
EXPORT void judge_rules(World *w, i32 pod INDEX(pod_count), bool *passed SHAPE(most_filters, node_count));
EXPORT void score_found(World *w, i32 pod INDEX(pod_count), i32 count INDEX(node_count + 1));

/* trial.c */
EXPORT i32 run_trials(World *w, const i32 *script SHAPE(count, 2), i32 count, u64 seed, i32 trials,
                      i32 patience, i32 *landed SHAPE(rows, count), i32 rows,
                      i32 *strandings SHAPE(count), i32 *trials_run SHAPE(1));
EXPORT void run_each(World *w, const i32 *scripts SHAPE(rows, count, 2), i32 rows, i32 count, u64 seed,
                     i32 *landed SHAPE(rows, count));
EXPORT void find_other_places(World *w, const i32 *pods SHAPE(count) INDEX(pod_count), i32 count,
                              bool *has_place SHAPE(count));

/* pack.c */
EXPORT i32 pack_pods(World *w, const i32 *pods SHAPE(count) INDEX(pod_count), i32 count,
                     const i32 *hosts SHAPE(host_count) INDEX(node_count), i32 host_count INDEX(room + 1),
                     i32 choices);
EXPORT i32 choose_pods(World *w, i32 node INDEX(node_count), const i32 *pods SHAPE(count) INDEX(pod_count),
                       i32 count, i32 urgent INDEX(count + 1), double waste,
                       const bool *tied_to_zone SHAPE(pod_count), i32 zone_key INDEX(keys),
                       i32 *chosen SHAPE(count), i32 *homes SHAPE(count));
EXPORT void find_uncertain_zones(World *w, const i32 *pods SHAPE(count) INDEX(pod_count), i32 count,
                                 const i32 *examples SHAPE(example_count) INDEX(node_count), i32 example_count,
                                 bool *uncertain SHAPE(count));

/* anneal.c */
EXPORT i32 anneal(World *w, Walk *s);

/* replay.c */
EXPORT i32 scale_workloads(World *w, Replay *r, const i32 *wanted SHAPE(_));
EXPORT void schedule_waiting(World *w, Replay *r);
EXPORT i32 launch_node(World *w, Replay *r, i32 offer INDEX(offers));
EXPORT void drain_nodes(World *w, Replay *r, const i32 *nodes SHAPE(count) INDEX(node_count), i32 count);

/* cluster_autoscaler.c */
EXPORT i32 estimate_nodes(World *w, Replay *r, i32 offer INDEX(offers), i32 most, u8 *fates SHAPE(pod_count));
EXPORT i32 find_unneeded(World *w, Replay *r, const bool *held SHAPE(pod_count),
                         const i32 *nodes SHAPE(count) INDEX(node_count), i32 count, i32 enough,
                         bool *unneeded SHAPE(count));

/* karpenter.c */
EXPORT i32 plan_claims(World *w, Replay *r, i32 *offers SHAPE(room));
EXPORT i32 find_consolidation(World *w, Replay *r, const bool *held SHAPE(pod_count),
                              const bool *replaceable SHAPE(room),
                              i32 *nodes SHAPE(count) INDEX(node_count), i32 count, i32 most, i32 *found SHAPE(2));
