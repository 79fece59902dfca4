/* Karpenter's simulations, after version 1.13. Each leaves the world as it was.
 *
 * A claim is a node whose type is still open. It stands as the cheapest offer on its shelf that
 * holds its pods so far.
 */
#include <math.h>
#include <string.h>

#include "kernel.h"

enum { MOST_NODES_TOGETHER = 100 };

static i64 room_of(const World *w, i32 offer, i64 resource) {
    return w->offer_allocatable[offer * w->resources + resource]
        - w->offer_daemons[offer * (w->resources + 2) + resource];
}

static double price_of(const World *w, const Replay *r, i32 node) {
    return r->prices[node < w->first_added ? node : w->first_added + w->offer_of[node]];
}

static double price_at(const World *w, const Replay *r, i32 place) {
    return r->prices[w->first_added + r->on_shelf[place]];
}

static bool admits(const World *w, const Replay *r, i32 shelf, i32 pod) {
    i32 profile = w->offer_profile[r->on_shelf[r->first_on_shelf[shelf]]];
    return r->shelf_open[shelf] && w->masks[class_of(w, pod)->mask * w->profiles + profile];
}

/* The first place on the shelf, from `place` on, whose offer holds the pod and those of `node`. */
static i32 cheapest_for(World *w, const Replay *r, i32 shelf, i32 place, i32 node, i32 pod) {
    for (const i64 *wants = asks(w, pod); place < r->first_on_shelf[shelf + 1]; place++) {
        bool holds = true;
        for (i64 each = 0; each < w->resources && holds; each++) {
            i64 used = node == NOWHERE ? 0 : room_of(w, w->offer_of[node], each) - w->free[each * w->room + node];
            holds = used + wants[each] <= room_of(w, r->on_shelf[place], each) || !(used + wants[each]);
        }
        w->work += 4;
        if (holds) return place;
    }
    return NOWHERE;
}

/* Put the pod on a claim, which grows if it must and costs less than `limit` then. */
static bool join(World *w, const Replay *r, i32 pod, i32 node, i32 shelf, i32 *place, double limit) {
    i32 next = admits(w, r, shelf, pod) ? cheapest_for(w, r, shelf, *place, node, pod) : NOWHERE;
    if (next == NOWHERE || price_at(w, r, next) >= limit || !rules_allow(w, pod, node)) return false;
    i32 offer = r->on_shelf[*place = next];
    for (i64 each = 0; each < w->resources; each++)
        w->free[each * w->room + node] += room_of(w, offer, each) - room_of(w, w->offer_of[node], each);
    w->offer_of[node] = offer;
    put_pod(w, pod, node, true);
    return true;
}

/* Return the price of one new node from the shelf that holds all these pods, if below `limit`. */
static double try_shelf(World *w, const Replay *r, i32 shelf, const i32 *pods, i32 count, double limit, i32 *offer) {
    i32 place = r->first_on_shelf[shelf], joined = 0;
    i32 node = admits(w, r, shelf, pods[0]) ? open_node(w, r->on_shelf[place]) : NOWHERE;
    if (node == NOWHERE) return INFINITY;
    while (joined < count && join(w, r, pods[joined], node, shelf, &place, limit)) joined++;
    for (i32 i = 0; i < joined; i++) lift_pod(w, pods[i]);
    close_node(w, node);
    *offer = r->on_shelf[place];
    return joined == count ? price_at(w, r, place) : INFINITY;
}

/* Of the first pool that can hold the pods on one node, the cheapest shelf. Ties go by chance. */
static i32 best_shelf(World *w, Replay *r, const i32 *pods, i32 count, double limit, i32 *offer) {
    i32 best = NOWHERE, first = r->shelves ? (i32)(draw(r) % (u64)r->shelves) : 0;
    double least = limit;
    for (i32 turn = 0; turn < r->shelves; turn++) {
        i32 shelf = (first + turn) % (i32)r->shelves, own = NOWHERE;
        i32 later = best == NOWHERE ? -1 : r->shelf_rank[shelf] - r->shelf_rank[best];
        double price = later > 0 ? INFINITY : try_shelf(w, r, shelf, pods, count, later ? limit : least, &own);
        if (price < INFINITY) best = shelf, least = price, *offer = own;
    }
    return best;
}

