"""Run every timed benchmark, one after the other: python -m benchmarks [--data DIR] [TOPIC ...]"""

import argparse
import subprocess
import sys

TOPICS = {
    "peers": [],
    "interfaces": [],
    "transport": [],
    "files": [],
    "ramp": ["--only", "speed"],
    "hosts": [],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topics", nargs="*", help=", ".join(TOPICS))
parser.add_argument("--data", help="the folder of public data sets; without it, generated only")
args = parser.parse_args()
if unknown := set(args.topics) - set(TOPICS):
    parser.error(f"unknown topics: {', '.join(sorted(unknown))}")
folder = ["--data", args.data] if args.data else []
statuses = [
    subprocess.call([sys.executable, "-m", f"benchmarks.{topic}", *TOPICS[topic], *folder])
    for topic in args.topics or TOPICS
]
sys.exit(any(statuses))
