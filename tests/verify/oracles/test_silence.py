"""A user's function is silenced, and nothing else in the process is."""

import json
import os
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import identity_search
from identity_search.budget import Budget
from identity_search.verify.oracles.function.call import Invocation, run_here

NOISY = """
import os, subprocess, sys, threading

def noise():
    print("from Python")
    os.write(1, b"as compiled code prints")
    thread = threading.Thread(target=print, args=["from a thread"])
    thread.start()
    thread.join()

noise()
subprocess.run([sys.executable, "-c", "print('from a child')"])

def square(x):
    noise()
    return sum(a * b for a in x for b in x)
"""


def test_calls_that_overlap_leave_output_and_warnings_to_the_other_threads(capfd):
    """The first to start is the first to end, which is the order that a saved and restored stream does not survive."""

    def call(entered, released):
        def noisy():
            entered.set()
            assert released.wait(60)
            print("noise")
            sys.stdout.buffer.write(b"noise")
            warnings.warn("noise", stacklevel=1)
            return 1

        outcomes = []
        run_here(noisy, [Invocation(())], lambda _, outcome: outcomes.append(outcome), Budget())
        return outcomes[0].fault

    def speak(word):
        print(word, flush=True)
        os.write(1, b"directly\n")
        warnings.warn(word, stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as heard, ThreadPoolExecutor(2) as pool:
        before = sys.stdout, list(warnings.filters)
        running = []
        for _ in range(2):
            entered, released = threading.Event(), threading.Event()
            running.append((pool.submit(call, entered, released), released))
            assert entered.wait(60)
        for future, released in running:
            speak("during")
            released.set()
            assert future.result() is None
        speak("after")
        assert (sys.stdout, warnings.filters) == before
    assert capfd.readouterr().out.split() == ["during", "directly", "during", "directly", "after", "directly"]
    assert [str(each.message) for each in heard] == ["during", "during", "after"]


def test_find_runs_on_two_threads_at_once(capfd):
    def solved(power):
        def slow(x):
            print("noise")
            return sum(x) ** power

        return int(pickle.loads(pickle.dumps(identity_search.find(slow, ["x[n]"])))(np.arange(3)))

    with ThreadPoolExecutor(2) as pool:
        print(list(pool.map(solved, [2, 3])))
    assert capfd.readouterr().out == "[9, 27]\n"


def test_the_command_prints_the_answer_alone(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    words = ["find", "--python", "noisy.py:square", "-i", "x[n]", "--format", "json", "--checkpoint", "run.db"]
    done = subprocess.run([sys.executable, "-m", "identity_search", *words], cwd=tmp_path, capture_output=True)
    assert json.loads(done.stdout)["evidence"] == "checked"
