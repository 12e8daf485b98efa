"""Fixtures that run the command in this process, in an empty folder."""

import csv
import io
import json
from dataclasses import dataclass

import pytest

from nashplane.cli.main import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def nashplane(capsys, caplog):
    """Runs a command line in this process. Logged notes count as stderr."""

    def run(line, *more):
        caplog.clear()
        code = main([*line.split(), *more])
        out, err = capsys.readouterr()
        return Ran(code, out, err + caplog.text)

    return run
