/* Counting a group's pods by topology domain.
 *
 * Counts are not kept between placements. Walking a group's few pods costs less than a table
 * of every selector by every node, and it leaves nothing to undo.
 */
#include "kernel.h"

static bool in_scope(const World *w, const Scope *scope, i32 node) {
    return w->masks[scope->mask * w->profiles + w->profile[node]]
        && !(scope->skips_cordoned && w->state[node] >= CORDONED);
}

/* What counting by one rule reads, gathered once. */
typedef struct {
    const u8 *state;
    const i32 *domain, *profile;
    const bool *scope; /* by profile; null if every node counts */
    i32 *counts, *touched, first, least_absent;
} Counter;

static inline void count_on(Counter *c, i32 node, i32 pods) {
    if (node == NOWHERE || c->state[node] >= c->least_absent) return;
    i32 domain = c->domain[node];
    if (domain == NO_DOMAIN || (c->scope && !c->scope[c->profile[node]])) return;
    *c->touched = c->first + domain;
    c->touched += !c->counts[domain];
    c->counts[domain] += pods;
}

/* Fill scratch row `slot`. If `pod` is still on a node, it is there as its own terminating
 * predecessor, which spread constraints alone do not count. In a surge it still runs. */
i32 *tally(World *w, const Rule *rule, i32 slot, i32 pod, i32 least_priority) {
    const Scope *scope = rule->scope >= 0 ? &w->scopes[rule->scope] : NULL;
    i32 first = (i32)(slot * w->domain_room);
    Counter c = {w->state, w->domain + rule->key * w->room, w->profile,
                 scope ? w->masks + scope->mask * w->profiles : NULL, w->tallies + first,
                 w->touched + w->touched_count, first, scope && scope->skips_cordoned ? CORDONED : GONE};
    const i32 *class_pods = w->class_pods, *where = w->where, self = w->surging ? NOWHERE : pod;
    for (i32 g = w->group_start[rule->group]; g < w->group_start[rule->group + 1]; g++) {
        const Class member = w->classes[w->group_classes[g]];
        if (member.priority < least_priority) continue;
        w->work += 2 * (1 + member.end_pod - member.first_pod);
        for (i32 p = member.first_pod; p < member.end_pod; p++) {
            i32 other = class_pods[p];
            if (scope && (other == self || (w->pods[other].terminating && !w->replaced[other]))) continue;
            count_on(&c, where[other], 1);
        }
        if (member.daemon_row < 0) continue;
        for (i32 node = (i32)w->first_added; node < w->node_count; node++) {
            i32 daemons = w->daemon_counts[member.daemon_row * w->offers + w->offer_of[node]];
            if (daemons) count_on(&c, node, daemons);
        }
    }
    w->touched_count = c.touched - w->touched;
    return c.counts;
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
