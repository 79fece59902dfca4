"""Every number that trades the planner's time against the plan's cost or its evidence.

Work is counted by the scheduler's kernel, and never by the clock, so that a run can be repeated.
A *run* carries a proposal out once in the simulation.
"""

# What is minimised, in dollars an hour

# A node with no known price is still worth retiring.
UNPRICED_NODE = 1e-3
# Of two plans that cost the same, the one with fewer evictions wins.
EVICTION = 1e-6
# An outage counts as this many ordinary evictions, and a reclaimed pod as this share of one.
OUTAGE_EVICTIONS, RECLAIMED_EVICTIONS = 2.0, 0.5
# A new node counts as this much dearer, so that a later search does not swap it again for crumbs.
SWAP_PREMIUM = 0.03
# A node on the unneeded clock counts as this much dearer, since another's clock would start anew.
CLOCK_PREMIUM = 0.02
# Other nodes than those on the clock must save this much more, as a share, to replace them.
WORTH_A_NEW_WAIT = 0.03
# The pods and nodes of the longest plan whose order the next run is told.
MOST_REMEMBERED = 2500
# On EC2 a core costs about as much as this many bytes of memory.
BYTES_PER_CORE = 9 * 2**30

# The whole search

# The local search's work at an effort of 1: about a second.
WORK = 4e8
# A proposal this close to the relaxation, as a share of what is left to pay, needs no rival.
GOOD_ENOUGH = 0.05
# One large node may give way to several small ones.
SPARE_NODES = 64
# Above this many pods the packing checks take longer than the search, and are not its rivals.
MOST_PODS_TO_PACK = 20_000
# Pricing a blocker repeats the search. At an effort of 1 or less, all the repeats together may
# cover this many pods and take this much work.
PODS_TO_REPLAN, WORK_TO_REPLAN = 6000, 1.6e9
REPLANS_AT_ONCE = 2
# Two searches that differ by less than this share of the bill differ by chance.
NOISE = 0.001

# The fleet model

# The shares of each node that it writes off, in the order in which they are tried.
FIRST_WASTES = (0.015, 0.05, 0.12)
FURTHER_WASTES = (0.005, 0.001, 0.03, 0.08, 0.1)
TIGHT_WASTES = (0.001, 0.007)
# The relaxation settles most columns. This many of the closest calls are decided as integers.
OPEN_NODES, OPEN_OFFERS = 40, 30
FLEET_BRANCHES = 30
# It stops within this share of the bill. A scenario's needs are too rough to be met more exactly.
FLEET_GAP, FLEET_GAP_WITH_NEEDS = 0.002, 0.01
# With commitments, it stops within the price of evicting this share of the pods.
EVICTION_GAP = 0.01
# A pod is large if a typical node holds fewer than this many.
LARGE_POD = 8
MOST_LARGE_SHAPES = 10

# New groups

# A group's likeliest types are each tried alone: so many, or this divided by the model's columns.
FEWEST_TYPES, TYPE_WORK = 4, 20_000
# The next best choices that a fleet is built for as well, where pods are few.
RIVAL_TYPES = 4

# Filling new nodes

# Too many for local search to mend what chance breaks, so the packing has to be cautious.
MANY_EVICTIONS = 2000
# A fleet with more new nodes than this is not chosen again with more waste.
FEW_ADDITIONS = 2
# Patterns come in fractions, and with fewer new nodes too much is lost in rounding them.
MANY_ADDITIONS = 60
# A pod that takes more of a typical node than this is packed before the small ones.
BULKY_SHARE = 0.3
# So is a set of pods that shun each other, if it is more than one in this many.
PODS_PER_SHUNNING_POD = 3000
# The shares of each node that stays to leave free, tried in turn.
FILL_WASTES = (0.03, 0.06, 0.1, 0.16, 0.3, 1.0)
# A cautious packing leaves this many times the room that the runs asked for.
CAUTION = 1.4
# The waiting pods that decide a purchase, and by how much another offer must be better.
LOOK_AHEAD, NO_BETTER = 200, 1.002
# What a node is worth more if some limit requires it anyway.
REQUIRED_NODE = 1.05
# Patterns are made of pods of which a typical node holds fewer than this many.
PATTERN_POD = 16
# Those must hold this share of what all the pods are worth.
LEAST_PATTERN_SHARE = 0.6
MOST_PATTERN_SIZES, MOST_PODS_IN_PATTERN = 48, 40
PATTERN_ROUNDS, PATTERNS_PER_ROUND = 8, 4000

