/* Local search over the fleet and the order of operations, judged by the scheduler itself.
 *
 * A walker keeps its cost under a target and minimises the worth of the pods that are stranded in
 * a few fixed runs. When none is, fresh runs test it, and one that fails joins the fixed ones.
 */
#include <math.h>
#include <string.h>

#include "kernel.h"

enum { DESCENT_SAMPLES = 120 };

typedef struct {
    World *w;
    Walk *walk;
    Saved start;
    i32 *retired, *slot_offer, *order, *backup;
    Op *ops;
    i32 *positions, *landed; /* for each operation: its place in the order, and its result */
    i32 op_count, first_move, items, size, culprit, trials;
} Walker;

static i32 below(Walker *k, i64 count) { return (i32)(mix(k->walk->random++) % (u64)count); }
static double uniform(Walker *k) { return (mix(k->walk->random++) >> 11) * 0x1p-53; }

static void write_script(Walker *k) {
    const Walk *s = k->walk;
    i32 count = 0;
    for (i32 node = 0; node < s->nodes; node++)
        if (k->retired[node]) k->ops[count++] = (Op){s->empty[node] ? OP_DELETE : OP_CORDON, s->node_ids[node]};
    k->first_move = count;
    for (i32 at = 0; at < k->items; at++) {
        i32 item = k->order[at];
        k->positions[count] = at;
        if (item < s->pods && k->retired[s->homes[item]])
            k->ops[count++] = (Op){OP_EVICT, s->pod_ids[item]};
        if (item >= s->pods && k->slot_offer[item - s->pods] != UNUSED)
            k->ops[count++] = (Op){OP_ADD, s->offer_ids[k->slot_offer[item - s->pods]]};
    }
    k->op_count = count;
    k->w->work += k->items;
}

static double total(const Walker *k, const double *columns) {
    double sum = 0;
    for (i32 node = 0; node < k->walk->nodes; node++) sum += k->retired[node] ? columns[node] : 0;
    for (i32 slot = 0; slot < k->walk->slots; slot++)
        if (k->slot_offer[slot] != UNUSED) sum += columns[k->walk->nodes + k->slot_offer[slot]];
    k->w->work += 5 + (k->walk->nodes + k->walk->slots) / 2;
    return sum;
}

/* What commitments leave unused, in the present state or with no change at all. */
static double unused(const Walker *k, bool changed) {
    const Walk *s = k->walk;
    double overall = 0, families = 0;
    for (i64 row = 0; row < s->covers; row++) {
        double beyond = (changed ? total(k, s->covered + row * (s->nodes + s->offers)) : 0) - s->excess[row];
        if (beyond > 0) *(row ? &families : &overall) += beyond;
    }
    return overall > families ? overall : families;
}

static double cost_of(const Walker *k) { return total(k, k->walk->costs) + (unused(k, true) - unused(k, false)); }

static bool within_limits(const Walker *k) {
    const Walk *s = k->walk;
    for (i64 row = 0; row < s->rows; row++)
        if (total(k, s->limits + row * (s->nodes + s->offers)) > s->bounds[row]) return false;
    return true;
}

/* The worth of the pods stranded in one run. `culprit` becomes one of them. */
static double run(Walker *k, u64 seed, i32 *culprit) {
    double lost = 0;
    k->trials++;
    if (run_script(k->w, k->ops, k->op_count, luck_of(seed), k->landed, k->op_count))
        for (i32 i = k->first_move; i < k->op_count; i++) {
            if (k->landed[i] != NOWHERE) continue;
            i32 item = k->order[k->positions[i]];
            lost += k->walk->worth[item];
            if (uniform(k) * lost < k->walk->worth[item]) *culprit = item;
        }
    restore_state(k->w, k->start);
    return lost;
}

static double energy(Walker *k, double give_up, i32 *culprit) {
    double lost = 0;
    write_script(k);
    for (i32 i = 0; i < k->walk->fixed_runs && lost <= give_up; i++) lost += run(k, k->walk->seeds[i], culprit);
    return lost;
}

static bool holds_in_fresh_runs(Walker *k) {
    Walk *s = k->walk;
    for (i64 i = 0; i < s->streak; i++) {
        u64 seed = s->next_seed++;
        if (run(k, seed, &k->culprit) == 0) continue;
        memmove(s->seeds + 1, s->seeds, (MOST_FIXED_RUNS - 1) * sizeof(u64));
        s->fixed_runs += s->fixed_runs < MOST_FIXED_RUNS;
        s->seeds[0] = seed;
        return false;
    }
    return true;
}

static i32 position_of(const Walker *k, i32 item) {
    i32 at = 0;
    while (k->order[at] != item) at++;
    return at;
}

static void shift(Walker *k, i32 from, i32 to) {
    i32 item = k->order[from];
    if (from < to) memmove(k->order + from, k->order + from + 1, (to - from) * sizeof(i32));
    else memmove(k->order + to + 1, k->order + to, (from - to) * sizeof(i32));
    k->order[to] = item;
}

/* Needs the script of the present state. */
static i32 any_position(Walker *k) {
    return k->positions[k->first_move + below(k, k->op_count - k->first_move)];
}

static void change_order(Walker *k) {
    i32 choice = below(k, 10), first = any_position(k), second = any_position(k);
    i32 culprit = position_of(k, k->culprit);
    if (choice < 5) first = culprit;
    if (choice < 3) second = below(k, culprit + 1);
    if (choice < 4 || choice >= 8) {
        shift(k, first, second);
    } else {
        i32 item = k->order[first];
        k->order[first] = k->order[second];
        k->order[second] = item;
    }
}

