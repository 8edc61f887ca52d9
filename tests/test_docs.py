"""The examples of the README and the manual run, and print what they are shown to print.

A `console` block holds commands after `$ `, and lines of their output. An `output` block holds lines that the `python`
block before it prints. A page's blocks run in order, in one empty folder.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from paths import ROOT

from identity_search.cli.main import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(command):
    program, *words = shlex.split(command, comments=True)
    if program == "identity-search" and not {"*", ">", "|"} & set(re.sub(r'".*?"', "", command)):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        return result.exit_code, result.output
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8", env=os.environ | path)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"console", "python"} & dict(blocks(page)).keys()], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "example"}
    for number, (kind, text) in enumerate(blocks(page)):
        if kind == "python":
            capsys.readouterr()
            script = tmp_path / f"example_{number}.py"  # a function is read from its file
            script.write_text(text, encoding="utf-8")
            exec(compile(text, script, "exec"), scope)
        elif kind == "output":
            printed = capsys.readouterr().out
            assert [line for line in text.splitlines() if line not in printed] == []
        elif kind == "console":
            for example in text.replace("\\\n", " ").split("\n$ "):
                command, *shown = example.removeprefix("$ ").splitlines()
                status, printed = run(command)
                assert status == 0 or shown, (command, printed)
                assert [line for line in shown if line not in printed] == [], printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_ci_runs_the_test_command_of_the_readme():
    [command] = [text for kind, text in blocks(ROOT / "README.md") if kind == "sh" and "pytest" in text]
    assert command in (ROOT / ".ci" / "run").read_text()
