"""Only `native/system.py` asks which system this is, or uses what one of them lacks."""

import ast
import re
from pathlib import Path

import pytest

import tenfold

ROOT = Path(tenfold.__file__).parent
MODULES = "platform|platformdirs|mmap|fcntl|resource|pwd|grp|termios|posix|msvcrt|winreg|_winapi|nt"
NAMES = re.compile(
    rf"({MODULES})(\..*)?"
    r"|sys\.(platform|getwindowsversion)|sysconfig\.get_platform|time\.(CLOCK_|clock_).*"
    r"|os\.(name|uname|fork|register_at_fork|sched_.*|(process_)?cpu_count|get(e?[ug]id)|sysconf"
    r"|replace|rename|killpg|O_(DIRECTORY|NOFOLLOW|BINARY))"
    r"|ctypes\.(CDLL|WinDLL|cdll|windll|util|c_u?long)|signal\.(SIG(?!INT|TERM|_).*|alarm|pthread_.*)"
    r"|(tenfold\.native\.)?system\.(WINDOWS|MACOS)"
)
TEXTS = re.compile(
    r"(pthread|sched|clock)_\w+|aligned_alloc|posix_memalign|madvise|/(proc|sys|dev|tmp)/.*"
    r"|win32|windows|darwin|apple|linux"
)


def offences(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from filter(NAMES.fullmatch, (alias.name for alias in names))
            case ast.ImportFrom(module, names):
                yield from filter(NAMES.fullmatch, (f"{module}.{alias.name}" for alias in names))
            case ast.Attribute(ast.Name(module), name) if NAMES.fullmatch(f"{module}.{name}"):
                yield f"{module}.{name}"
            case ast.Call(
                ast.Name("hasattr" | "getattr"), [ast.Name("os" | "signal" | "time"), *_]
            ):
                yield ast.unparse(node)
            case ast.Constant(str(text)) if TEXTS.fullmatch(text):
                yield text


def test_no_other_module_knows_the_system():
    found = {
        path.relative_to(ROOT).as_posix(): list(offences(path.read_bytes()))
        for path in ROOT.rglob("*.py")
    }
    assert found.pop("native/system.py")
    assert {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize(
    "source",
    [
        "sys.platform == x",
        "from os import geteuid",
        "import fcntl",
        "hasattr(os, name)",
        "b.call('sched_yield', [])",
        "'windows' in triple",
        "system.WINDOWS",
    ],
)
def test_each_way_of_asking_is_noticed(source):
    assert list(offences(source))
