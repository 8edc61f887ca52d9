"""The disk cache of kernels, in a small package that has the real `jit` module."""

import os
import shutil
import subprocess
import sys

from identity_search.modular import jit

KERNEL = """
from identity_search.modular.jit import kernel
from identity_search.modular.middle import FACTOR

@kernel
def scaled(x):
    return FACTOR * x

print(scaled(10), "cached" if scaled.stats.cache_hits else "compiled")
"""


def test_the_cache_is_used_unless_an_import_has_changed_or_a_file_is_damaged(tmp_path):
    package = tmp_path / "identity_search"
    (package / "modular").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "modular")
    (package / "__init__.py").touch()
    (package / "far.py").write_text("FACTOR = 2")
    (package / "modular/middle.py").write_text("from identity_search.far import FACTOR")
    (package / "scaled.py").write_text(KERNEL)

    def run():
        command = [sys.executable, "-B", "-m", "identity_search.scaled"]
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True).stdout.strip()

    def empty(pattern):
        for path in tmp_path.rglob(pattern):
            path.write_bytes(b"")

    assert run() == "20 compiled"
    (package / "far.py").write_text("FACTOR = 3")
    assert run() == "30 compiled"
    for pattern in ("*.nbc", "*.nbi"):
        empty(pattern)
        assert run() == "30 compiled"
    assert run() == "30 cached"
