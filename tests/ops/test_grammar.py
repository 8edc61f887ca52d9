import pytest

from identity_search import BadInput
from identity_search.files import shipped_files
from identity_search.ir.signature import Signature
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar


def test_the_shipped_grammars_nest():
    quadratic, paper, wide = (set(load_grammar(name).rules) for name in ("quadratic", "paper", "wide"))
    assert paper - quadratic == {Rule.parse("ab,bc->ac")}
    assert quadratic < paper < wide


def test_a_file_as_users_save_it_reads_the_same(tmp_path):
    text = shipped_files("grammars")["wide"].read_text().replace("->", " -> ").replace("\n", "\r\n")
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_grammar(tmp_path / "mine.toml").costs == load_grammar("wide").costs


def test_the_cost_follows_the_letters_as_written(tmp_path):
    (tmp_path / "g.toml").write_text('[rules]\nr = { signature = "b->a if b<=a", cost = "a*a" }')
    assert load_grammar(tmp_path / "g.toml").costs == {Rule.parse("i->j if j>=i"): "jj"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rules"),
        ("[rules", "not valid TOML"),
        ('relations = ["above"]\n[rules]\ntotal = { signature = "i->", cost = "i" }', "`relations` is a list"),
        ("format_version = 3", "Upgrade"),
        ("[rule]\nr = 1", "unknown key 'rule'"),
        ('[rules]\nr = "ij->i"', "signature and a cost"),
        ('[rules]\nr = { signature = "ij=>i", cost = "ij" }', "not a signature"),
        ('[rules]\nr = { signature = "i,j,k->ijk", cost = "ijk" }', "one or two operands"),
        ('[rules]\nr = { signature = "ij,kl->ijkl", cost = "ijkl" }', "too large"),
        ('[rules]\nr = { signature = "ij->ij", cost = "ij" }', "changes nothing"),
        ('[rules]\nr = { signature = "ij->i", cost = "O(n^2)" }', "other than the rule's indices"),
        ('[rules]\nr = { signature = "ij->i", cost = 2 }', "string"),
        ('[rules]\nr = { signature = "ij->i", cost = "" }', "cost"),
        ('[rules]\nr = { signature = "ij->i if i<j", cost = "ij" }', "neither a mask"),
    ],
)
def test_a_grammar_that_makes_no_sense_is_refused(tmp_path, content, cause):
    (tmp_path / "g.toml").write_text(content)
    with pytest.raises(BadInput, match=cause):
        load_grammar(tmp_path / "g.toml")


def test_declarations_as_users_type_them():
    clean = Signature.parse(["W[n,n] symmetric hollow", "p"])
    assert Signature.parse(["\ufeff W [ n , n ]  hollow, symmetric\r\n", " p "]) == clean
    assert clean.declarations == ["W[n,n] symmetric hollow", "p"]


@pytest.mark.parametrize(
    ("declarations", "cause"),
    [
        ([], "declare"),
        ("x[n]", "a list"),
        (["x[3]"], "not a name"),
        (["x(n)"], "NAME"),
        (["x[n]", "x[m]"], "twice"),
        (["x[n]", "n"], "twice"),
        (["lambda"], "lambda_"),
        (["A[n,m] symmetric"], "square"),
        (["A[n,n] centered hollow"], "does not combine"),
        (["A[n,n] positive"], "unknown property"),
        (["T[a,b,c,d,e,f,g]"], "at most 6 axes"),
    ],
)
def test_bad_declarations_are_refused(declarations, cause):
    with pytest.raises(BadInput, match=cause):
        Signature.parse(declarations)
