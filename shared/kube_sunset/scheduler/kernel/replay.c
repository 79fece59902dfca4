/* A cluster through time: controllers add and delete pods, and nodes come and go. */
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static int ascending(const void *a, const void *b) {
    i64 first = *(const i64 *)a, second = *(const i64 *)b;
    return (first > second) - (first < second);
}

void sort_by_size(Replay *r, i32 *pods, i32 count) {
    for (i32 i = 0; i < count; i++) r->keys[i] = r->size_rank[pods[i]];
    qsort(r->keys, count, sizeof(i64), ascending);
    for (i32 i = 0; i < count; i++) pods[i] = r->by_size[r->keys[i]];
}

static void append_shuffled(Replay *r, i32 *items, i32 count, i32 item) {
    i32 at = (i32)(draw(r) % (u64)(count + 1));
    items[count] = items[at];
    items[at] = item;
}

/* A node takes the place of one that has gone, so that loops over nodes stay short. */
i32 open_node(World *w, i32 offer) {
    const u8 *gone = memchr(w->state + w->first_added, GONE, w->node_count - w->first_added);
    if (!gone) return w->node_count < w->room ? add_node(w, offer) : NOWHERE;
    set_up_node(w, (i32)(gone - w->state), offer);
    return (i32)(gone - w->state);
}

void close_node(World *w, i32 node) {
    set_state(w, node, GONE);
    while (w->node_count > w->first_added && w->state[w->node_count - 1] == GONE) w->node_count--;
}

i32 launch_node(World *w, Replay *r, i32 offer) {
    i32 node = open_node(w, offer);
    if (node != NOWHERE) r->shunned[node] = false, r->last_pod_event[node] = r->now;
    return node;
}

i32 list_destinations(World *w, Replay *r, i32 *nodes, bool shuffled) {
    i32 count = 0;
    for (i32 node = 0; node < w->node_count; node++) {
        if (w->state[node] != OPEN || !w->usable[node]) continue;
        if (shuffled) append_shuffled(r, nodes, count++, node);
        else nodes[count++] = node;
    }
    w->work += 4 * w->node_count;
    return count;
}

void drop_node(i32 *nodes, i32 *count, i32 node) {
    for (i32 i = 0; i < *count; i++)
        if (nodes[i] == node) memmove(nodes + i, nodes + i + 1, (--*count - i) * sizeof(i32));
}

/* Fill `first_on` and `next_on`, and work out what each budget allows. */
void list_pods(World *w, Replay *r) {
    for (i32 node = 0; node < w->node_count; node++) r->first_on[node] = NOWHERE;
    memset(r->allowed, 0, r->budgets * sizeof(i32));
    for (i32 m = 0; m < r->members; m++) {
        i32 pod = r->member[m], node = w->where[pod];
        if (r->live[pod] && r->budget_of[pod] != UNUSED) r->allowed[r->budget_of[pod]]++;
        if (node != NOWHERE) r->next_on[pod] = r->first_on[node], r->first_on[node] = pod;
    }
    for (i32 b = 0; b < r->budgets; b++) {
        Budget budget = r->budget[b];
        i64 pods = r->allowed[b];
        i64 amount = budget.is_percentage ? (pods * budget.amount + 99) / 100 : budget.amount;
        r->allowed[b] = (i32)(budget.is_minimum ? pods - amount : amount);
    }
    for (i32 i = 0; i < r->waiting; i++)
        if (r->budget_of[r->queue[i]] != UNUSED) r->allowed[r->budget_of[r->queue[i]]]--;
    w->work += 2 * r->members;
}

bool is_held(const Replay *r, const bool *held, i32 node) {
    for (i32 pod = r->first_on[node]; pod != NOWHERE; pod = r->next_on[pod])
        if (held[pod] || (r->budget_of[pod] != UNUSED && r->allowed[r->budget_of[pod]] < 1)) return true;
    return false;
}

static bool bind(World *w, Replay *r, i32 pod) {
    i32 node = choose_node(w, pod, (Luck){draw(r), 0, false}, r->shunned);
    if (node == NOWHERE || w->state[node] == CORDONED) return false;
    put_pod(w, pod, node, true);
    r->started[pod] = r->last_pod_event[node] = r->now;
    return true;
}

static void start(World *w, Replay *r, i32 pod) {
    r->live[pod] = true;
    r->hint[pod] = NOWHERE;
    if (!bind(w, r, pod)) r->queue[r->waiting++] = pod;
}

