import pytest
from click.testing import CliRunner
from forms import samples
from oracle import is_close
from paths import ROOT

from identity_search.cli.main import main
from identity_search.emit.numpy import compile_export
from identity_search.jobs.gallery import load_examples, page
from identity_search.read.target_file import load_family
from identity_search.store import result_file

RESULTS = ROOT / "results"
EXAMPLES = load_examples(RESULTS / "gallery.toml")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_each_result_equals_brute_force_on_the_listed_formula(example):
    answer, request = result_file.load(RESULTS / f"{example.name}.json"), example.request
    formula = request.formula or load_family(request.family).formula
    assert (answer.source.text, answer.source.k) == (formula, example.k)
    for _, arguments, wanted in samples(answer, 2, largest=max(4, *answer.minimum)):
        assert is_close(compile_export(answer)(*arguments), wanted)


def test_the_page_shows_the_stored_results():
    solved = [(example, result_file.load(RESULTS / f"{example.name}.json")) for example in EXAMPLES]
    assert (RESULTS / "README.md").read_text(encoding="utf-8") == page(solved), "run: identity-search gallery"


def run_gallery(folder, listing):
    (folder / "mine.toml").write_text(listing)
    return CliRunner().invoke(main, ["gallery", str(folder / "mine.toml")])


def test_the_command_writes_results_and_a_page_and_can_run_again(tmp_path):
    for _ in range(2):
        assert run_gallery(tmp_path, '[pairs]\ntarget = "sym"\nk = 2\n').exit_code == 0
    assert len(result_file.load(tmp_path / "pairs.json").terms) == 2
    assert "(sum(x)² − sum(x²))/2" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_another_readme_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("My project")
    assert "would overwrite" in run_gallery(tmp_path, '[pairs]\ntarget = "sym"\nk = 2\n').stderr
    assert (tmp_path / "README.md").read_text() == "My project"


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        ('["../up"]\ntarget = "sym"', "names a file"),
        ('[a]\ntarget = "sym"\ndegree = 2', "unknown key 'degree'"),
        ('[a]\ntarget = "sym"\nk = "2"', "a.k must be an integer"),
        ("format_version = 2", "Upgrade"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, listing, cause):
    done = run_gallery(tmp_path, listing)
    assert done.exit_code == 2 and cause in done.stderr
