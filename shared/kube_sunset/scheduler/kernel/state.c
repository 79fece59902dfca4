/* Binding pods, and adding, cordoning and deleting nodes. */
#include <string.h>

#include "kernel.h"

static bool group_has_pod_on(const World *w, i32 group, i32 node) {
    for (i32 g = w->group_start[group]; g < w->group_start[group + 1]; g++) {
        const Class *member = &w->classes[w->group_classes[g]];
        for (i32 p = member->first_pod; p < member->end_pod; p++)
            if (w->where[w->class_pods[p]] == node) return true;
    }
    return false;
}

/* The pod itself must be on no node while this runs. */
static void charge(World *w, i32 pod, i32 node, i64 sign) {
    i32 row = w->replaced[pod] ? w->pods[pod].asks : w->pods[pod].occupies;
    const i64 *amounts = w->amounts + row * (w->resources + 2);
    for (i64 r = 0; r < w->resources; r++) w->free[r * w->room + node] -= sign * amounts[r];
    w->memos[node].row = 0;
    w->scored[node] += sign * amounts[w->resources];
    w->scored[w->room + node] += sign * amounts[w->resources + 1];

    const Class *class = class_of(w, pod);
    for (const Rule *rule = w->rules + class->filters; rule < w->rules + class->scores; rule++)
        if (rule->kind == SHARED_VOLUME && group_has_pod_on(w, rule->group, node))
            w->free[rule->amount * w->room + node] += sign;
}

void put_pod(World *w, i32 pod, i32 node, bool replaced) {
    w->replaced[pod] = replaced;
    if (node != NOWHERE) charge(w, pod, node, 1);
    w->where[pod] = node;
}

void lift_pod(World *w, i32 pod) {
    i32 node = w->where[pod];
    w->where[pod] = NOWHERE;
    if (node != NOWHERE) charge(w, pod, node, -1);
}

void move_pod(World *w, i32 pod, i32 node, bool replaced) {
    lift_pod(w, pod);
    put_pod(w, pod, node, replaced);
}

void move_pods(World *w, const i32 *pods, const i32 *nodes, const bool *replaced, i32 count) {
    for (i32 i = 0; i < count; i++) move_pod(w, pods[i], nodes[i], replaced[i]);
}

void set_state(World *w, i32 node, i32 state) {
    w->live_count += (state != GONE) - (w->state[node] != GONE);
    w->open_stale |= (state == OPEN) != (w->state[node] == OPEN);
    w->state[node] = (u8)state;
    u64 bit = (u64)1 << node % 64, *word = &w->live_bits[node / 64];
    *word = state == GONE ? *word & ~bit : *word | bit;
    w->epoch++;
}

void set_up_node(World *w, i32 node, i32 offer) {
    const i64 *daemons = w->offer_daemons + offer * (w->resources + 2);
    for (i64 r = 0; r < w->resources; r++) {
        i64 allocatable = w->offer_allocatable[offer * w->resources + r];
        w->allocatable[r * w->room + node] = allocatable;
        w->free[r * w->room + node] = allocatable - daemons[r];
    }
    w->scored[node] = daemons[w->resources];
    w->scored[w->room + node] = daemons[w->resources + 1];
    for (i64 key = 0; key < w->keys; key++) {
        i32 domain = w->offer_domain[key * w->offers + offer];
        w->domain[key * w->room + node] = domain == OWN_DOMAIN ? node : domain;
    }
    w->profile[node] = w->offer_profile[offer];
    w->offer_of[node] = offer;
    w->memos[node].row = 0;
    w->usable[node] = true;
    w->state[node] = GONE;
    set_state(w, node, OPEN);
}

i32 add_node(World *w, i32 offer) {
    i32 node = (i32)w->node_count++;
    set_up_node(w, node, offer);
    return node;
}

typedef struct { void *array; size_t size; } Part;
enum { PARTS = 6 };

static size_t list_parts(const World *w, Part parts[PARTS]) {
    parts[0] = (Part){w->free, w->resources * w->room * sizeof(i64)};
    parts[1] = (Part){w->scored, 2 * w->room * sizeof(i64)};
    parts[2] = (Part){w->where, w->pod_count * sizeof(i32)};
    parts[3] = (Part){w->replaced, w->pod_count};
    parts[4] = (Part){w->state, w->room};
    parts[5] = (Part){w->live_bits, w->image_words * sizeof(u64)};
    size_t total = 0;
    for (int i = 0; i < PARTS; i++) total += parts[i].size;
    return total;
}

i64 saved_size(const World *w) {
    Part parts[PARTS];
    return (i64)list_parts(w, parts);
}

Saved save_state(World *w) {
    Part parts[PARTS];
    list_parts(w, parts);
    u8 *to = w->saved;
    for (int i = 0; i < PARTS; to += parts[i++].size) memcpy(to, parts[i].array, parts[i].size);
    return (Saved){w->node_count, w->live_count};
}

void restore_state(World *w, Saved saved) {
    Part parts[PARTS];
    w->work += list_parts(w, parts) / 64;
    const u8 *from = w->saved;
    for (int i = 0; i < PARTS; from += parts[i++].size) memcpy(parts[i].array, from, parts[i].size);
    w->node_count = saved.node_count;
    w->live_count = saved.live_count;
    memset(w->memos, 0, w->room * sizeof(Memo));
    w->open_stale = true;
    w->epoch++;
}
