/* The default profile's scores for the nodes in w->found, summed with its weights in w->totals. */
#include <math.h>

#include "kernel.h"

enum { MIB = 1 << 20 };

typedef struct { const Rule *first, *end; } Rules;

/* A class's score rules are sorted by kind. */
static Rules rules_of_kind(const World *w, const Class *class, i32 kind) {
    const Rule *first = w->rules + class->scores, *last = w->rules + class->end;
    while (first < last && first->kind < kind) first++;
    const Rule *end = first;
    while (end < last && end->kind == kind) end++;
    return (Rules){first, end};
}

static inline i64 least_allocated(const World *w, const i64 *wants, i32 node) {
    i64 sum = 0, counted = 0;
    for (i64 r = CPU; r <= MEMORY; r++) {
        i64 allocatable = w->allocatable[r * w->room + node];
        i64 left = allocatable - w->scored[r * w->room + node] - wants[w->resources + r];
        counted += allocatable != 0;
        /* Exact below 80 TiB, and faster than dividing integers. */
        if (left > 0) sum += (i64)((double)(100 * left) / (double)allocatable);
    }
    return counted == 2 ? sum / 2 : sum;
}

static inline i64 balance(const World *w, i32 node, i64 cpu, i64 memory) {
    i64 all_cpu = w->allocatable[node], all_memory = w->allocatable[w->room + node];
    if (!all_cpu || !all_memory) return 100;
    double cpu_share = (double)(all_cpu - w->free[node] + cpu) / (double)all_cpu;
    double memory_share = (double)(all_memory - w->free[w->room + node] + memory) / (double)all_memory;
    double gap = (cpu_share < 1 ? cpu_share : 1) - (memory_share < 1 ? memory_share : 1);
    return (i64)((1 - fabs(gap / 2)) * 100);
}

static inline i32 resource_scores(const World *w, const i64 *wants, i32 node) {
    i64 score = least_allocated(w, wants, node);
    if (!wants[CPU] && !wants[MEMORY]) return (i32)score;
    i64 with_pod = balance(w, node, wants[CPU], wants[MEMORY]);
    if (w->scores_balance_change) with_pod = 50 + (50 + with_pod - balance(w, node, 0, 0)) / 2;
    return (i32)(score + with_pod);
}

/* Also the full marks for taints, from which score_profiles subtracts. */
static void score_resources(World *w, i32 pod, i32 count) {
    i32 scored_as = class_of(w, pod)->scored_as, row = scored_as + 1;
    const i64 *wants = w->amounts + scored_as * (w->resources + 2);
    for (i32 i = 0; i < count; i++) {
        Memo *memo = &w->memos[w->found[i]];
        if (memo->row != row) *memo = (Memo){row, resource_scores(w, wants, w->found[i])};
        w->totals[i] = memo->score + TAINT_WEIGHT * 100;
    }
}

/* Add `weight` times each node's share, in percent, of the highest value in a row of w->weights. */
static void score_profiles(World *w, Rules rules, i32 count, i64 weight) {
    if (rules.first == rules.end) return;
    const i32 *values = w->weights + rules.first->group * w->profiles;
    i64 most = 0;
    for (i32 i = 0; i < count; i++)
        if (values[w->profile[w->found[i]]] > most) most = values[w->profile[w->found[i]]];
    for (i32 i = 0; most && i < count; i++)
        w->totals[i] += weight * (100 * (i64)values[w->profile[w->found[i]]] / most);
}

/* The distinct values of a key among the nodes that are not ignored; a missing one is a value. */
static i32 domains_found(World *w, const i32 *domain, const double *sums, i32 count) {
    i32 distinct = 0, *seen = w->seen + 1, *values = w->touched + w->touched_count;
    for (i32 i = 0; i < count; i++) {
        if (sums[i] < 0) continue;
        i32 own = domain[w->found[i]];
        if (!seen[own]) seen[own] = 1, values[distinct++] = own;
    }
    for (i32 i = 0; i < distinct; i++) seen[values[i]] = 0;
    return distinct;
}

