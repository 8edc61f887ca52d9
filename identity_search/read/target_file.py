"""Target files: a formula and its inputs, in TOML."""

from dataclasses import dataclass
from pathlib import Path

from identity_search.errors import BadInput
from identity_search.files import locate, read_toml
from identity_search.ir.signature import Signature

FORMAT_VERSION = 1
_KEYS = ("about", "inputs", "formula", "format_version")


@dataclass(frozen=True)
class Family:
    """A formula, which may have the parameter k, under the name of its file."""

    name: str
    about: str
    inputs: tuple[str, ...]
    formula: str


def load_family(name_or_path: str | Path) -> Family:
    path = locate(name_or_path, "targets", "target")
    table = read_toml(path)
    version, about = table.get("format_version", FORMAT_VERSION), table.get("about", "")
    inputs, formula = table.get("inputs"), table.get("formula")
    if not isinstance(version, int | float):
        raise BadInput(f"{path}: format_version is an integer with no quotes, as in format_version = 1")
    if version != FORMAT_VERSION:
        raise BadInput(f"{path} has format_version {version!r}, and this release reads {FORMAT_VERSION}. Upgrade")
    if unknown := [key for key in table if key not in _KEYS]:
        advice = "Give k with --k" if unknown[0] == "k" else "A target file has the keys about, inputs and formula"
        raise BadInput(f"{path}: unknown key {unknown[0]!r}. {advice}")
    if not isinstance(formula, str):
        raise BadInput(f'{path} needs a formula in quotes, as in formula = "sum(A @ B)"')
    if not isinstance(inputs, list):
        raise BadInput(f'{path} needs a list of inputs, as in inputs = ["A[n,m]", "B[m,p]"]')
    if not isinstance(about, str):
        raise BadInput(f"{path}: about must be text. Put it in quotes")
    try:
        Signature.parse(inputs)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return Family(path.stem, " ".join(about.split()), tuple(inputs), formula.strip())
