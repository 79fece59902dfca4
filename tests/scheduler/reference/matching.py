"""The matching rules that filters and scores share."""

from kube_sunset.model.selectors import selects_node, tolerated


def selects(selector, labels):
    return selector is not None and selector.matches(labels)


def wants_node(pod, node):
    selector = pod.spec.node_selector.items() <= node.labels.items()
    return selector and selects_node(pod.spec.required_nodes, node.name, node.labels)


def tolerates_node(pod, node):
    hard = [taint for taint in node.taints if taint.effect in ("NoSchedule", "NoExecute")]
    return all(tolerated(taint, pod.spec.tolerations) for taint in hard)


def same_domain(key, one, other):
    return key in one.labels and one.labels[key] == other.labels.get(key)


def term_matches(world, term, owner, other):
    """Return whether `other` is a pod that this affinity term of `owner` is about."""
    if term.namespaces or term.namespace_selector is not None:
        labels = world.cluster.namespace_labels.get(other.namespace, {})
        in_scope = other.namespace in term.namespaces or selects(term.namespace_selector, labels)
    else:
        in_scope = other.namespace == owner.namespace
    return (
        in_scope
        and selects(term.selector, other.labels)
        and all(_agreements(term.match_label_keys, owner, other))
        and not any(_agreements(term.mismatch_label_keys, owner, other))
    )


def spread_matches(constraint, owner, other):
    agreements = _agreements(constraint.match_label_keys, owner, other)
    return selects(constraint.selector, other.labels) and all(agreements)


def spread_count(world, constraint, pod, node):
    """Count the pods on a node that a spread constraint of `pod` is about."""
    narrowed = any(key in pod.labels for key in constraint.match_label_keys)
    if constraint.selector is None or not (constraint.selector.requirements or narrowed):
        return 0
    peers = [peer for peer in world.on(node) if peer.namespace == pod.namespace]
    return sum(spread_matches(constraint, pod, peer) for peer in peers if not peer.deleted)


def spread_includes(constraint, pod, node):
    by_affinity = not constraint.honor_node_affinity or wants_node(pod, node)
    return by_affinity and (not constraint.honor_taints or tolerates_node(pod, node))


def has_keys(node, constraints):
    return all(constraint.topology_key in node.labels for constraint in constraints)


def _agreements(keys, owner, other):
    return [other.labels.get(key) == owner.labels[key] for key in keys if key in owner.labels]
