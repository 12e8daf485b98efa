"""The demo and its sample."""

import re
import subprocess

import pytest
from support.services import command

from nashplane import InputError
from nashplane.demo.sample import write_sample


@pytest.mark.slow
def test_the_demo_matches_the_pooled_models_and_finds_rows_only_in_exact_play(tmp_path):
    output = subprocess.check_output(command("demo"), text=True, cwd=tmp_path)
    lines = re.findall(r"^(best responses|fan|pooled NuSVC|\w+ game)  +(.*)", output, re.MULTILINE)
    responses, fan, pooled, exact, private, reference, whole = (each.split() for _, each in lines)
    assert responses[0] == fan[0] == "separated"
    assert [float(responses[1]), float(fan[1])] == pytest.approx([float(pooled[0])] * 2, rel=1e-4)
    accuracies = [float(each[0].rstrip("%")) for each in (exact, private)]
    assert accuracies == pytest.approx([float(reference[0].rstrip("%"))] * 2, abs=2.5)
    assert int(exact[4]) > int(private[4]) == 0
    together = re.findall(r"^all together  +(.*)", output, re.MULTILINE)[0].split()
    assert float(together[3]) == pytest.approx(float(whole[3]), rel=1e-4)
    assert float(together[4]) <= 1e-6
    alone = re.findall(r"^\w+ alone .* ([\d.]+)%", output, re.MULTILINE)
    assert len(alone) == 4
    assert max(map(float, alone)) < float(together[2].rstrip("%"))
    curve, plane = re.findall(
        r"^(?:private RBF kernel|pooled plane) +([\d.]+)%", output, re.MULTILINE
    )
    assert float(curve) > float(plane) + 10
    assert not list(tmp_path.iterdir())


def test_the_sample_is_the_same_every_time_and_never_replaces_other_files(tmp_path):
    first, second = ([p.read_bytes() for p in write_sample(tmp_path / n)] for n in "ab")
    assert first == second == [path.read_bytes() for path in write_sample(tmp_path / "a")]
    (tmp_path / "a" / "cases.csv").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        write_sample(tmp_path / "a")
    assert (tmp_path / "a" / "cases.csv").read_text() == "mine"
