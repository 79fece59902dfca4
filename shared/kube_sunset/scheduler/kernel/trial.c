/* Running a script of operations as kube-scheduler would, with its ties left to chance. */
#include <string.h>

#include "kernel.h"

/* Half of the runs use exact scores. The others add up to one or two points to each. */
Luck luck_of(u64 seed) {
    static const i32 noises[] = {0, 2, 0, 1};
    return (Luck){mix(seed), noises[seed % 4], seed / 4 % 2 == seed % 2};
}

/* How many feasible nodes the scheduler finds before it stops looking. */
static i32 sample_size(const World *w) {
    i64 percent = 50 - w->live_count / 125;
    i64 size = w->live_count * (percent < 5 ? 5 : percent) / 100;
    return (i32)(size < 100 ? 100 : size);
}

/* The scheduler's order of nodes depends on when it first saw them, so any order is possible. */
static void list_open(World *w, Luck luck) {
    bool sampled = w->live_count > 100;
    w->open_count = w->open_stale = 0;
    for (i32 node = 0; node < w->node_count; node++) {
        if (w->state[node] != OPEN || !w->usable[node]) continue;
        i64 last = w->open_count++;
        i64 at = sampled ? (i64)(mix(luck.seed + node) % (u64)(last + 1)) : last;
        w->open[last] = w->open[at];
        w->open[at] = node;
    }
    w->work += 2 * w->node_count;
}

static i32 find_sample(World *w, i32 pod, Luck luck) {
    if (class_of(w, pod)->flags & TOLERATES_CORDON) {
        i32 count = filter_all(w, pod), usable = 0;
        for (i32 i = 0; i < count; i++)
            if (w->usable[w->found[i]]) w->found[usable++] = w->found[i];
        return usable;
    }
    if (w->open_stale) list_open(w, luck);
    if (!w->open_count) return 0;
    i32 start = (i32)(w->cursor % w->open_count);
    return find_feasible(w, pod, w->open, (i32)w->open_count, start, sample_size(w));
}

/* Chance depends on the pod and the node alone, so that two scripts meet the same luck.
 * `shunned` may flag nodes that have gained a PreferNoSchedule taint. */
i32 choose_node(World *w, i32 pod, Luck luck, const bool *shunned) {
    i32 nominated = w->pods[pod].nominated;
    if (nominated != NOWHERE && w->state[nominated] == OPEN && find_feasible(w, pod, &nominated, 1, 0, 1))
        return nominated;
    i32 count = find_sample(w, pod, luck);
    if (count < 2) return count ? w->found[0] : NOWHERE;
    score_found(w, pod, count);
    for (i32 i = 0; shunned && i < count; i++) w->totals[i] += !shunned[w->found[i]] * TAINT_WEIGHT * 100;
    i64 top = 0;
    for (i32 i = 0; i < count; i++) top = w->totals[i] > top ? w->totals[i] : top;
    u64 best = 0, draw = mix(luck.seed ^ (u64)pod << 32);
    i32 winner = NOWHERE;
    for (i32 i = 0; i < count; i++) {
        if (w->totals[i] + luck.noise < top) continue;
        u64 chance = mix(draw + w->found[i]);
        u64 rank = (w->totals[i] + (chance >> 32) % (luck.noise + 1)) << 32 | (uint32_t)chance;
        if (rank >= best) best = rank, winner = w->found[i];
    }
    return winner;
}

/* A ReplicaSet's new pod may be scheduled while the old one is still terminating, or after. */
static i32 evict(World *w, i32 pod, Luck luck) {
    i32 flags = class_of(w, pod)->flags, node = NOWHERE;
    bool preempts = false, had_node = w->where[pod] != NOWHERE;
    if ((flags & OVERLAPS) && had_node && mix(luck.seed - pod) % 2) {
        node = choose_node(w, pod, luck, NULL);
        preempts = node == NOWHERE && (flags & MAY_PREEMPT) && preemption_would_help(w, pod);
    }
    lift_pod(w, pod);
    if (node == NOWHERE && !preempts) node = choose_node(w, pod, luck, NULL);
    if (node != NOWHERE && w->state[node] == CORDONED) node = NOWHERE;
    if (node != NOWHERE && had_node && joins_only_terminating(w, pod, node)) node = NOWHERE;
    put_pod(w, pod, node, true);
    return node;
}

/* The new pod must run before the old one stops. Where it cannot, the old one stays. */
static i32 surge(World *w, i32 pod, Luck luck) {
    w->surging = true;
    i32 node = choose_node(w, pod, luck, NULL);
    w->surging = false;
    if (node != NOWHERE) move_pod(w, pod, node, true);
    return node;
}

/* A pod takes its successor's requests where it is, if its node has the room. */
static i32 resize(World *w, i32 pod) {
    i32 node = w->where[pod];
    if (node == NOWHERE || w->replaced[pod]) return node;
    i64 cpu = w->free[node], memory = w->free[w->room + node];
    move_pod(w, pod, node, true);
    i64 cpu_left = w->free[node], memory_left = w->free[w->room + node];
    if ((cpu_left >= 0 || cpu_left >= cpu) && (memory_left >= 0 || memory_left >= memory)) return node;
    move_pod(w, pod, node, false);
    return NOWHERE;
}

