import itertools
import math
import random
from dataclasses import replace

import pytest
from programs import CYCLES, RBM2, multiplied_out, random_expansion, random_signature

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.cost import amount, program_cost
from identity_search.ir.diagram import AT_MOST, LESS, canonical_diagram, expand_terms
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.ir.tree import apply, leaf
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar
from identity_search.plan.diagrams import plan
from identity_search.plan.express import express

PAPER, WIDE = load_grammar("paper"), load_grammar("wide")


def plan_terms(*arguments):
    return plan(*arguments).terms


def big_o(trees, signature):
    return program_cost(*trees).big_o(signature)


def planned(signature, dims, edges, typical):
    expansion = {canonical_diagram(signature.inputs, dims, edges)[1]: Weight.of(1)}
    terms = plan_terms(expansion, signature, typical, Budget())
    assert expand_terms(signature.inputs, terms) == expansion
    return terms


def trees_of(terms):
    return [tree for term in terms for tree in term.factors]


@pytest.mark.parametrize("seed", range(6))
def test_the_planned_terms_expand_to_what_was_asked(seed):
    rng = random.Random(seed)
    for _ in range(25):
        signature = random_signature(rng)
        expansion = random_expansion(signature, rng, terms=4, nodes=6, edges=9)
        terms = plan_terms(expansion, signature, rng.choice([(9, 9), (1000, 10), (10, 1000)]), Budget())
        assert expand_terms(signature.inputs, terms) == expansion
        for term in terms:
            shapes = [tree.shape for tree in term.factors]
            assert [shape for shape in shapes if shape] == ([shapes[-1]] if signature.result else [])


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_summation_has_a_cheaper_dearest_step(seed):
    rng = random.Random(seed)
    signature = Signature.parse(["A[n,m]", "B[n,n]", "C[m,m]"])
    for _ in range(12):
        typical = rng.choice([(10, 10), (100, 7), (7, 100), (30, 20)])
        dims = sorted(rng.choice([0, 1]) for _ in range(6))
        pairs = rng.sample(list(itertools.combinations(range(6), 2)), rng.randint(5, 11))
        edges = [(0 if dims[a] != dims[b] else 1 + dims[a], (a, b)) for a, b in pairs]

        def dearest(order, pairs=pairs, dims=dims, typical=typical):
            scopes, peak = [set(pair) for pair in pairs], 0
            for node in order:
                loops = set().union(*(scope for scope in scopes if node in scope))
                scopes = [scope for scope in scopes if node not in scope] + [loops - {node}]
                peak = max(peak, math.prod(typical[dims[each]] for each in loops))
            return peak

        steps = postorder(trees_of(planned(signature, dims, edges, typical)))
        orders = [loops for step in steps if step.rule for loops in step.rule.loops(step)]
        assert max(amount(order, typical) for order in orders) == min(map(dearest, itertools.permutations(range(6))))


@pytest.mark.parametrize(
    ("formula", "inputs", "typical", "order"),
    [
        ("sum((U @ V.T)**2)", ["U[n,d]", "V[m,d]"], {"n": 10**5, "m": 10**5, "d": 50}, "O(n·d² + d²·m)"),
        ("sum((U @ V.T)**2)", ["U[n,d]", "V[m,d]"], {"n": 50, "m": 50, "d": 10**5}, "O(n·d·m)"),
        ("trace(chain([A, A.T], 40))", ["A[n,m]"], {"n": 10**4, "m": 10}, "O(n·m² + m³)"),
        ("trace(chain([A, A.T], 40))", ["A[n,m]"], {"n": 10, "m": 10**4}, "O(n³ + n²·m)"),
        ("sum(chain([A, A.T], 200))", ["A[n,m]"], {}, "O(n·m)"),
    ],
)
def test_the_typical_sizes_decide_the_order(formula, inputs, typical, order):
    answer = multiplied_out(formula, inputs, **typical)
    assert big_o([answer.program], answer.signature) == order


