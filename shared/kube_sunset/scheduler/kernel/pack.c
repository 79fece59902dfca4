/* Placing pods by hand, to learn whether a packing exists. The scheduler has no say in it. */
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
EXPORT i32 pack_pods(World *w, const i32 *pods, i32 count, const i32 *nodes, i32 node_count, i32 choices) {
    for (i32 i = 0; i < count; i++) {
        lift_pod(w, pods[i]);
        i32 node = tightest(w, pods[i], nodes, node_count, choices);
        if (node == NOWHERE) return i;
        put_pod(w, pods[i], node, true);
    }
    return count;
}
