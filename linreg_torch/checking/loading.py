"""Load a function from a learner's file, and say where their code failed."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from linreg_torch.errors import InputError
from linreg_torch.reading.files import open_file, read_text, user_path
from linreg_torch.settings import file_and_name
from linreg_torch.wording import did_you_mean

Function = Callable[..., Any]
_MODULE = "_linreg_gradient_file"


def load_function(given: str | Function) -> Function:
    """`given` is a function, or `FILE.py:NAME`. The file is run, as an import would run it."""
    if callable(given):
        return given
    file, name = file_and_name(str(given))
    if not file.endswith(".py"):
        raise InputError(f"{given!r} is not a function, nor a file and a name such as my.py:grad.")
    names = vars(_run_file(user_path(file)))
    if not callable(names.get(name)):
        functions = [key for key, value in names.items() if callable(value)]
        raise InputError(f"{file} defines no function {name!r}.{did_you_mean(name, functions)}")
    return names[name]


def _run_file(path: Path) -> ModuleType:
    source, module = read_text(open_file(path)), ModuleType(_MODULE)
    if _MODULE in sys.modules:
        raise InputError(
            "it names itself as it loads. Put that call under: if __name__ == '__main__':"
        )
    module.__file__ = str(path)
    sys.modules[_MODULE] = module
    sys.path.insert(0, str(path.parent))  # so that it can import the files beside it
    try:
        # Compiled from the text, so that an edit made a moment ago never meets a stale cache.
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be loaded. {failure(error, str(path))}") from None
    finally:
        sys.path.remove(str(path.parent))
        del sys.modules[_MODULE]
    return module


def file_of(function: Function) -> str | None:
    function = getattr(function, "func", function)  # a functools.partial
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)  # type: ignore[operator]
    return code and code.co_filename


def failing_line(error: BaseException, file: str | None) -> traceback.FrameSummary | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame for frame in reversed(frames) if frame.filename == file), None)


def failure(error: BaseException, file: str | None) -> str:
    """The error, with the last line of the learner's own file that it passed through."""
    what = f"{type(error).__name__}: {error}".rstrip(":. ")
    if (frame := failing_line(error, file)) is None:
        return f"{what}."
    return f"Line {frame.lineno}{f' (`{frame.line}`)' if frame.line else ''} raised {what}."
