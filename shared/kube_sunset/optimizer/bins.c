/* Choose the pods for each new node. A fresh node attracts whatever is evicted next, and a pod
 * that goes elsewhere only leaves more room, so these packings survive the scheduler's greed. */
#include <math.h>
#include <stdlib.h>

#include "kernel.h"

/* A pass over the waiting pods gives up on a node after this many in a row that do not suit it. */
enum { PATIENCE = 4000 };

typedef struct {
    World *w;
    const i32 *pods;
    const u8 *tied_to_zone;
    const double *aims; /* the shares of cpu and memory that keep the rest of the fleet balanced */
    i32 *next;          /* the waiting pods as a linked list, whose head is next[count] */
    i32 count, zone_key, op_count;
    Op *ops;
} Packer;

static bool has_room(const World *w, const i64 *wants, i32 node) {
    for (i64 r = 0; r < w->resources; r++)
        if (wants[r] && wants[r] > w->free[r * w->room + node]) return false;
    return true;
}

static double share_used(const World *w, i32 node, i64 resource, i64 more) {
    i64 at = resource * w->room + node;
    return 1 - (double)(w->free[at] - more) / (double)(w->allocatable[at] + 1);
}

/* Whether cpu, memory and pod slots would still run out together, or more nearly so than now. */
static bool keeps_balance(const Packer *p, const i64 *wants, i32 node) {
    double before[3], after[3];
    for (i64 r = CPU; r <= PODS; r++) {
        double aim = r == PODS ? 1 : p->aims[r];
        before[r] = share_used(p->w, node, r, 0) / aim;
        after[r] = share_used(p->w, node, r, wants[r]) / aim;
    }
    double full = fmax(after[CPU], after[MEMORY]), was_full = fmax(before[CPU], before[MEMORY]);
    double tolerance = 0.002 + 0.3 * fmax(0, 1 - full);
    double gap = fabs(after[CPU] - after[MEMORY]), crowding = after[PODS] - full;
    return (gap <= tolerance || gap <= fabs(before[CPU] - before[MEMORY]))
        && (crowding <= tolerance || crowding <= before[PODS] - was_full);
}

/* A pod with a rule about zones can always return to its own zone if it may now. Whether it can
 * enter another depends on where its peers happened to land. */
static bool take(Packer *p, i32 item, i32 node) {
    World *w = p->w;
    i32 pod = p->pods[item], home = w->where[pod];
    const i32 *zone = w->domain + p->zone_key * w->room;
    lift_pod(w, pod);
    bool prefers_home = p->tied_to_zone[item] && zone[home] != zone[node] && rules_allow(w, pod, home);
    bool taken = !prefers_home && rules_allow(w, pod, node);
    put_pod(w, pod, taken ? node : home, taken);
    if (taken) p->ops[p->op_count++] = (Op){OP_EVICT, pod};
    return taken;
}

static void fill(Packer *p, i32 node, bool balanced) {
    World *w = p->w;
    i32 previous = p->count, misses = 0;
    for (i32 item = p->next[previous]; item < p->count && misses < PATIENCE; item = p->next[item]) {
        i32 pod = p->pods[item];
        const i64 *wants = asks(w, pod);
        w->work += 3;
        if (has_room(w, wants, node) && w->masks[class_of(w, pod)->mask * w->profiles + w->profile[node]]
            && (!balanced || keeps_balance(p, wants, node)) && take(p, item, node)) {
            p->next[previous] = p->next[item];
            misses = 0;
        } else {
            previous = item;
            misses++;
        }
    }
}

/* Add the offers one at a time, each followed by the first of `pods` that fill it well. Write
 * those operations to `ops` and return how many there are. The world is left as it was. */
EXPORT i32 fill_bins(World *w, const i32 *offers, i32 offer_count, const i32 *pods, i32 count,
                     const u8 *tied_to_zone, const double *aims, i32 zone_key, Op *ops) {
    Saved *start = save_state(w);
    Packer p = {w, pods, tied_to_zone, aims, allocate(count + 1, sizeof(i32)), count, zone_key, 0, ops};
    for (i32 item = 0; item < count; item++) p.next[item] = item + 1;
    for (i32 i = 0; i < offer_count; i++) {
        i32 node = add_node(w, offers[i]);
        ops[p.op_count++] = (Op){OP_ADD, offers[i]};
        fill(&p, node, true);
        fill(&p, node, false);
    }
    restore_state(w, start);
    free(start);
    free(p.next);
    return p.op_count;
}