def test_causal_attention_is_a_running_sum():
    signature = replace(Signature.parse(["Q[n,d]", "K[n,d]", "V[n,e]"]), result=(0, 2))
    edges = [(0, (-1, 1)), (1, (0, 1)), (2, (0, -2)), (AT_MOST, (0, -1))]
    assert big_o(trees_of(planned(signature, [0, 1], edges, (65536, 64, 64))), signature) == "O(n·d·e)"
    assert big_o(trees_of(planned(signature, [0, 1], edges, (8, 512, 512))), signature) == "O(n²·d + n²·e)"


def test_an_increasing_chain_is_linear():
    signature = Signature.parse(["x[n]", "y[n]"])
    edges = [(node % 2, (node,)) for node in range(6)] + [(LESS, (node, node + 1)) for node in range(5)]
    assert big_o(trees_of(planned(signature, [0] * 6, edges, (1000,))), signature) == "O(n)"


def test_a_plan_does_not_depend_on_the_order_of_the_diagrams():
    answer = multiplied_out(RBM2, ["A[n,m]"], 5)
    backwards = dict(reversed(expand_terms(answer.signature.inputs, answer.terms).items()))
    assert plan_terms(backwards, answer.signature, (1000, 1000), Budget()) == answer.terms


def test_planning_stops_when_time_is_up():
    answer = multiplied_out(RBM2, ["A[n,m]"], 2)
    with pytest.raises(NotFound):
        plan_terms(expand_terms(answer.signature.inputs, answer.terms), answer.signature, (9, 9), Budget(timeout=1e-9))


@pytest.mark.parametrize("grammar", [PAPER, WIDE], ids=["paper", "wide"])
def test_an_expressed_tree_has_the_same_value_and_only_the_grammars_rules(grammar):
    rng = random.Random(0)
    outcomes = []
    for _ in range(40):
        signature = random_signature(rng)
        for tree in trees_of(plan_terms(random_expansion(signature, rng, 2), signature, (9, 9), Budget())):
            outcomes.append(rewritten := express(tree, grammar))
            if rewritten:
                assert {each.rule for each in postorder([rewritten])} <= {None, *grammar.rules}
                assert rewritten.shape == tree.shape
                one = Weight.of(1)
                assert expand_terms(signature.inputs, [(one, [rewritten])]) == expand_terms(
                    signature.inputs, [(one, [tree])]
                )
    assert sum(map(bool, outcomes)) > 40


@pytest.mark.parametrize(
    ("step", "grammar", "rules"),
    [
        ("ij,i->j", PAPER, ["ij->ji", "ij,j->i"]),
        ("ij,ik->jk", PAPER, ["ij->ji", "ij,jk->ik"]),
        ("i,i->", PAPER, ["i,i->i", "i->"]),
        ("ij,i->ij", PAPER, ["i->ij", "ij,ij->ij"]),
        ("ii->i", PAPER, None),
        ("ij->ij if i<j", PAPER, None),
        ("ij,jk->ik", load_grammar("quadratic"), None),
        ("ij->ik if j<k", WIDE, ["ij->ji", "ij->kj if i<k", "ij->ji"]),
    ],
)
def test_steps_are_expressed_in_the_shortest_way(step, grammar, rules):
    rule = Rule.parse(step)
    tree = express(
        apply(rule, *(leaf(at, (0,) * len(subscripts)) for at, subscripts in enumerate(rule.operands))), grammar
    )
    assert (tree and [each.rule for each in postorder([tree]) if each.rule]) == (rules and list(map(Rule.parse, rules)))


def test_the_nine_rules_express_cycles_up_to_length_seven():
    for k, fits in ((7, True), (8, False)):
        trees = trees_of(multiplied_out(CYCLES, ["A[n,n] symmetric hollow binary"], k).terms)
        assert all(express(tree, PAPER) for tree in trees) == fits