static void score_spread(World *w, Rules rules, i32 pod, i32 count) {
    if (rules.first == rules.end) return;
    double *sums = w->sums; /* negative for a node that is ignored */
    i32 counted = count;
    for (i32 i = 0; i < count; i++) sums[i] = 0;
    for (const Rule *rule = rules.first; rule < rules.end; rule++)
        for (i32 i = 0; (rule->extra & NEEDS_KEYS) && i < count; i++)
            if (sums[i] == 0 && w->domain[rule->key * w->room + w->found[i]] == NO_DOMAIN)
                sums[i] = -1, counted--;

    for (const Rule *rule = rules.first; rule < rules.end; rule++) {
        const i32 *domain = w->domain + rule->key * w->room;
        const i32 *counts = tally(w, rule, 0, pod, INT32_MIN);
        i32 domains = rule->extra & BY_HOSTNAME ? counted : domains_found(w, domain, sums, count);
        double weight = w->logarithms[domains + 2];
        for (i32 i = 0; i < count; i++) {
            i32 own = domain[w->found[i]];
            if (sums[i] >= 0 && own != NO_DOMAIN) sums[i] += counts[own] * weight + (rule->amount - 1);
        }
        clear_tallies(w);
    }

    i64 least = INT64_MAX, most = 0;
    for (i32 i = 0; i < count; i++) {
        if (sums[i] < 0) continue;
        i64 rounded = (i64)(sums[i] + 0.5);
        least = rounded < least ? rounded : least;
        most = rounded > most ? rounded : most;
    }
    for (i32 i = 0; i < count; i++) {
        double share = (double)(100 * (most + least - (i64)(sums[i] + 0.5))) / (double)(most ? most : 1);
        if (sums[i] >= 0) w->totals[i] += SPREAD_WEIGHT * (most ? (i64)share : 100);
    }
}

static void score_pod_affinity(World *w, Rules rules, i32 pod, i32 count) {
    if (rules.first == rules.end) return;
    double *sums = w->sums, least = INFINITY, most = -INFINITY;
    for (i32 i = 0; i < count; i++) sums[i] = 0;
    for (const Rule *rule = rules.first; rule < rules.end; rule++) {
        const i32 *counts = tally(w, rule, 0, pod, INT32_MIN);
        for (i32 i = 0; i < count; i++) {
            i32 domain = w->domain[rule->key * w->room + w->found[i]];
            if (domain != NO_DOMAIN) sums[i] += (double)rule->amount * counts[domain];
        }
        clear_tallies(w);
    }
    for (i32 i = 0; i < count; i++) {
        least = sums[i] < least ? sums[i] : least;
        most = sums[i] > most ? sums[i] : most;
    }
    for (i32 i = 0; most > least && i < count; i++)
        w->totals[i] += POD_AFFINITY_WEIGHT * (i64)(100 * ((sums[i] - least) / (most - least)));
}

static inline bool has_image(const World *w, i32 image, i32 node) {
    return node < w->first_added && w->image_nodes[image * w->image_words + node / 64] >> node % 64 & 1;
}

static i64 image_holders(const World *w, i32 image) {
    i64 holders = 0;
    for (i64 word = 0; word < w->image_words; word++)
        holders += __builtin_popcountll(w->image_nodes[image * w->image_words + word] & w->live_bits[word]);
    return holders;
}

static void score_images(World *w, Rules rules, i32 count) {
    if (rules.first == rules.end) return;
    double *sums = w->sums;
    for (i32 i = 0; i < count; i++) sums[i] = 0;
    for (const Rule *rule = rules.first; rule < rules.end; rule++) {
        double share = (double)image_holders(w, rule->group) / (double)w->live_count;
        i64 size = (i64)((double)w->image_sizes[rule->group] * share);
        for (i32 i = 0; i < count; i++)
            if (has_image(w, rule->group, w->found[i])) sums[i] += (double)size;
    }
    i64 least = 23 * MIB, most = (i64)1000 * MIB * rules.first->amount;
    for (i32 i = 0; i < count; i++) {
        i64 sum = (i64)sums[i];
        if (sum > least) w->totals[i] += 100 * ((sum < most ? sum : most) - least) / (most - least);
    }
}

void score_found(World *w, i32 pod, i32 count) {
    const Class *class = class_of(w, pod);
    score_resources(w, pod, count);
    score_profiles(w, rules_of_kind(w, class, TAINT_SCORE), count, -TAINT_WEIGHT);
    score_profiles(w, rules_of_kind(w, class, PREFER_NODES), count, NODE_AFFINITY_WEIGHT);
    score_spread(w, rules_of_kind(w, class, SOFT_SPREAD), pod, count);
    score_pod_affinity(w, rules_of_kind(w, class, PREFER_PODS), pod, count);
    score_images(w, rules_of_kind(w, class, IMAGE), count);
    w->work += 30 + count * (6 + 3 * (class->end - class->scores));
}