# Local search

# It needs at least this many runs to get anywhere.
FEWEST_SEARCH_RUNS = 150
# It changes a node or two at a time, which among more than these no effort makes worth a run.
MOST_NODES_TO_SEARCH = 1000
SPARE_SLOTS = 8
# As a share of a typical pod's worth.
TEMPERATURE = 0.003
# What it first asks for, as a share of what is left to pay.
FIRST_STEP = 0.015
# Its work is spent in slices. After so many in vain, a proposal that is good enough is taken.
SLICES, PATIENCE = 20, 8
# The runs in a row that a proposal must hold in, at least.
SHORTEST_STREAK = 100
# The cheapest proposals that it tries to make hold in more runs than validation makes.
HARDENINGS = 4

# Spare room

# How often the search goes again after a scenario has shown what a fleet lacks. It then asks for
# that much more, or for this share of what the fleet had, and by this factor more each time.
SHORTFALL_ROUNDS, LEAST_SHORTFALL, SHORTFALL_GROWTH = 8, 0.015, 1.6
# With this share of a fleet free, its pods need no steering.
LOOSE = 0.1
# Local search then has little to gain, and gets this share of its work.
LOOSE_WORK = 0.25
# The share by which one shortfall raises a scenario's whole demand, at most.
MOST_SHORTFALL = 0.1
# A large partition has time for few rounds, so it starts with the steps of this one.
LARGE_HEAD_START = 2
# If it lacks less than this share, keeping a few nodes is quicker than building again.
SLIGHT_SHORTFALL = 0.01
# A proposal's scenarios are tried after this many of its runs, within this many pods in all.
SCENARIO_RUNS, SCENARIO_PODS = 12, 20_000
# On the way to its best proposal, local search makes do with this many.
QUICK_SCENARIO_RUNS = 4
VALIDATION_SCENARIO_PODS = 100_000
# Local search cannot see a scenario, so a solution that fails in one counts as this many slices.
SHORTFALL_SLICES = 4

# Evidence

# Pairs of a number of runs and the work that they may take.
RUNS_FOR_WORK = ((800, 2.5e8), (200, 1.5e9))
FEWEST_RUNS = 6
# Enough to tell a proposal that needs mending from one that needs luck.
SCREENING_RUNS = 16
# With fewer runs than this a rare failure could hide, so this share of the bill is kept as well.
ENOUGH_RUNS, MARGIN = 100, 0.004
# The runs from which a pod's likeliest destination is taken, and a Pending pod's possible ones.
DESTINATION_RUNS, PENDING_RUNS = 16, 64
# Proofs are attempted for this many evictions. A longer plan's later steps stay `simulated`.
MOST_EVICTIONS_TO_PROVE = 2000

# A plan is checked again before each batch, so more runs would in the end fail it by chance. It
# has lost a scenario's room only if it lacks that with each of so many seeds.
RECHECK_RUNS, RECHECK_SEEDS = 200, 3
# Mending a plan tries other places in the order for so many stranded pods, and so many nodes for
# each. An order is kept if it leaves this share of what was stranded. It then tries to do without
# each of so many new nodes.
MENDING_WORK, MENDING_PODS, MENDING_NODES, MENDING_PROGRESS, MENDING_ADDITIONS = 8e8, 4, 12, 0.9, 40
# Pods are evicted together if each of so many orders holds in so many runs.
BATCH_ORDERS, BATCH_RUNS = 6, 16
# How often a batch closes the nodes that its pods strayed to, before it closes all that are to go.
BATCH_CORDON_ROUNDS = 6

# Steps

MOST_EVICTIONS_IN_STEP = 40
# A larger plan puts several nodes in a step.
MOST_SINGLE_NODE_STEPS = 100
# The shares of a proposal's own order that are kept, tried in turn, and the runs that screen each.
STEERED_SHARES, ARRANGEMENT_RUNS = (0.0, 0.2, 0.5), 100
# A node that goes later stays open while it scores this much less than where a pod lands, in each
# of so many runs. The margins are tried in turn.
CORDON_MARGINS, CORDON_RUNS = (20, 80), 8
# After this many evictions, every node that is still to go is cordoned.
MOST_EVICTIONS_WITH_OPEN_NODES = 2000
# A proposal with more evictions than this is not tried in every plainer order.
MOST_TO_REARRANGE = 4000
