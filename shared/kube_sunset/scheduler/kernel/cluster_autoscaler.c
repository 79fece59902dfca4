/* Cluster Autoscaler's two simulations, after version 1.36. Each leaves the world as it was. */
#include <string.h>

#include "kernel.h"

/* It takes the first node that passes the filters, and looks on from the last one that it took. */
static i32 next_fit(World *w, i32 pod, const i32 *nodes, i32 count) {
    return count && find_feasible(w, pod, nodes, count, (i32)(w->cursor % count), 1) ? w->found[0] : NOWHERE;
}

static bool fits_on(World *w, i32 pod, i32 node) { return find_feasible(w, pod, &node, 1, 0, 1); }

/* Pack the Pending pods, largest first, onto at most `most` new nodes. Return how many it took. */
i32 estimate_nodes(World *w, Replay *r, i32 offer, i32 most, u8 *fates) {
    i32 *pods = r->pod_list, *nodes = r->node_list, count = 0, used = 0, refused = UNUSED;
    i32 empty = open_node(w, offer);
    for (i32 i = 0; i < r->waiting; i++) {
        fates[r->queue[i]] = empty != NOWHERE && fits_on(w, r->queue[i], empty) ? SUITED : UNSUITED;
        if (fates[r->queue[i]]) pods[count++] = r->queue[i];
    }
    sort_by_size(r, pods, count);
    for (i32 i = 0; i < count; i++) {
        i32 pod = pods[i];
        if (w->pods[pod].pod_class == refused) continue;
        i32 node = next_fit(w, pod, nodes, used);
        if (node == NOWHERE && used < most) {
            if (empty == NOWHERE) empty = open_node(w, offer);
            if (empty != NOWHERE && fits_on(w, pod, empty)) node = nodes[used++] = empty, empty = NOWHERE;
        }
        if (node == NOWHERE) refused = w->pods[pod].pod_class;
        else put_pod(w, pod, node, true), fates[pod] = HOSTED;
    }
    for (i32 i = 0; i < count; i++) lift_pod(w, pods[i]);
    if (empty != NOWHERE) close_node(w, empty);
    for (i32 i = 0; i < used; i++) close_node(w, nodes[i]);
    return used;
}

/* Move the node's pods to the destinations, or leave them all where they are. While it is judged,
 * the node takes no pod and stays a topology domain. */
static bool move_away(World *w, Replay *r, i32 node, const i32 *destinations, i32 count) {
    i32 *pods = r->pod_list, moving = 0, placed = 0, state = w->state[node];
    for (i32 pod = r->first_on[node]; pod != NOWHERE; pod = r->next_on[pod]) pods[moving++] = pod;
    for (i32 i = 0; i < moving; i++) lift_pod(w, pods[i]);
    set_state(w, node, CORDONED);
    for (; placed < moving; placed++) {
        i32 pod = pods[placed], to = r->hint[pod];
        bool stands = to != NOWHERE && to < w->node_count && w->state[to] == OPEN && fits_on(w, pod, to);
        if (!stands && (to = next_fit(w, pod, destinations, count)) == NOWHERE) break;
        put_pod(w, pod, r->hint[pod] = to, true);
    }
    set_state(w, node, placed == moving ? GONE : state);
    for (i32 i = 0; placed < moving && i < moving; i++) move_pod(w, pods[i], node, true);
    return placed == moving;
}

/* Judge the nodes in order, each as if the unneeded ones before it had gone, until `enough` are
 * unneeded. Return how many were judged. */
i32 find_unneeded(World *w, Replay *r, const bool *held, const i32 *nodes, i32 count, i32 enough, bool *unneeded) {
    i32 *destinations = r->node_list, *states = r->node_list + w->room, judged = 0, found = 0;
    i32 open = list_destinations(w, r, destinations, true);
    list_pods(w, r);
    memcpy(r->origin, w->where, w->pod_count * sizeof(i32));
    for (; judged < count && found < enough; judged++) {
        i32 node = nodes[judged], was_open = open;
        states[node] = w->state[node];
        if (is_held(r, held, node)) continue;
        drop_node(destinations, &open, node);
        if (!(unneeded[judged] = move_away(w, r, node, destinations, open))) {
            if (open < was_open) destinations[open++] = node;
            continue;
        }
        found++;
        for (i32 pod = r->first_on[node], next; pod != NOWHERE; pod = next) {
            next = r->next_on[pod];
            r->next_on[pod] = r->first_on[w->where[pod]], r->first_on[w->where[pod]] = pod;
            if (r->budget_of[pod] != UNUSED) r->allowed[r->budget_of[pod]]--;
        }
    }
    for (i32 i = 0; i < judged; i++)
        if (unneeded[i]) set_state(w, nodes[i], states[nodes[i]]);
    for (i32 pod = 0; found && pod < w->pod_count; pod++)
        if (w->where[pod] != r->origin[pod]) move_pod(w, pod, r->origin[pod], true);
    w->work += w->pod_count;
    return judged;
}
