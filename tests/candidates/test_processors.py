import pytest

from kube_sunset.candidates.processors import Chain, Filter, Processor, Sorter
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, Reason

A, B, C = NODES = [Node(name, EMPTY) for name in "abc"]


class DropFirst(Processor):
    cleaned = False

    def candidates(self, nodes):
        return nodes[1:]

    def destinations(self, nodes):
        return nodes[:-1]

    def clean_up(self):
        self.cleaned = True


def rejecting(names, message):
    return Filter(lambda node: [Reason(code=Code.BUSY, message=message)] * (node.name in names))


def test_an_empty_chain_passes_its_input_through():
    assert Chain().candidates(NODES) == Chain().destinations(NODES) == NODES


def test_each_member_gets_the_output_of_the_one_before():
    backwards = Sorter(lambda first, second: first.name > second.name)
    assert Chain(backwards, DropFirst()).candidates(NODES) == [B, A]
    assert Chain(DropFirst(), backwards).candidates(NODES) == [C, B]
    assert Chain(DropFirst(), backwards, DropFirst()).destinations(NODES) == [A]


def test_an_error_stops_the_chain():
    seen = []
    chain = Chain(Filter(lambda node: 1 / 0), Filter(lambda node: seen.append(node) or ()))
    with pytest.raises(ZeroDivisionError):
        chain.candidates(NODES)
    assert seen == []


def test_clean_up_reaches_every_member():
    first, second = DropFirst(), DropFirst()
    Chain(first, Chain(second)).clean_up()
    assert first.cleaned and second.cleaned


def test_a_filter_judges_afresh_after_clean_up():
    names = {"a"}
    member = rejecting(names, "no")
    assert member.candidates(NODES) == [B, C]
    names.clear()
    member.clean_up()
    assert member.candidates(NODES) == NODES


def test_a_dropped_node_has_the_reasons_of_later_members_too():
    chain = Chain(rejecting("a", "first"), rejecting("ab", "second"))
    assert chain.candidates(NODES) == [C]
    assert [reason.message for reason in chain.reasons(A)] == ["first", "second"]
    assert chain.destinations(NODES) == NODES


def test_the_first_comparer_with_a_view_decides_and_ties_keep_their_order():
    def ahead(name):
        return lambda first, second: first.name == name != second.name

    assert Sorter().candidates([C, A, B]) == [C, A, B]
    assert Sorter(ahead("b")).candidates([C, A, B]) == [B, C, A]
    assert Sorter(ahead("b"), ahead("a")).candidates([C, A, B]) == [B, A, C]
