/* Find the pods that cannot count on returning to their own zone.
 *
 * A pod with zone anti-affinity, or in a spread of maxSkew 1 that is even, may always return,
 * wherever its peers have landed. For any other pod with a rule about zones, that depends on chance.
 */
#include <stdlib.h>

#include "kernel.h"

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

static bool depends_on_peers(const World *w, i32 pod, i32 hostname_key) {
    const Class *class = class_of(w, pod);
    for (const Rule *rule = w->rules + class->filters; rule < w->rules + class->scores; rule++)
        if (rule->kind == JOIN || (rule->kind == SPREAD && rule->key != hostname_key && !stays_even(w, rule)))
            return true;
    return false;
}

/* Flag them among `pods`. Of an uneven spread, only the surplus is flagged: it is moved to one of
 * `examples`, a few nodes from each zone, before the next pod is judged. The world is left as it was. */
EXPORT void find_wanderers(World *w, const i32 *pods, i32 count, const i32 *examples,
                           i32 example_count, i32 hostname_key, u8 *wanders) {
    Saved *start = save_state(w);
    for (i32 i = 0; i < count; i++) {
        i32 pod = pods[i], node = w->where[pod];
        if ((wanders[i] = depends_on_peers(w, pod, hostname_key))) continue;
        lift_pod(w, pod);
        wanders[i] = !rules_allow(w, pod, node);
        for (i32 e = 0; wanders[i] && e < example_count; e++)
            if (rules_allow(w, pod, examples[e])) {
                node = examples[e];
                break;
            }
        put_pod(w, pod, node, false);
    }
    restore_state(w, start);
    free(start);
}
