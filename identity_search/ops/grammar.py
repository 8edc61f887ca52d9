"""A grammar: the rules that the search may apply, each with its cost, read from TOML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identity_search.errors import BadInput
from identity_search.files import locate, read_toml
from identity_search.ops.contraction import LETTERS, Rule

FORMAT_VERSION = 2
"""Version 1 has no `relations`, and is otherwise the same."""
DEFAULT_GRAMMAR = "wide"
RELATIONS_GRAMMAR = "relations"
"""Takes the default's place for a target that compares values."""
RELATIONS = ("earlier", "less", "equal", "shift", "circular_shift")
MAX_RULES = 200
MAX_RULE_AXES = 3
MAX_LETTERS = 5


@dataclass(frozen=True)
class Grammar:
    name: str
    about: str
    costs: dict[Rule, str]
    """Each rule, with the letters whose sizes multiply to its cost."""
    relations: tuple[str, ...] = ()
    """Those of `RELATIONS` that are leaves beside the inputs."""

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(self.costs)


def load_grammar(name: str | Path) -> Grammar:
    path = locate(name, "grammars", "grammar")
    table = read_toml(path)
    try:
        return _grammar(path.stem, table)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _grammar(name: str, table: dict[str, Any]) -> Grammar:
    if table.get("format_version", FORMAT_VERSION) not in range(1, FORMAT_VERSION + 1):
        raise BadInput(f"this release reads grammars up to format_version {FORMAT_VERSION}. Upgrade identity-search")
    if unknown := sorted(set(table) - {"format_version", "about", "relations", "rules"}):
        raise BadInput(f"unknown key {unknown[0]!r}. A grammar has `about`, `relations` and a table `rules`")
    rules, about = table.get("rules"), table.get("about", "")
    if not isinstance(about, str):
        raise BadInput("`about` is a line of text in quotes")
    if not isinstance(rules, dict) or not rules:
        raise BadInput('there are no rules. Under [rules], add: product = { signature = "ij,jk->ik", cost = "ijk" }')
    relations = table.get("relations", [])
    if not isinstance(relations, list) or not all(each in RELATIONS for each in relations):
        raise BadInput(f"`relations` is a list of some of {list(RELATIONS)}")
    costs: dict[Rule, str] = {}
    for label, entry in rules.items():
        try:
            costs.update(_entry(entry))
        except BadInput as error:
            raise BadInput(f"rule {label!r}: {error}") from None
    if len(costs) > MAX_RULES:
        raise BadInput(f"a grammar has at most {MAX_RULES} signatures")
    return Grammar(name, about, costs, tuple(relations))


def _entry(entry: object) -> dict[Rule, str]:
    if not isinstance(entry, dict) or set(entry) != {"signature", "cost"}:
        raise BadInput('give exactly a signature and a cost, as in { signature = "ij,jk->ik", cost = "ijk" }')
    texts = entry["signature"] if isinstance(entry["signature"], list) else [entry["signature"]]
    if not texts or not all(isinstance(text, str) for text in [*texts, entry["cost"]]):
        raise BadInput('the signature is a string or a list of strings, and the cost a string of indices such as "ij"')
    cost = "".join(entry["cost"].replace("*", "").split())
    costs = {}
    used: set[str] = set()
    for text in texts:
        rule = Rule.parse(text)
        if max(map(len, [*rule.operands, rule.result])) > MAX_RULE_AXES or len(rule.letters) > MAX_LETTERS:
            raise BadInput(
                f"{text!r} is too large: at most {MAX_RULE_AXES} axes an array and {MAX_LETTERS} indices a rule"
            )
        if rule.operands == (rule.result,) and not rule.where and len(set(rule.result)) == len(rule.result):
            raise BadInput(f"{text!r} changes nothing. Remove it")
        written = list(dict.fromkeys(filter(str.isalpha, text)))[: len(rule.letters)]
        used.update(written)
        costs[rule] = "".join(LETTERS[written.index(letter)] for letter in cost if letter in written)
    if not cost or (set(cost) - used and cost != "1"):
        raise BadInput(f'the cost {entry["cost"]!r} has something other than the rule\'s indices. Write O(i·j) as "ij"')
    return costs
