"""Runs that are killed or interrupted, and checkpoints that must be refused."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
import zlib
from contextlib import chdir, closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import identity_search
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.errors import BadInput
from identity_search.jobs.find.request import Request
from identity_search.jobs.long import checkpoint
from identity_search.jobs.long.journal import Journal
from identity_search.search.scheduler import Scheduler

COMMAND = [sys.executable, "-c", "from identity_search.cli.main import main; main()", "find"]
PRIME = 4_000_037
SLOW = """
import itertools, os, pathlib, threading, zlib

calls = 0

def triples(x):
    global calls
    calls += 1
    stop = os.environ.get("STOP")
    if stop == str(calls) or (stop == "last check" and x.dtype == float and len(x) > 20):
        pathlib.Path("stopped").touch()
        threading.Event().wait()
    with open("calls", "a") as log:
        print(zlib.crc32(repr([x.dtype, *(getattr(a, "value", a) for a in x)]).encode()), file=log)
    return sum(a * b * c for a, b, c in itertools.combinations(x, 3))
"""
TRIPLES = ["--python", "slow.py:triples", "-i", "x[n]", "--format", "json", "--checkpoint", "run.db"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@contextmanager
def running(folder, *arguments, **variables):
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=folder,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # a background shell ignores it
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def finished(folder, *arguments):
    """In this process, since nothing has to be killed."""
    with chdir(folder):
        done = CliRunner().invoke(main, ["find", *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def wait_for(process, condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None or condition(), process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def rows(path):
    with closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute("SELECT count(*) FROM kept").fetchone()[0]


def formula_of(result):
    """Without the nodes of the formula as typed, which follow those of the program."""
    return result["terms"], result["nodes"][: result["program"] + 1]


def pairs(x):
    return sum(x[i] * x[j] for i in range(len(x)) for j in range(i))


@posix
def test_a_function_killed_at_several_points_resumes_without_repeating_calls(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "slow.py").write_text(SLOW)
    log, stopped, database = tmp_path / "calls", tmp_path / "stopped", tmp_path / "run.db"
    made = []
    for stop in ("25", "60", "last check"):
        log.write_text("")
        before = rows(database) if made else 0
        with running(tmp_path, *TRIPLES, STOP=stop) as process:
            wait_for(process, stopped.exists)
            calls = log.read_text().split()
            # A resumed run makes one stored call again, to see that the function is the same.
            wanted = before + len(calls) - bool(made)
            wait_for(process, lambda wanted=wanted: rows(database) == wanted)
        assert process.returncode == -signal.SIGKILL
        stopped.unlink()
        made.append(set(calls))
    log.write_text("")
    kept = rows(database)
    result = finished(tmp_path, *TRIPLES)
    made.append(set(log.read_text().split()))

    assert sum(map(len, made)) - len(set().union(*made)) <= 2 * len(made)
    assert result["stats"]["resumed_samples"] == kept
    plain = identity_search.find("sum(x[i] * x[j] * x[l] for i, j, l in combinations(range(n), 3))", ["x[n]"])
    assert formula_of(result) == formula_of(json.loads(plain.to_json()))


@posix
def test_a_range_killed_at_several_points_resumes_to_the_same_answers(tmp_path):
    arguments = ["--target", "rbm2", "--k", "1..4", "--method", "search", "--format", "json"]
    kept = [*arguments, "--checkpoint", "run.db", "--out", "found/"]
    for awaited in ("run.db", "found/rbm2-1.json", "found/rbm2-3.json"):
        with running(tmp_path, *kept) as process:
            wait_for(process, (tmp_path / awaited).exists)
    resumed, plain = finished(tmp_path, *kept), finished(tmp_path, *arguments)
    assert list(map(formula_of, resumed)) == list(map(formula_of, plain))
    assert all(result["stats"]["resumed_samples"] > 0 for result in resumed[:3])
    assert not any(result["stats"]["resumed_samples"] for result in plain)


@posix
def test_ctrl_c_keeps_the_finished_degrees(tmp_path):
    with running(tmp_path, "--target", "rbm2", "--k", "1..14", "--method", "search", "--out", "found/") as process:
        wait_for(process, (tmp_path / "found/rbm2-3.json").exists)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Traceback" not in errors
    saved = [json.loads(path.read_text(encoding="utf-8")) for path in sorted((tmp_path / "found").iterdir())]
    assert [len(result["terms"]) for result in saved[:3]] == [1, 4, 5]


@posix
def test_ctrl_c_ends_a_call_that_never_returns_and_saves_the_earlier_ones(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    with running(tmp_path, *TRIPLES, STOP="30") as process:
        wait_for(process, (tmp_path / "stopped").exists)
        wait_for(process, lambda: rows(tmp_path / "run.db") == 29)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120) == ("", "Interrupted\n")
    assert (process.returncode, rows(tmp_path / "run.db")) == (130, 29)


def test_slices_are_reused_whatever_spans_ask_for_them(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SLICE_SECONDS", 0)
    target = Request("X @ w", inputs=["X[n,d]", "w[d]"]).open(None, 0, Budget()).target
    for spans, counts in [([range(3, 6), range(9, 11)], (0, 5)), ([range(4), range(13)], (5, 8))]:
        with closing(Journal(tmp_path / "run.db", {})) as journal:
            kept = checkpoint.KeptSamples(target, journal, "")
            for span in spans:
                got, wanted = (each.sample((2, 3), PRIME, 0, span, Budget()) for each in (kept, target))
                assert all(map(np.array_equal, (*got.inputs, got.values), (*wanted.inputs, wanted.values)))
        assert (kept.resumed, kept.taken) == counts


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"slow": "sum(x)**k + 1"}, "another target"),
        ({"inputs": ["x[n] binary"]}, "another target"),
        ({"slow": pairs, "k": None}, "another target"),
        ({"k": 3}, "another k"),
        ({"seed": 1}, "another seed"),
    ],
)
def test_the_checkpoint_of_another_run_is_refused_and_left_whole(change, what, tmp_path):
    run = {"slow": "sum(x)**k", "inputs": ["x[n]"], "k": 2, "checkpoint": tmp_path / "run.db"}
    identity_search.find(**run)
    before = run["checkpoint"].read_bytes()
    with pytest.raises(BadInput, match=what):
        identity_search.find(**run | change)
    assert run["checkpoint"].read_bytes() == before


def test_an_answer_found_under_one_grammar_is_not_given_for_another(tmp_path):
    run = {"slow": "trace(A @ A @ A)", "inputs": ["A[n,n]"], "method": "search", "checkpoint": tmp_path / "run.db"}
    identity_search.find(**run, grammar="wide")
    with pytest.raises(identity_search.NotFound, match="cannot express"):
        identity_search.find(**run, grammar="quadratic")


def rewrite(path, like, change):
    """Pass each stored value whose key is like this through `change`, with a checksum to suit."""
    with closing(sqlite3.connect(path)) as database, database:
        database.create_function("changed", 1, lambda data: zlib.compress(change(zlib.decompress(data))))
        assert database.execute("UPDATE kept SET data = changed(data) WHERE key LIKE ?", (like,)).rowcount


def claims(identity):
    return {key: value for key, value in json.loads(identity.to_json()).items() if key not in ("stats", "check")}


def test_a_finished_search_is_not_made_again(tmp_path, monkeypatch):
    run = {"target": "rbm2", "k": 3, "method": "search", "checkpoint": tmp_path / "run.db"}
    first = identity_search.find(**run)
    monkeypatch.delattr(Scheduler, "run")
    assert claims(identity_search.find(**run)) == claims(first)


@pytest.mark.parametrize("edit", ["terms", "evidence", "minimum", "source", "inputs", "unreadable"])
def test_an_edited_answer_is_not_believed(edit, tmp_path):
    run = {"slow": "sum(x)**2 * (n > 2)", "inputs": ["x[n]"], "method": "search", "checkpoint": tmp_path / "run.db"}
    true = claims(identity_search.find(**run))
    stored = json.loads(identity_search.find(**run).to_json())
    other = json.loads(identity_search.find("sum(x**2)", ["x[n]"]).to_json())
    edited = {
        "terms": other | {"source": stored["source"]},
        "evidence": stored | {"evidence": "checked" if stored["evidence"] == "proved" else "proved"},
        "minimum": stored | {"minimum": {"n": 1}},
        "source": stored | {"source": other["source"]},
        "inputs": json.loads(identity_search.find("sum(A)", ["A[n,m]"]).to_json()),
        "unreadable": [],
    }[edit]
    rewrite(run["checkpoint"], "answer %", lambda _: json.dumps(edited).encode())
    assert claims(identity_search.find(**run)) == true


def test_the_samples_and_the_answer_of_another_formula_are_not_believed(tmp_path):
    """As when a release has corrected what a formula means."""
    run = {"slow": "sum(x)**2", "inputs": ["x[n]"], "method": "search", "checkpoint": tmp_path / "run.db"}
    identity_search.find(**run)

    def doubled(data):
        samples = checkpoint._unpack_samples(data)
        return checkpoint._pack_samples(replace(samples, values=2 * samples.values))

    other = identity_search.find("2 * sum(x)**2", ["x[n]"]).to_json()
    rewrite(run["checkpoint"], "samples %", doubled)
    rewrite(run["checkpoint"], "answer %", lambda _: other.encode())
    identity = identity_search.find(**run)
    assert identity(np.arange(4)) == 36
    assert json.loads(identity.to_json())["stats"]["resumed_samples"] == 0


@pytest.mark.parametrize("slow", ["sum(x)**2", pairs])
def test_damage_of_any_kind_is_named_and_the_file_is_left_whole(slow, tmp_path):
    path = tmp_path / "run.db"
    identity_search.find(slow, ["x[n]"], checkpoint=path)
    whole = path.read_bytes()
    payloads = [b"", b"[]", b"\x93NUMPY\xff", b'{"values": ["object", [], [["0x1", "0x0"]]]}']
    damages = [
        "DROP TABLE kept",
        "DROP TABLE run",
        "DELETE FROM run",
        "ALTER TABLE kept RENAME COLUMN data TO other",
        "PRAGMA user_version = 0",
        "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = CAST(x'435245415445ff' AS TEXT)",
        *(f"UPDATE run SET purpose = {value}" for value in ("NULL", "'[]'", "'{}'", "CAST(x'ff' AS TEXT)")),
        *(f"UPDATE kept SET {column} = NULL" for column in ("start", "stop", "data")),
        "UPDATE kept SET stop = 'text'",
        *(f"UPDATE kept SET data = x'{zlib.compress(payload).hex()}'" for payload in payloads),
    ]
    for damage in damages:
        path.write_bytes(whole)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(damage)
        before = path.read_bytes()
        with pytest.raises(BadInput, match="is damaged"):
            identity_search.find(slow, ["x[n]"], checkpoint=path)
        assert path.read_bytes() == before, damage


def test_a_function_that_changed_is_refused(tmp_path):
    def scaled(factor):
        return lambda x: factor * (x @ x)

    def find(factor, method):
        return identity_search.find(scaled(factor), ["x[n]"], checkpoint=tmp_path / "run.db", method=method)

    find(2, "search")
    assert find(2, "search")(np.arange(3)) == 10
    with pytest.raises(BadInput, match="gave other values"):
        find(3, "search")
    assert [find(factor, "auto")(np.arange(3)) for factor in (2, 3)] == [10, 15]


def test_a_refused_target_leaves_no_checkpoint(tmp_path):
    with pytest.raises(BadInput, match="not a polynomial"):
        identity_search.find(np.median, ["x[n]"], checkpoint=tmp_path / "run.db")
    assert not list(tmp_path.iterdir())


def test_other_files_are_refused_and_left_whole(tmp_path):
    (tmp_path / "byte").write_text("\n")
    (tmp_path / "notes").write_text("my notes\n" * 50)
    with closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE mine (x)")
    for name in ("newer", "cut"):
        Journal(tmp_path / name, {}).close()
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute("PRAGMA user_version = 99")
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:5000])
    messages = {"newer": "format_version 99", "cut": "damaged"}
    for path in sorted(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(BadInput, match=messages.get(path.name, "not a checkpoint")):
            Journal(path, {})
        assert path.read_bytes() == before
    for path in (tmp_path, tmp_path / "missing" / "run.db"):
        with pytest.raises(BadInput, match="cannot write"):
            Journal(path, {})


def test_a_full_disk_is_reported_and_loses_nothing_that_was_saved(tmp_path):
    journal = Journal(tmp_path / "run.db", {})
    journal.put("first", range(1), b"kept")
    journal.save()
    journal._database.execute("PRAGMA max_page_count = 1")  # SQLite's own stand-in for a full disk
    journal.put("second", range(1), os.urandom(100_000))
    with pytest.raises(BadInput, match="disk is full"):
        journal.close()
    with closing(Journal(tmp_path / "run.db", {})) as again:
        assert ([entry.value for entry in again.get("first", bytes)], again.get("second", bytes)) == ([b"kept"], [])
