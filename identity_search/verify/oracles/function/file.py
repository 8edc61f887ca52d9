"""Loading a function from a user's Python file."""

import difflib
import inspect
import sys
import threading
import zlib
from pathlib import Path
from types import ModuleType

from identity_search.errors import BadInput
from identity_search.files import read_bytes
from identity_search.verify.oracles.function.call import Function, describe_error
from identity_search.verify.oracles.function.silence import silence_output

MAX_SOURCE_BYTES = 10_000_000
MODULE_PREFIX = "_identity_search_user_"
"""The module gets a name of its own, so that a file called `random.py` replaces nothing."""


def load_function(reference: str) -> Function:
    """Run FILE as an import would, and return what it calls NAME. `reference` is `FILE:NAME`."""
    file, _, name = reference.strip().rpartition(":")
    name = name.strip().removesuffix("()")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise BadInput(f"{reference!r} does not name a function. Write FILE:FUNCTION, as in slow.py:triple_products")
    module = _run(Path(file.strip()).expanduser())
    found: object = module
    for part in name.split("."):
        if not hasattr(found, part):
            own = [k for k, v in vars(module).items() if inspect.isfunction(v) and v.__module__ == module.__name__]
            near = difflib.get_close_matches(name, own, 1)
            advice = f"Did you mean {near[0]}?" if near else f"It defines: {', '.join(own[:20]) or 'no functions'}"
            raise BadInput(f"{file} has no function {name}. {advice}")
        found = getattr(found, part)
    if not callable(found):
        raise BadInput(f"{name} in {file} is not a function, but of type {type(found).__name__}. Name a function")
    return found


def _run(path: Path) -> ModuleType:
    source = read_bytes(path, MAX_SOURCE_BYTES)
    try:
        code = compile(source, str(path.resolve()), "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid Python: {error}. Correct the file, and save it as UTF-8") from None
    module = ModuleType(f"{MODULE_PREFIX}{zlib.crc32(bytes(path.resolve())):x}")
    module.__file__ = code.co_filename
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # last, so that the file's neighbours hide no library from us
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        with silence_output(threading.current_thread()):
            exec(code, vars(module))
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"loading {path} raises {describe_error(error)}. "
            'Correct that, or move code that should not run on import under if __name__ == "__main__":'
        ) from None
    finally:
        sys.argv = arguments
    return module