/* One pod's place can open a zone to another, so the queue is gone through until none is bound. */
void schedule_waiting(World *w, Replay *r) {
    for (i64 before = -1; before != r->waiting;) {
        before = r->waiting;
        r->waiting = 0;
        for (i32 i = 0, refused = UNUSED; i < before; i++) {
            i32 pod = r->queue[i];
            if (w->pods[pod].pod_class != refused && bind(w, r, pod)) continue;
            refused = w->pods[pod].pod_class;
            r->queue[r->waiting++] = pod;
        }
    }
}

/* A ReplicaSet deletes its Pending pods, then those that share a node with the most others, and
 * then the newest, with ages compared by powers of two. The lowest key goes first. */
static i64 deletion_key(const World *w, Replay *r, i32 pod, const i32 *siblings) {
    i32 node = w->where[pod];
    if (node == NOWHERE) return pod;
    i64 age = r->now - r->started[pod], octave = age > 0 ? 64 - __builtin_clzll((u64)age) : 0;
    i64 apart = 1024 - (siblings[node] < 1023 ? siblings[node] : 1023);
    return apart << 48 | octave << 41 | (i64)(draw(r) % 512) << 32 | pod;
}

static void scale_in(World *w, Replay *r, i32 workload, i32 surplus) {
    i32 *pods = r->pod_list, *siblings = r->node_list, count = 0, waiting = 0;
    for (i32 m = r->first_member[workload + 1] - 1; m >= r->first_member[workload]; m--)
        if (r->live[r->member[m]]) pods[count++] = r->member[m];
    if (!r->in_order[workload] && surplus < count) {
        for (i32 i = 0; i < count; i++)
            if (w->where[pods[i]] != NOWHERE) siblings[w->where[pods[i]]] = 0;
        for (i32 i = 0; i < count; i++)
            if (w->where[pods[i]] != NOWHERE) siblings[w->where[pods[i]]]++;
        for (i32 i = 0; i < count; i++) r->keys[i] = deletion_key(w, r, pods[i], siblings);
        qsort(r->keys, count, sizeof(i64), ascending);
        for (i32 i = 0; i < surplus; i++) pods[i] = (i32)(r->keys[i] & INT32_MAX);
    }
    bool any_waited = false;
    for (i32 i = 0; i < surplus && i < count; i++) {
        i32 node = w->where[pods[i]];
        if (node == NOWHERE) any_waited = true;
        else r->last_pod_event[node] = r->now;
        lift_pod(w, pods[i]);
        r->live[pods[i]] = false;
    }
    for (i32 i = 0; any_waited && i < r->waiting; i++)
        if (r->live[r->queue[i]]) r->queue[waiting++] = r->queue[i];
    if (any_waited) r->waiting = waiting;
    w->work += 20 * count;
}

/* Give each workload the replicas that it wants, in any order. Return how many had to change. */
i32 scale_workloads(World *w, Replay *r, const i32 *wanted) {
    i32 *changed = r->pod_list + r->members + r->workloads, count = 0;
    for (i32 workload = 0; workload < r->workloads; workload++)
        if (wanted[workload] != r->replicas[workload]) append_shuffled(r, changed, count++, workload);
    for (i32 i = 0; i < count; i++) {
        i32 workload = changed[i], more = wanted[workload] - r->replicas[workload];
        r->replicas[workload] = wanted[workload];
        if (more < 0) scale_in(w, r, workload, -more);
        for (i32 m = r->first_member[workload]; more > 0 && m < r->first_member[workload + 1]; m++)
            if (!r->live[r->member[m]]) start(w, r, r->member[m]), more--;
    }
    if (count) schedule_waiting(w, r);
    w->work += r->workloads;
    return count;
}

/* Cordon the nodes, let the scheduler place their pods' successors, and delete the nodes. */
void drain_nodes(World *w, Replay *r, const i32 *nodes, i32 count) {
    list_pods(w, r);
    for (i32 i = 0; i < count; i++) set_state(w, nodes[i], CORDONED);
    for (i32 i = 0; i < count; i++) {
        for (i32 pod = r->first_on[nodes[i]]; pod != NOWHERE; pod = r->next_on[pod]) {
            r->evictions[r->workload_of[pod]]++;
            r->outages += r->replicas[r->workload_of[pod]] == 1;
            lift_pod(w, pod);
            start(w, r, pod);
        }
        r->first_on[nodes[i]] = NOWHERE;
    }
    for (i32 i = 0; i < count; i++) close_node(w, nodes[i]);
    schedule_waiting(w, r);
}
