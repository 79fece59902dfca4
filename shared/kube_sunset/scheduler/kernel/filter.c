/* Which nodes a pod may go to. */
#include "kernel.h"

/* The most matching pods that a domain may hold and still take this one. */
static i32 spread_limit(World *w, const Rule *rule, i64 first_touched) {
    i32 occupied = (i32)(w->touched_count - first_touched), least = INT32_MAX;
    for (i64 t = first_touched; t < w->touched_count; t++)
        if (w->tallies[w->touched[t]] < least) least = w->tallies[w->touched[t]];
    i32 domains = count_domains(w, &w->scopes[rule->scope]);
    bool has_empty_domain = occupied < domains || domains < rule->extra || !occupied;
    return rule->amount + (has_empty_domain ? 0 : least);
}

/* Fill w->checks, one for each of the pod's filter rules, and return how many there are. */
static i32 prepare_checks(World *w, i32 pod, i32 least_priority) {
    const Class *class = class_of(w, pod);
    const Rule *rules = w->rules + class->filters;
    i32 count = class->scores - class->filters;
    bool has_peers = false;
    for (i32 i = 0; i < count; i++) {
        i64 first_touched = w->touched_count;
        Check *check = &w->checks[i];
        i32 *counts = tally(w, &rules[i], i, pod, least_priority);
        *check = (Check){w->domain + rules[i].key * w->room, counts, 0, INT32_MAX, false};
        if (rules[i].kind == AVOID) check->most = 0;
        if (rules[i].kind == SPREAD) check->most = spread_limit(w, &rules[i], first_touched);
        if (rules[i].kind == JOIN) has_peers |= w->touched_count > first_touched;
        check->needs_key = rules[i].kind == SPREAD || rules[i].kind == JOIN;
    }
    /* The first pod of a set that attracts itself may go anywhere. */
    for (i32 i = 0; i < count; i++)
        if (rules[i].kind == JOIN) w->checks[i].least = has_peers || !rules[i].amount;
    return count;
}

static inline bool passes(const Check *check, i32 node) {
    i32 domain = check->domain[node];
    if (domain == NO_DOMAIN) return !check->needs_key;
    return check->least <= check->tally[domain] && check->tally[domain] <= check->most;
}

static inline bool passes_all(const World *w, i32 checks, i32 node) {
    for (i32 i = 0; i < checks; i++)
        if (!passes(&w->checks[i], node)) return false;
    return true;
}

/* How much more of a resource the pod takes there: an attached volume needs no second slot. */
static i64 needs(const World *w, i32 pod, i64 resource, i32 node) {
    const Class *class = class_of(w, pod);
    i64 amount = asks(w, pod)[resource];
    for (i32 i = 0; i < class->scores - class->filters; i++) {
        const Rule *rule = &w->rules[class->filters + i];
        amount -= rule->kind == SHARED_VOLUME && rule->amount == resource && w->checks[i].tally[node];
    }
    return amount;
}

static inline bool has_other_resources(const World *w, i32 pod, const i64 *wants, i32 node) {
    for (i64 r = PODS; r < w->resources; r++) {
        i64 free = w->free[r * w->room + node];
        if (!wants[r] || wants[r] <= free) continue;
        i64 amount = needs(w, pod, r, node);
        if (amount && amount > free) return false;
    }
    return true;
}

enum { RUN = 64 };

/* `nodes` may be w->found itself if `start` is 0. */
static i32 scan(World *w, i32 pod, const i32 *nodes, i32 count, i32 start, i32 enough) {
    const i64 *wants = asks(w, pod), *free_cpu = w->free, *free_memory = w->free + w->room;
    /* A node that is overcommitted on a resource still takes a pod that asks for none. */
    i64 cpu = wants[CPU] ? wants[CPU] : INT64_MIN;
    i64 memory = wants[MEMORY] ? wants[MEMORY] : INT64_MIN;
    const bool *mask = w->masks + class_of(w, pod)->mask * w->profiles;
    const i32 *profile = w->profile;
    i32 checks = prepare_checks(w, pod, INT32_MIN), found = 0, visited = 0, at = start;
    while (visited < count && found < enough) {
        /* Most nodes fail on room, unpredictably, so a run of them is sifted without a branch. */
        i32 run = count - (at > visited ? at : visited), roomy[RUN], sifted = 0, last = 0;
        run = run < RUN ? run : RUN;
        for (i32 i = 0; i < run; i++) {
            i32 node = nodes[at + i];
            roomy[sifted] = i;
            sifted += (cpu <= free_cpu[node]) & (memory <= free_memory[node]) & mask[profile[node]];
        }
        for (i32 i = 0; i < sifted && found < enough; i++) {
            i32 node = nodes[at + (last = roomy[i])];
            bool fits = has_other_resources(w, pod, wants, node) && passes_all(w, checks, node);
            if (fits) w->found[found++] = node;
        }
        visited += found < enough ? run : last + 1;
        at = at + run == count ? 0 : at + run;
    }
    clear_tallies(w);
    w->cursor += visited;
    w->work += 30 + visited + 3 * found;
    return found;
}

/* Seat or unseat the pods nominated to `node` that this pod may not displace. They count only
 * while that node is judged, so they never lift the least count of a spread constraint for others. */
static bool seat_nominees(World *w, i32 pod, i32 node, bool seat) {
    bool any = false;
    for (i64 i = 0; i < w->nominee_count; i++) {
        i32 nominee = w->nominees[i];
        if (w->pods[nominee].nominated != node || nominee == pod || w->replaced[nominee]) continue;
        if (class_of(w, nominee)->priority < class_of(w, pod)->priority) continue;
        if (seat) put_pod(w, nominee, node, false);
        else lift_pod(w, nominee);
        any = true;
    }
    w->work += w->nominee_count / 4;
    return any;
}

