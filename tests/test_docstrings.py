"""Every exported name describes its parameters, and the examples in docstrings run."""

import doctest
import inspect
import re
from enum import EnumType
from importlib import import_module
from pathlib import Path
from typing import Protocol

import pytest

import nashplane
from nashplane.transport.ray.shards import ShardedRows

PACKAGE = Path(nashplane.__file__).parent
EXPORTED = [*(getattr(nashplane, name) for name in nashplane.__all__), ShardedRows]
WITH_EXAMPLES = [
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
    for file in sorted(PACKAGE.rglob("*.py"))
    if b">>> " in file.read_bytes()
]


def parameters(exported):
    if Protocol in getattr(exported, "__bases__", ()) or isinstance(exported, EnumType):
        return set()
    if hasattr(exported, "model_fields"):
        return set(exported.model_fields)
    if isinstance(exported, type) and not inspect.isfunction(exported.__init__):
        return set()
    return set(inspect.signature(exported).parameters)


def entries(docstring):
    """The names that head the entries of a NumPy-style docstring."""
    sections = re.findall(
        r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=\n\n\S|\Z)", docstring, re.M | re.S
    )
    heads = re.findall(r"^(\S[^:\n]*).*\n +\S", "\n".join(sections), re.M)
    return set(re.findall(r"\w+", " ".join(heads)))


@pytest.mark.parametrize("exported", EXPORTED, ids=lambda each: each.__name__)
def test_an_exported_name_describes_each_of_its_parameters(exported):
    assert exported.__doc__
    assert parameters(exported) - entries(inspect.cleandoc(exported.__doc__)) == set()


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(import_module(module), verbose=False).failed == 0
