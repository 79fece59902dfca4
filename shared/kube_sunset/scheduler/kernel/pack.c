/* Placing pods by hand, to learn whether a packing exists. The scheduler has no say in it. */
#include <math.h>

#include "kernel.h"

/* Of the first `choices` of these nodes that take the lifted pod, the one with the least cpu free. */
static i32 tightest(World *w, i32 pod, const i32 *nodes, i32 count, i32 choices) {
    i32 found = find_feasible(w, pod, nodes, count, 0, choices), best = NOWHERE;
    for (i32 i = 0; i < found; i++) {
        i32 node = w->found[i];
        bool tighter = best == NOWHERE || w->free[node] < w->free[best];
        if (tighter && !joins_only_terminating(w, pod, node)) best = node;
    }
    return best == NOWHERE && found == choices && choices < count ? tightest(w, pod, nodes, count, count) : best;
}

/* Move the pods in turn, and return how many moved. The next one found no place, and stays lifted. */
i32 pack_pods(World *w, const i32 *pods, i32 count, const i32 *nodes, i32 node_count, i32 choices) {
    for (i32 i = 0; i < count; i++) {
        lift_pod(w, pods[i]);
        i32 node = tightest(w, pods[i], nodes, node_count, choices);
        if (node == NOWHERE) return i;
        put_pod(w, pods[i], node, true);
    }
    return count;
}

/* Choosing the pods that fill one node well. */

/* A pass over the waiting pods gives up after this many in a row that do not suit the node. */
enum { PATIENCE = 2500 };

typedef struct {
    World *w;
    const i32 *pods;
    const bool *tied_to_zone; /* by pod */
    i32 *chosen, *homes;
    i32 node, zone_key, taken;
    i64 reserve[2]; /* the cpu and memory to leave free */
} Packer;

static bool has_room(const Packer *p, const i64 *wants) {
    for (i64 r = 0; r < p->w->resources; r++) {
        i64 free = p->w->free[r * p->w->room + p->node] - (r < PODS ? p->reserve[r] : 0);
        if (wants[r] && wants[r] > free) return false;
    }
    return true;
}

static double share_used(const Packer *p, i64 resource, i64 more) {
    i64 at = resource * p->w->room + p->node;
    return 1 - (double)(p->w->free[at] - more) / (double)(p->w->allocatable[at] + 1);
}

/* Whether cpu, memory and pod slots would still run out together, or more nearly so than now. */
static bool keeps_balance(const Packer *p, const i64 *wants) {
    double before[3], after[3];
    for (i64 r = CPU; r <= PODS; r++) {
        before[r] = share_used(p, r, 0);
        after[r] = share_used(p, r, wants[r]);
    }
    double full = fmax(after[CPU], after[MEMORY]), was_full = fmax(before[CPU], before[MEMORY]);
    double tolerance = 0.002 + 0.05 * fmax(0, 1 - full);
    double gap = fabs(after[CPU] - after[MEMORY]), crowding = after[PODS] - full;
    return (gap <= tolerance || gap <= fabs(before[CPU] - before[MEMORY]))
        && (crowding <= tolerance || crowding <= before[PODS] - was_full);
}

/* A pod with a rule about zones stays in its own if it may, as explained below. */
static bool take(Packer *p, i32 pod) {
    World *w = p->w;
    i32 home = w->where[pod];
    const i32 *zone = w->domain + p->zone_key * w->room;
    lift_pod(w, pod);
    bool prefers_home = p->tied_to_zone[pod] && zone[home] != zone[p->node] && rules_allow(w, pod, home);
    bool taken = !prefers_home && rules_allow(w, pod, p->node);
    put_pod(w, pod, taken ? p->node : home, taken);
    if (taken) p->chosen[p->taken] = pod, p->homes[p->taken++] = home;
    w->work += 30;
    return taken;
}

static void fill(Packer *p, i32 count, bool balanced) {
    World *w = p->w;
    for (i32 i = 0, misses = 0; i < count && misses < PATIENCE; i++) {
        i32 pod = p->pods[i];
        const i64 *wants = asks(w, pod);
        w->work += 3;
        bool suits = !w->replaced[pod] && w->where[pod] != NOWHERE && has_room(p, wants)
            && w->masks[class_of(w, pod)->mask * w->profiles + w->profile[p->node]]
            && (!balanced || keeps_balance(p, wants));
        misses = suits && take(p, pod) ? 0 : misses + 1;
    }
}

/* Write to `chosen` the pods to move to `node`, earlier ones of `pods` by preference, and return
 * how many. The first `urgent` are taken whenever they fit. The world is left as it was. */
i32 choose_pods(World *w, i32 node, const i32 *pods, i32 count, i32 urgent, double waste,
                const bool *tied_to_zone, i32 zone_key, i32 *chosen, i32 *homes) {
    Packer p = {w, pods, tied_to_zone, chosen, homes, node, zone_key, 0, {0}};
    fill(&p, urgent, false);
    for (i64 r = CPU; r <= MEMORY; r++)
        p.reserve[r] = (i64)(waste * (double)w->allocatable[r * w->room + node]);
    fill(&p, count, true);
    fill(&p, count, false);
    for (i32 i = p.taken; i--;) {
        lift_pod(w, chosen[i]);
        put_pod(w, chosen[i], homes[i], false);
    }
    return p.taken;
}

/* Finding the pods that cannot count on returning to their own zone.
 *
 * A pod with zone anti-affinity, or in a spread of maxSkew 1 that is even, may always return,
 * wherever its peers have landed. For any other pod with a rule about zones, that depends on chance.
 */

static bool has_rule(const World *w, const Class *class, const Rule *wanted) {
    for (const Rule *rule = w->rules + class->filters; rule < w->rules + class->scores; rule++)
        if (rule->kind == wanted->kind && rule->group == wanted->group && rule->key == wanted->key
            && rule->amount == wanted->amount)
            return true;
    return false;
}

static bool stays_even(const World *w, const Rule *spread) {
    if (spread->amount || w->scopes[spread->scope].skips_cordoned) return false;
    for (i32 g = w->group_start[spread->group]; g < w->group_start[spread->group + 1]; g++)
        if (!has_rule(w, &w->classes[w->group_classes[g]], spread)) return false;
    return true;
}

static bool depends_on_peers(const World *w, i32 pod) {
    const Class *class = class_of(w, pod);
    for (const Rule *rule = w->rules + class->filters; rule < w->rules + class->scores; rule++)
        if (rule->kind == JOIN || (rule->kind == SPREAD && rule->key != w->hostname_key && !stays_even(w, rule)))
            return true;
    return false;
}

/* Flag them among `pods`. Of an uneven spread, only the surplus is flagged: it is moved to one of
 * `examples`, a few nodes from each zone, before the next pod is judged. The world is left as it was. */
void find_uncertain_zones(World *w, const i32 *pods, i32 count, const i32 *examples,
                          i32 example_count, bool *uncertain) {
    Saved start = save_state(w);
    for (i32 i = 0; i < count; i++) {
        i32 pod = pods[i], node = w->where[pod];
        if ((uncertain[i] = depends_on_peers(w, pod))) continue;
        lift_pod(w, pod);
        uncertain[i] = !rules_allow(w, pod, node);
        for (i32 e = 0; uncertain[i] && e < example_count; e++)
            if (rules_allow(w, pod, examples[e])) {
                node = examples[e];
                break;
            }
        put_pod(w, pod, node, false);
    }
    restore_state(w, start);
}
