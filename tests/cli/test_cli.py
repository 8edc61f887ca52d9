import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import identity_search
from identity_search.cli.main import main
from identity_search.emit.formats import FORMATS

RBM1 = ["find", "--target", "rbm1", "--k", "3"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def test_the_main_job(run):
    result = run(*RBM1)
    assert result.exit_code == 0
    assert "2^(n−3)·(sum(x)³ + 3·sum(x)·sum(x²))" in result.stdout
    assert "O(n) instead of O(n·2ⁿ)" in result.stdout
    assert "proved" in result.stdout
    assert os.listdir() == []


@pytest.mark.parametrize("form", FORMATS)
def test_export_gives_what_find_gives(run, form):
    found = run(*RBM1, "--format", form, "--out", "r.json")
    assert run("export", "r.json", "--format", form).stdout == found.stdout != ""


def test_a_range_saves_each_degree(run):
    printed = json.loads(run("find", "--target", "sym", "--k", "1..3", "--out", "found/", "--format", "json").stdout)
    assert [len(each["terms"]) for each in printed] == [1, 2, 3]
    assert [json.loads(Path(f"found/sym-{k}.json").read_text()) for k in (1, 2, 3)] == printed


def test_auto_searches_a_little_and_then_derives(run):
    methods = [json.loads(run("find", "--target", "rbm2", "--k", k, "--format", "json").stdout)["method"] for k in "37"]
    assert methods == ["search", "derive"]


def test_list_names_every_target_and_says_what_k_counts(run):
    text = run("list").stdout
    assert all(f"{name}:" in text for name in ("sum_aat", "sum_ab", "sum_a2at", "sym", "rbm1", "rbm2", "paper"))
    assert "k counts factors" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["find"], "exactly one"),
        (["find", "sum(x)", "--target", "sym"], "exactly one"),
        (["find", "sum(x)"], "-i"),
        (["find", "--target", "rbm3", "--k", "2"], "rbm1"),
        (["find", "--target", "missing.toml", "--k", "2"], "cannot read"),
        (["find", "--target", "rbm1"], "--k"),
        (["find", "--target", "rbm1", "--k", "0"], "at least 1"),
        (["find", "--target", "rbm1", "--k", "5..2"], "empty"),
        (["find", "--target", "rbm1", "--k", "three"], "whole number"),
        (["find", "--target", "rbm1", "--k", "1..2", "--format", "numpy"], "--out FOLDER"),
        ([*RBM1, "-i", "x[n]"], "its own inputs"),
        ([*RBM1, "--grammar", "nine"], "paper"),
        ([*RBM1, "--size", "d=5"], "dimensions are: n"),
        ([*RBM1, "--size", "n"], "NAME=NUMBER"),
        ([*RBM1, "--size", "n=0"], "from 1"),
        ([*RBM1, "--timeout", "-1"], "above zero"),
        ([*RBM1, "--timeout", "nan"], "above zero"),
        ([*RBM1, "--jobs", "0"], "above zero"),
        ([*RBM1, "--memory", "lots"], "8GB"),
        ([*RBM1, "--seed", "-1"], "seed"),
        ([*RBM1, "--method", "derive", "--scorer", "naive"], "belong to the search"),
        ([*RBM1, "--out", "no/such/folder.json"], "cannot write"),
        (["find", "mean(tanh(z @ x) for z in normal(n))", "-i", "x[n]", "--method", "derive"], "cannot be derived"),
        (["export", "missing.json"], "cannot read"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, words, cause):
    result = run(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_result_from_a_newer_version_is_refused(run):
    Path("r.json").write_text(json.dumps(json.loads(run(*RBM1, "--format", "json").stdout) | {"format_version": 99}))
    result = run("export", "r.json")
    assert result.exit_code == 2
    assert "pgrade" in result.stderr


def test_a_miss_exits_with_1(run):
    result = run("find", "--target", "rbm2", "--k", "4", "--grammar", "quadratic")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "grammar quadratic" in result.stderr


def test_a_failed_write_leaves_the_old_file_whole(run, monkeypatch):
    Path("r.json").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    result = run(*RBM1, "--out", "r.json")
    assert (result.exit_code, os.listdir(), Path("r.json").read_text()) == (2, ["r.json"], "old")
    assert "sum(x)³" in result.stdout


@pytest.mark.parametrize("out", ["loop", "a" * 300, "mine.toml"], ids=["loop", "long", "source"])
def test_an_out_that_cannot_be_used_is_refused_before_the_search(run, out):
    Path("loop").symlink_to("loop")
    Path("mine.toml").write_text(text := 'inputs = ["x[n]"]\nformula = "sum(x)"')
    result = run("find", "--target", "mine.toml", "--out", out)
    assert (result.exit_code, result.stdout, Path("mine.toml").read_text()) == (2, "", text)
    assert out in result.stderr


@pytest.mark.parametrize(("timeout", "status"), [("0.1", 1), ("1000", 130)])
def test_the_process_ends_even_if_the_work_heeds_neither_timeout_nor_ctrl_c(timeout, status):
    code = f"""
import os, signal, time
from identity_search.cli.main import main
from identity_search.jobs.long.job import Job

def deaf(*_):
    signal.signal(signal.SIGINT, lambda *_: None)
    if {status} == 130:
        os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)

Job.answer = deaf
main({[*RBM1, "--timeout", timeout]})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", timeout=120)
    assert (done.returncode, "time ran out" in done.stderr) == (status, status == 1)


@pytest.mark.parametrize("module", ["click", "identity_search.cli.train", "datetime", "numpy.linalg"])
def test_ctrl_c_during_an_import_ends_with_no_traceback(module):
    """NumPy's compiled part imports datetime, and turns whatever that raises into an ImportError."""
    code = f"""
import os, runpy, signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
sys.argv[1:] = {RBM1}
runpy.run_module("identity_search", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", timeout=120)
    assert (done.returncode, done.stderr) == (130, "Interrupted\n")


def test_a_wrong_proof_is_an_internal_error_and_no_answer(run, monkeypatch):
    from identity_search.algebra.expander import Expander

    monkeypatch.setattr(Expander, "run", lambda self: {})
    for method in ("search", "derive"):
        result = run(*RBM1, "--method", method)
        assert (result.exit_code, result.stdout) == (70, "")


@pytest.mark.parametrize(("words", "wanted"), [(["--help"], set()), (RBM1, {"numpy", "numba"})])
def test_slow_libraries_load_only_when_needed(words, wanted):
    code = f"from identity_search.cli.main import main, sys; main({words}, standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=True)
    assert set(done.stdout.split()) & {"numpy", "numba", "sympy", "networkx", "torch", "matplotlib"} == wanted


def test_a_first_run_works_with_no_writable_cache(tmp_path):
    """A plain file stands where each cache folder would go, which stops root too."""
    package = Path(identity_search.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path.parent for path in tmp_path.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    blocked = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    shutil.copytree(package.parent / "grammars", tmp_path / "grammars")
    command = [sys.executable, "-m", package.name, "find", "sum(x)**2", "-i", "x[n]", "--method", "derive"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | blocked, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "Compiling kernels" in done.stderr
    assert "sum(x)²" in done.stdout


def test_bench_runs_and_saves(run):
    result = run("bench", "kernels", "families", "--quick", "--out", "figures")
    assert result.exit_code == 0
    assert "Candidates a second" in Path("figures/kernels.md").read_text(encoding="utf-8")
    assert "| rbm2   | 5   | 30 " in result.stdout