static bool fits_beside_nominees(World *w, i32 pod, i32 node) {
    if (!seat_nominees(w, pod, node, true)) return true;
    /* A scan writes to both of these. */
    i32 first = w->found[0];
    i64 cursor = w->cursor;
    bool fits = scan(w, pod, &node, 1, 0, 1);
    w->found[0] = first;
    w->cursor = cursor;
    seat_nominees(w, pod, node, false);
    return fits;
}

/* Put up to `enough` feasible nodes in w->found, looking from position `start` of `nodes`. */
i32 find_feasible(World *w, i32 pod, const i32 *nodes, i32 count, i32 start, i32 enough) {
    if (!w->nominee_count) return scan(w, pod, nodes, count, start, enough);
    i32 found = scan(w, pod, nodes, count, start, enough + (i32)w->nominee_count), kept = 0;
    for (i32 i = 0; i < found && kept < enough; i++)
        if (fits_beside_nominees(w, pod, w->found[i])) w->found[kept++] = w->found[i];
    return kept;
}

/* Whether the pod's filter rules pass on a node, whatever its room, labels and state. */
bool rules_allow(World *w, i32 pod, i32 node) {
    bool allowed = passes_all(w, prepare_checks(w, pod, INT32_MIN), node);
    clear_tallies(w);
    return allowed;
}

/* Whether its spread over zones closes every node to the pod, however much room there were. */
bool spread_forbids(World *w, i32 pod) {
    const Class *class = class_of(w, pod);
    const Rule *rules = w->rules + class->filters;
    const bool *mask = w->masks + class->mask * w->profiles;
    i32 checks = prepare_checks(w, pod, INT32_MIN), spreads = 0;
    for (i32 i = 0; i < checks; i++)
        if (rules[i].kind == SPREAD && rules[i].key != w->hostname_key) w->checks[spreads++] = w->checks[i];
    bool forbids = spreads > 0;
    for (i32 node = 0; node < w->node_count && forbids; node++)
        forbids = w->state[node] != OPEN || !mask[w->profile[node]] || !passes_all(w, spreads, node);
    clear_tallies(w);
    return forbids;
}

/* Whether some node might take the pod once its lower-priority pods were removed. */
bool preemption_would_help(World *w, i32 pod) {
    const Class *class = class_of(w, pod);
    const bool *mask = w->masks + class->mask * w->profiles;
    i32 checks = prepare_checks(w, pod, class->priority);
    bool helps = false;
    for (i32 node = 0; node < w->node_count && !helps; node++)
        helps = w->state[node] == OPEN && mask[w->profile[node]] && passes_all(w, checks, node);
    clear_tallies(w);
    return helps;
}

static i32 terminating_beside(const World *w, const Rule *rule, i32 node) {
    const i32 *domain = w->domain + rule->key * w->room;
    i32 count = 0;
    for (i32 g = w->group_start[rule->group]; g < w->group_start[rule->group + 1]; g++) {
        const Class *member = &w->classes[w->group_classes[g]];
        for (i32 p = member->first_pod; p < member->end_pod; p++) {
            i32 peer = w->class_pods[p], at = w->where[peer];
            if (!w->pods[peer].terminating || w->replaced[peer] || at == NOWHERE) continue;
            count += w->state[at] != GONE && domain[at] == domain[node];
        }
    }
    return count;
}

/* Whether the pod's required affinity is met there only by pods that may be gone at any moment. */
i32 joins_only_terminating(World *w, i32 pod, i32 node) {
    const Class *class = class_of(w, pod);
    bool only = false;
    for (const Rule *rule = w->rules + class->filters; rule < w->rules + class->scores; rule++) {
        i32 leaving = rule->kind == JOIN ? terminating_beside(w, rule, node) : 0;
        if (!leaving) continue;
        only |= tally(w, rule, 0, pod, INT32_MIN)[w->domain[rule->key * w->room + node]] == leaving;
        clear_tallies(w);
    }
    return only;
}

/* For each filter rule and node, whether the node passes, with and without its nominees. */
void judge_rules(World *w, i32 pod, bool *passed) {
    i32 checks = prepare_checks(w, pod, INT32_MIN);
    for (i32 i = 0; i < checks; i++)
        for (i32 node = 0; node < w->node_count; node++)
            passed[i * w->node_count + node] = passes(&w->checks[i], node);
    clear_tallies(w);
    for (i64 n = 0; n < w->nominee_count; n++) {
        i32 node = w->pods[w->nominees[n]].nominated;
        if (!seat_nominees(w, pod, node, true)) continue;
        prepare_checks(w, pod, INT32_MIN);
        for (i32 i = 0; i < checks; i++) passed[i * w->node_count + node] &= passes(&w->checks[i], node);
        clear_tallies(w);
        seat_nominees(w, pod, node, false);
    }
}

/* Every node that passes every filter, in w->found. */
i32 filter_all(World *w, i32 pod) {
    bool tolerant = class_of(w, pod)->flags & TOLERATES_CORDON;
    i32 count = 0;
    for (i32 node = 0; node < w->node_count; node++)
        if (w->state[node] == OPEN || (tolerant && w->state[node] < LOST)) w->found[count++] = node;
    return find_feasible(w, pod, w->found, count, 0, count);
}
