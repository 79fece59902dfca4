/* Counting a group's pods by topology domain.
 *
 * Counts are not kept between placements. Walking a group's few pods costs less than a table
 * of every selector by every node, and it leaves nothing to undo.
 */
#include "kernel.h"

static bool in_scope(const World *w, const Scope *scope, i32 node) {
    return w->masks[scope->mask * w->profiles + w->profile[node]]
        && !(scope->skips_cordoned && w->state[node] == CORDONED);
}

static inline void count_on(World *w, const Rule *rule, i32 *counts, i32 node, i32 pods) {
    if (node == NOWHERE || w->state[node] == GONE) return;
    i32 domain = w->domain[rule->key * w->room + node];
    if (domain == NO_DOMAIN) return;
    if (rule->scope >= 0 && !in_scope(w, &w->scopes[rule->scope], node)) return;
    if (!counts[domain]) w->touched[w->touched_count++] = (i32)(counts - w->tallies) + domain;
    counts[domain] += pods;
}

/* Fill scratch row `slot`. If `pod` is still on a node, it is there as its own terminating
 * predecessor, which spread constraints alone do not count. */
i32 *tally(World *w, const Rule *rule, i32 slot, i32 pod, i32 least_priority) {
    i32 *counts = w->tallies + slot * w->domain_room;
    bool running_only = rule->scope >= 0;
    for (i32 g = w->group_start[rule->group]; g < w->group_start[rule->group + 1]; g++) {
        const Class *member = &w->classes[w->group_classes[g]];
        if (member->priority < least_priority) continue;
        w->work += 2 * (1 + member->end_pod - member->first_pod);
        for (i32 p = member->first_pod; p < member->end_pod; p++) {
            i32 other = w->class_pods[p];
            bool terminating = other == pod || (w->pods[other].terminating && !w->replaced[other]);
            if (!(running_only && terminating)) count_on(w, rule, counts, w->where[other], 1);
        }
        if (member->daemon_row < 0) continue;
        for (i32 node = (i32)w->first_added; node < w->node_count; node++) {
            i32 daemons = w->daemon_counts[member->daemon_row * w->offers + w->offer_of[node]];
            if (daemons) count_on(w, rule, counts, node, daemons);
        }
    }
    return counts;
}

void clear_tallies(World *w) {
    while (w->touched_count) w->tallies[w->touched[--w->touched_count]] = 0;
}

i32 count_domains(World *w, Scope *scope) {
    if (scope->epoch == w->epoch) return scope->domains;
    const i32 *domain = w->domain + scope->key * w->room;
    scope->epoch = w->epoch;
    scope->domains = 0;
    for (i32 node = 0; node < w->node_count; node++) {
        if (w->state[node] == GONE || domain[node] == NO_DOMAIN || w->seen[domain[node]]) continue;
        if (in_scope(w, scope, node)) scope->domains += w->seen[domain[node]] = 1;
    }
    for (i32 node = 0; node < w->node_count; node++)
        if (domain[node] != NO_DOMAIN) w->seen[domain[node]] = 0;
    w->work += 2 * w->node_count;
    return scope->domains;
}
