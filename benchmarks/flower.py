"""Rounds over sites with skewed labels, beside Flower's FedAvg and adaptive strategies."""

import json
import os
import subprocess
from tempfile import TemporaryDirectory

NUS = {"magic": 0.5, "a9a": 0.36, "spambase": 0.22}
TOL = 1e-6
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "")


def flower_runs(peer: str, *job: object) -> list:
    """What `benchmarks.flower_peer` measures, with no route out and with its reporting off."""
    with TemporaryDirectory() as home:
        quiet = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "FLWR_HOME": home}
        command = [*ISOLATED, peer, "-m", "benchmarks.flower_peer", json.dumps(job)]
        return json.loads(subprocess.check_output(command, env=os.environ | quiet))