/* Pack the Pending pods, largest first, onto as few claims as it can. Return how many those are. */
i32 plan_claims(World *w, Replay *r, i32 *offers) {
    i32 *pods = r->pod_list, *nodes = r->node_list, *shelves = nodes + w->room, *places = shelves + w->room;
    i32 count = (i32)r->waiting, claims = 0, refused = UNUSED, last = 0;
    memcpy(pods, r->queue, count * sizeof(i32));
    sort_by_size(r, pods, count);
    for (i32 i = 0; i < count; i++) {
        i32 pod = pods[i], offer = NOWHERE;
        bool placed = w->pods[pod].pod_class == refused;
        /* Taking the claims in turn stands for its choice of the one with the fewest pods. */
        for (i32 turn = 0; turn < claims && !placed; turn++) {
            last = (last + 1) % claims;
            placed = join(w, r, pod, nodes[last], shelves[last], &places[last], INFINITY);
        }
        if (placed) continue;
        i32 shelf = best_shelf(w, r, &pod, 1, INFINITY, &offer);
        if (shelf == NOWHERE) {
            refused = w->pods[pod].pod_class;
            continue;
        }
        shelves[claims] = shelf, places[claims] = r->first_on_shelf[shelf];
        nodes[claims] = open_node(w, r->on_shelf[places[claims]]);
        join(w, r, pod, nodes[claims], shelf, &places[claims], INFINITY);
        claims++;
    }
    for (i32 i = 0; i < count; i++) lift_pod(w, pods[i]);
    for (i32 i = 0; i < claims; i++) offers[i] = w->offer_of[nodes[i]], close_node(w, nodes[i]);
    return claims;
}

/* Whether the pods of these nodes fit on the others and on at most one new node, which is cheaper
 * than they are. Its offer, or NOWHERE, goes in `offer`. */
static bool can_consolidate(World *w, Replay *r, const bool *replaceable, const i32 *nodes, i32 count, i32 *offer) {
    i32 *pods = r->pod_list, *left = pods + r->members + r->workloads, moving = 0, leftover = 0;
    i32 *destinations = r->node_list, *states = r->node_list + w->room;
    double price = 0;
    for (i32 i = 0; i < count; i++) {
        price += replaceable[nodes[i]] ? price_of(w, r, nodes[i]) : -INFINITY;
        for (i32 pod = r->first_on[nodes[i]]; pod != NOWHERE; pod = r->next_on[pod])
            lift_pod(w, pods[moving++] = pod);
        states[i] = w->state[nodes[i]];
        set_state(w, nodes[i], CORDONED);
    }
    i32 open = list_destinations(w, r, destinations, false);
    sort_by_size(r, pods, moving);
    for (i32 i = 0; i < moving; i++) {
        bool is_like_last = leftover && w->pods[left[leftover - 1]].pod_class == w->pods[pods[i]].pod_class;
        if (!is_like_last && find_feasible(w, pods[i], destinations, open, 0, 1)) put_pod(w, pods[i], w->found[0], true);
        else left[leftover++] = pods[i];
    }
    *offer = NOWHERE;
    bool can = !leftover || best_shelf(w, r, left, leftover, price - 1e-9, offer) != NOWHERE;
    for (i32 i = 0; i < count; i++) {
        /* Keeping that one of the nodes would do as well. */
        if (can && leftover && r->prices[w->first_added + *offer] == price_of(w, r, nodes[i])) can = false;
        set_state(w, nodes[i], states[i]);
        for (i32 pod = r->first_on[nodes[i]]; pod != NOWHERE; pod = r->next_on[pod])
            move_pod(w, pod, nodes[i], true);
    }
    return can;
}

/* Find the longest run of up to `most` first nodes that can go together, or else one alone. Those
 * that a pod holds are struck from `nodes`. Return how many go. `found` gets the position of the
 * first of them, and the offer that replaces them. */
i32 find_consolidation(World *w, Replay *r, const bool *held, const bool *replaceable, i32 *nodes, i32 count,
                       i32 most, i32 *found) {
    list_pods(w, r);
    i32 free = 0, going = 0, offer;
    for (i32 i = 0; i < count; i++)
        if (!is_held(r, held, nodes[i])) nodes[free++] = nodes[i];
    most = most < MOST_NODES_TOGETHER ? most : MOST_NODES_TOGETHER;
    found[0] = 0;
    for (i32 low = 2, high = free < most ? free : most; low <= high;) {
        i32 middle = (low + high) / 2;
        if (can_consolidate(w, r, replaceable, nodes, middle, &offer)) going = middle, found[1] = offer, low = middle + 1;
        else high = middle - 1;
    }
    for (i32 i = 0; i < free && !going; i++)
        if (can_consolidate(w, r, replaceable, nodes + i, 1, &found[1])) going = 1, found[0] = i;
    return going;
}
