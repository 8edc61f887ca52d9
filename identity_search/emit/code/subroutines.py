"""A `Routine` as a function of its own, and the expression that hands it to a step.

It takes the inputs and sizes that it reads, then what it captures, and last what it is given at each call.
"""

from collections.abc import Callable, Mapping, Sequence

from identity_search.emit.code.arithmetic_kinds import roles_of
from identity_search.emit.code.copying import names_in
from identity_search.emit.code.language import Language, Subroutine
from identity_search.ir.graph import postorder, transform
from identity_search.ir.tree import Tree, with_children
from identity_search.notation.code import Code
from identity_search.ops.repair import Parameter, Routine, Widened
from identity_search.plan.factors import apply_operation, on_axes
from identity_search.plan.stored_entries import on_stored_entries


def write_routine(
    routine: Routine,
    captured: Sequence[Code],
    outer: Language,
    write_body: Callable[[Language, Mapping[Tree, Code]], list[str]],
) -> Code:
    """The function joins `outer.subroutines`. `write_body` gets its language, and the code of each parameter."""
    is_again = routine.widened is not None
    roots = on_stored_entries(routine.results, outer.answer.signature) if is_again else _as_numbers(routine, outer)
    language = outer.for_routine(roots, is_wide=is_again)
    names, name = language.names, outer.names.claim_function(routine.name)
    own = {each: names.claim(_name_of(each)) for each in (*routine.captured, *routine.places)}
    lines = write_body(language, {each: Code(text) for each, text in own.items()})
    read = set().union(*map(names_in, lines))
    inputs = [each for each in names.inputs if each in read]
    opening = []
    if is_again:
        wide = [*inputs, *(own[each] for each in routine.widened or ())]
        opening = [(each, language.spell("widen", each, language.one)) for each in wide]
    elif not outer.has_dense_copies:
        opening = [(each, language.spell("sparse_to_dense", each)) for each in inputs if language.declared[each].sparse]
    for places in routine.places[:1]:
        for axis, dim in enumerate(places.shape[:2]):
            if (length := names.dims[dim]) in read:
                opening.append((length, language.spell("length_along", Code(own[places]), axis)))
    lines = [*(language.spell("assign", *pair).text for pair in opening), *language.wrap_routine(lines)]
    read, given = set().union(*map(names_in, lines)), {each for each, _ in opening} - set(inputs)
    shared = [each for each in (*names.inputs, *names.dims, *outer.bits.values()) if each in read and each not in given]
    units = {"key_one": outer.key_one.text} if "key_one" in read else {}
    later = [*(["one"] if is_again else []), *(own[each] for each in routine.places)]
    units |= {} if is_again else {"one": "one"}
    parameters = [*shared, *units, *(own[each] for each in routine.captured), *later]
    outer.subroutines.append(Subroutine(name, parameters, lines, names.results))
    return outer.spell("routine", name, ", ".join([*shared, *units.values(), *(each.text for each in captured)]))


def _name_of(step: Tree) -> str:
    assert isinstance(step.operation, Parameter)
    return step.operation.name


def _as_numbers(routine: Routine, outer: Language) -> list[Tree]:
    """An input that the fast form only compares may be an integer array, on which the formula as typed computes."""
    roles = roles_of(routine.results)
    labels = {at for at, role in enumerate(outer.input_roles) if role == "label"}
    changed = {each for each in postorder(routine.results) if each.input in labels and roles[each] != "label"}

    def change(step: Tree, children: list[Tree]) -> Tree:
        value = on_axes(step)
        return apply_operation(Widened, [value], value.nodes).tree if step in changed else with_children(step, children)

    return transform(routine.results, change)