/* A random node whose flag is `retired`, or a slot that is used or not; -1 if there is none. */
static i32 any_node(Walker *k, bool retired) {
    for (i32 tries = 0; tries < 4 * k->walk->nodes; tries++) {
        i32 node = below(k, k->walk->nodes);
        if (k->retired[node] == retired) return node;
    }
    return -1;
}

static i32 any_slot(Walker *k, bool used) {
    for (i32 tries = 0; tries < 4 * k->walk->slots; tries++) {
        i32 slot = below(k, k->walk->slots);
        if ((k->slot_offer[slot] != UNUSED) == used) return slot;
    }
    return -1;
}

/* An offer that costs about this much, or a little less. */
static i32 offer_near(Walker *k, double price) {
    const double *prices = k->walk->costs + k->walk->nodes;
    i32 low = 0, high = 0;
    while (high < k->walk->offers && prices[high] <= price) high++;
    while (low < high - 1 && prices[low] < 0.6 * prices[high - 1]) low++;
    return high ? low + below(k, high - low) : UNUSED;
}

/* Give up one host or none, then spend what is left under the target on one or two others. */
static void change_fleet(Walker *k) {
    Walk *s = k->walk;
    i32 freed = -1, choice = below(k, 8);
    for (i32 losses = choice == 0 ? 0 : choice < 7 ? 1 : 2; losses; losses--) {
        i32 slot = below(k, 3) ? any_slot(k, true) : -1, node = slot < 0 ? any_node(k, false) : -1;
        if (slot >= 0) k->slot_offer[freed = slot] = UNUSED;
        if (node >= 0) k->retired[node] = true;
    }
    for (i32 gains = 0; gains < 2; gains++) {
        double left = s->target - cost_of(k);
        if (s->offers && below(k, 4)) {
            i32 slot = freed >= 0 ? freed : any_slot(k, false);
            if (slot < 0) continue;
            k->slot_offer[slot] = offer_near(k, gains || below(k, 3) ? left : left * uniform(k));
            if (freed < 0) shift(k, position_of(k, (i32)s->pods + slot), below(k, k->items));
            freed = -1;
        } else {
            bool blame = k->culprit >= 0 && k->culprit < s->pods && !below(k, 4);
            i32 node = blame ? s->homes[k->culprit] : any_node(k, true);
            if (node < 0 || !k->retired[node]) continue;
            k->retired[node] = false;
            if (s->covers ? cost_of(k) > s->target : -s->costs[node] > left) k->retired[node] = true;
        }
    }
}

static void back_up(Walker *k) { memcpy(k->backup, k->retired, k->size * sizeof(i32)); }
static void go_back(Walker *k) { memcpy(k->retired, k->backup, k->size * sizeof(i32)); }

/* Get under the target by changes that give up as little as they can. */
static bool descend(Walker *k) {
    const Walk *s = k->walk;
    i32 *best = s->copies + k->size;
    double cost = cost_of(k);
    while (cost > s->target) {
        double best_cost = cost;
        back_up(k);
        for (i32 sample = 0; sample < DESCENT_SAMPLES; sample++, go_back(k)) {
            change_fleet(k);
            double changed = cost_of(k);
            bool better = best_cost > s->target ? changed < best_cost
                                                : changed <= s->target && changed > best_cost;
            if (!better || !within_limits(k)) continue;
            best_cost = changed;
            memcpy(best, k->retired, k->size * sizeof(i32));
        }
        if (best_cost == cost) break;
        cost = best_cost;
        memcpy(k->retired, best, k->size * sizeof(i32));
    }
    return cost <= s->target;
}

static bool search(Walker *k) {
    const Walk *s = k->walk;
    i64 work_limit = k->w->work + s->work_limit;
    double now = energy(k, INFINITY, &k->culprit);
    while (k->w->work < work_limit && k->trials < s->trial_limit) {
        write_script(k);
        if (now == 0) {
            if (holds_in_fresh_runs(k)) return true;
            now = energy(k, INFINITY, &k->culprit);
            continue;
        }
        back_up(k);
        bool allowed = true;
        if (below(k, 3)) change_order(k);
        else change_fleet(k), allowed = cost_of(k) <= s->target && within_limits(k);
        /* A long-tailed threshold that needs no logarithm, since those differ between systems. */
        double chance = uniform(k), threshold = now + s->temperature * (1 / (0.02 + chance) - 0.98);
        i32 culprit = k->culprit;
        double changed = allowed ? energy(k, threshold, &culprit) : INFINITY;
        if (changed <= threshold) now = changed, k->culprit = culprit;
        else go_back(k);
    }
    return false;
}

/* SOLVED means that walk->state became a solution under the target. The world is left as it was. */
i32 anneal(World *w, Walk *s) {
    Walker k = {.w = w, .walk = s, .start = save_state(w), .culprit = -1};
    k.items = (i32)(s->pods + s->slots);
    k.size = (i32)(s->nodes + s->slots) + k.items;
    k.retired = s->state;
    k.slot_offer = k.retired + s->nodes;
    k.order = k.slot_offer + s->slots;
    k.backup = s->copies;
    k.ops = s->ops;
    k.positions = s->positions;
    k.landed = s->landed;
    return !descend(&k) ? NO_FLEET : search(&k) ? SOLVED : OUT_OF_WORK;
}
