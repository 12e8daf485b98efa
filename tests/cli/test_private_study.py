"""A private study between real processes with real noise."""

import json

import numpy as np
import pytest
from support.services import served

from nashplane import load_model
from nashplane.cli.main import main
from nashplane.demo.sample import CLASSES, draw
from nashplane.transport.grpc.kits import provision

pytestmark = pytest.mark.slow


def test_a_private_study_from_the_sample_to_the_audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--write-sample", "."]) == 0
    provision("kits", CLASSES)

    def player(name, epsilon):
        flags = f"{name}.csv --kit kits/{name} --listen 127.0.0.1:0 --transcript {name}.transcript"
        return served(tmp_path, *flags.split(), "--epsilon", epsilon, "--bounds", "bounds.csv")

    with player("cases", 1) as cases, player("controls", 2) as controls:
        solve = ["solve", cases.address, controls.address, "--kit", "kits/coordinator"]
        assert main([*solve, "--model", "model.json"]) == 0
        assert "epsilon 2 at delta 1e-06 (100% of its budget" in capsys.readouterr().err
        assert "NEW" in cases.log
        cases.process.kill()
        with player("cases", 1) as restarted:
            solve[1] = restarted.address
            assert main(solve) == 2
            assert "spent its whole privacy budget" in capsys.readouterr().err

    plane = load_model("model.json")
    scores = [draw(name, held_out=True) @ plane.coef_[0] + plane.intercept_[0] for name in CLASSES]
    assert abs(np.mean(scores[0] > 0) - np.mean(scores[1] > 0)) > 0.8

    assert (
        main(["audit", "cases.transcript", "cases.csv", "--ledger", "cases.csv.ledger", "--json"])
        == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["exact_replies"], report["equal_rows"], report["isolated_rows"]) == (0, [], [])
    assert report["points"] > 0
    assert report["spent"] == pytest.approx(report["ledger"]["spent"])
    assert report["spent"]["epsilon"] == 1
