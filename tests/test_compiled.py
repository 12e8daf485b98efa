"""The cache of compiled loops never runs other code than the source's, and is never needed."""

import ast
import importlib
import os
import shutil
import subprocess
import sys

import pytest

from nashplane import compiled

pytestmark = pytest.mark.slow

MODULES = {
    "__init__": "",
    "base": "START = 100\n",
    "limits": "'''A constant.'''\nfrom nashplane.base import START\nOFFSET = START\n",
    "words": "GREETING = 'hello'\n",
    "callee": """
from nashplane.compiled import compiled_leaf
from nashplane.limits import (
    OFFSET,
)
@compiled_leaf
def inner(x):
    return x + OFFSET + 1
""",
    "caller": """
from nashplane.callee import inner
from nashplane.compiled import compiled
@compiled
def outer(x):
    return 2 * inner(x)
""",
}
PROGRAM = """
from nashplane.caller import outer
print(outer(0), "cached" if outer.stats.cache_hits else "compiled")
"""
# An index fits in this many bytes, and machine code does not.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"


@pytest.fixture
def package(tmp_path):
    """A package of two compiled functions, with the real compiled.py."""
    folder = tmp_path / "nashplane"
    folder.mkdir()
    shutil.copy(compiled.__file__, folder)
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, before=""):
    environment = {"PYTHONPATH": str(package.parent), "HOME": os.devnull}
    command = [sys.executable, "-B", "-c", before + PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_only_a_change_to_compiled_code_or_its_constants_compiles_again(package):
    assert run(package) == "202 compiled"
    edit(package / "words.py", "hello", "goodbye")
    assert run(package) == "202 cached"
    edit(package / "callee.py", "+ 1", "+ 2")
    assert run(package) == "204 compiled"
    edit(package / "base.py", "100", "200")
    assert run(package) == "404 compiled"


def test_an_upgrade_on_a_full_disk_works_and_leaves_no_way_to_the_old_code(package):
    assert run(package) == "202 compiled"
    (index,) = package.glob("__pycache__/caller*.nbi")
    before = index.read_bytes()
    edit(package / "callee.py", "+ 1", "+ 2")
    assert run(package, FULL_DISK) == "204 compiled"
    assert index.read_bytes() != before
    assert run(package) == "204 compiled"


def test_a_damaged_cache_is_made_again(package):
    run(package)
    for pattern in ("*.nbc", "*.nbi"):
        for file in package.glob(f"__pycache__/{pattern}"):
            file.write_bytes(file.read_bytes()[:40])
        assert run(package) == "202 compiled"
    assert run(package) == "202 cached"


def test_no_folder_needs_to_be_writable(package):
    # Permissions do not stop root. A file in the folder's place does, as does a home of /dev/null.
    (package / "__pycache__").touch()
    assert [run(package), run(package)] == ["202 compiled"] * 2


def test_all_that_compiled_code_imports_is_watched():
    watched = compiled.compiled_sources()
    assert {"compiled", "rows.access", "rows.prefetch"} <= set(watched)
    assert "cli.main" not in watched
    used = set()
    for name, text in watched.items():
        tree = ast.parse(text)
        origins = {
            alias.asname or alias.name: (node.module, alias.name)
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("nashplane")
            for alias in node.names
        }
        module = importlib.import_module(f"nashplane.{name}")
        for function in (
            each.py_func for each in vars(module).values() if hasattr(each, "py_func")
        ):
            if function.__module__ == module.__name__:
                used |= {origins[each] for each in function.__code__.co_names if each in origins}
    assert used
    for module, name in used:
        module = module.removeprefix("nashplane").lstrip(".")
        assert {module, f"{module}.{name}".lstrip(".")} & set(watched), (module, name)