/* Pods that fitted nowhere take any room that opens up, ahead of those that it was meant for.
 * w->taken flags the nodes that a pod reaches only because of the script. */
static void retry_waiting(World *w, Luck luck) {
    i32 refused = -1;
    for (i64 i = 0; i < w->waiting_count; i++) {
        i32 pod = w->waiting[i];
        if (w->where[pod] != NOWHERE || w->pods[pod].pod_class == refused) continue;
        i32 node = choose_node(w, pod, luck, NULL);
        if (node == NOWHERE) {
            refused = w->pods[pod].pod_class;
            continue;
        }
        put_pod(w, pod, node, true);
        if (class_of(w, pod)->flags & STUCK) w->taken[node] = true;
    }
}

/* Note in `landed` where each operation's pod went. Return how many found no place, stopping
 * once that exceeds `tolerance`. A node that a Pending pod has taken cannot be emptied, so its
 * evictions fail too. */
i32 run_script(World *w, const Op *ops, i32 count, Luck luck, i32 *landed, i32 tolerance) {
    i32 stranded = 0;
    if (w->waiting_count) memset(w->taken, 0, w->room);
    w->cursor = (i64)(luck.seed % 100003);
    w->open_stale = true;
    for (i32 i = 0; i < count && stranded <= tolerance; i++) {
        i32 kind = ops[i].kind, subject = landed[i] = ops[i].subject;
        if (kind == OP_CORDON) set_state(w, subject, CORDONED);
        if (kind == OP_ADD) landed[i] = add_node(w, subject);
        if (kind == OP_DELETE || (kind == OP_RETIRE && !luck.lingers)) set_state(w, subject, GONE);
        if (kind == OP_EVICT) {
            i32 home = w->where[subject];
            bool in_vain = w->waiting_count && home != NOWHERE && w->taken[home] && w->state[home] == CORDONED;
            landed[i] = in_vain ? NOWHERE : evict(w, subject, luck);
        }
        if (kind == OP_LOSE) set_state(w, subject, LOST);
        if (kind == OP_REMOVE) lift_pod(w, subject);
        if (kind == OP_SURGE) landed[i] = surge(w, subject, luck);
        if (kind == OP_RESIZE) landed[i] = resize(w, subject);
        if (kind == OP_RECOVER) landed[i] = spread_forbids(w, subject) ? LEFT_OUT : evict(w, subject, luck);
        stranded += landed[i] == NOWHERE;
        bool ends_run = i + 1 == count || ops[i + 1].kind != kind;
        if (kind == OP_EVICT ? class_of(w, subject)->flags & WAKES_WAITING : ends_run)
            retry_waiting(w, luck);
    }
    return stranded;
}

/* Run the script once for each seed from `seed` on, until `patience` runs have failed. Row t of
 * `landed` is for run t; its last row takes all later runs. The world is left as it was. */
i32 run_trials(World *w, const i32 *script, i32 count, u64 seed, i32 trials, i32 patience,
               i32 *landed, i32 rows, i32 *strandings, i32 *trials_run) {
    _Static_assert(sizeof(Op) == 2 * sizeof(i32), "an operation is a row of the script");
    const Op *ops = (const Op *)script;
    Saved start = save_state(w);
    i32 failures = 0, trial = 0;
    for (; trial < trials && failures < patience; trial++) {
        i32 *row = landed + (i64)(trial < rows ? trial : rows - 1) * count;
        if (run_script(w, ops, count, luck_of(seed + trial), row, count)) {
            failures++;
            for (i32 i = 0; i < count; i++) strandings[i] += row[i] == NOWHERE;
        }
        restore_state(w, start);
    }
    *trials_run = trial;
    return failures;
}

/* Run each of `rows` scripts once, with the seeds from `seed` on. The world is left as it was. */
void run_each(World *w, const i32 *scripts, i32 rows, i32 count, u64 seed, i32 *landed) {
    Saved start = save_state(w);
    for (i64 row = 0; row < rows; row++) {
        run_script(w, (const Op *)scripts + row * count, count, luck_of(seed + row), landed + row * count, count);
        restore_state(w, start);
    }
}

/* For each pod, whether some other node would take it if its own alone were cordoned. The pods
 * of one node must be adjacent. */
void find_other_places(World *w, const i32 *pods, i32 count, bool *has_place) {
    list_open(w, luck_of(0));
    i32 *nodes = w->others;
    for (i32 i = 0; i < count;) {
        i32 home = w->where[pods[i]], state = w->state[home], others = 0;
        for (i64 at = 0; at < w->open_count; at++)
            if (w->open[at] != home) nodes[others++] = w->open[at];
        set_state(w, home, CORDONED);
        for (; i < count && w->where[pods[i]] == home; i++) {
            bool replaced = w->replaced[pods[i]];
            lift_pod(w, pods[i]);
            has_place[i] = find_feasible(w, pods[i], nodes, others, 0, 1) > 0;
            put_pod(w, pods[i], home, replaced);
        }
        set_state(w, home, state);
    }
}
