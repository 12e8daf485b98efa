"""Serve one class or set to the coordinator of a study, over gRPC with mutual TLS.

There is no default policy: give --exact, or --epsilon and --bounds.
"""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import add_table_flags
from nashplane.errors import InputError, PlayerError

if TYPE_CHECKING:
    from nashplane.cli.player_settings import Settings
    from nashplane.transport.grpc.certificates import Kit

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
log = logging.getLogger("nashplane.player")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="a table or a set file; several become Ray shards")
    add("--config", metavar="FILE", help="a TOML file with any of these settings; flags win")
    add("--probe", action="store_true", help="only check that this player is running and healthy")

    add = parser.add_argument_group("policy").add_argument
    add("--exact", action="store_true", default=None, help="answer exactly, which discloses rows")
    add("--epsilon", type=float, metavar="E", help="answer privately, within this whole budget")
    add("--delta", type=float, metavar="D", help="the budget's delta (1e-6)")
    add("--bounds", metavar="FILE", help="each column's public range or categories")
    add("--ledger", metavar="FILE", help="the record of what is spent (FILE.ledger)")
    add("--new-budget", metavar="NAME", help="give rows that were served before another budget")
    add("--transcript", metavar="FILE", help="record every reply, for nashplane audit")

    add = parser.add_argument_group("service").add_argument
    add("--kit", metavar="DIR", help="this player's folder from nashplane provision")
    add("--listen", metavar="HOST:PORT", help="where to listen (127.0.0.1:7700)")
    add("--max-request-mib", type=int, metavar="N", help="the largest request (512)")
    add("--max-fan", type=int, metavar="N", help="the most normals in a request (64)")
    add("--max-concurrent", type=int, metavar="N", help="the most requests in hand at once (4)")
    add("--log-level", metavar="LEVEL", help="debug, info (the default), warning or error")
    add("--ray-address", metavar="HOST:PORT", help="load the files on this Ray cluster")

    add = parser.add_argument_group("your own code, as FILE.py:NAME or MODULE:NAME").add_argument
    add("--set", metavar="CODE", help="serve this ConvexSet instead of a file")
    add("--space", dest="spaces", action="append", metavar="CODE", help="also play in this Space")
    add_table_flags(parser)


def run(args: argparse.Namespace) -> int:
    from nashplane.cli.player_settings import read_settings
    from nashplane.transport.grpc.kits import load_kit

    settings = read_settings(args.config, _given(args))
    if not args.probe:
        settings.check()
    if settings.kit is None:
        raise InputError("give --kit DIR, this player's folder from `nashplane provision`")
    kit = load_kit(settings.kit)
    if args.probe:
        return _probe(settings, kit)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("nashplane").setLevel(settings.log_level.upper())
    with suppress(_Stop):
        _serve(settings, kit)
    log.info("stopped")
    return Exit.OK


def _given(args: argparse.Namespace) -> dict[str, Any]:
    flags = {key: value for key, value in vars(args).items() if value not in (None, (), [])}
    if args.categories:
        flags["categories"] = dict(args.categories)
    return {key: value for key, value in flags.items() if key not in ("config", "probe")}


def _probe(settings: "Settings", kit: "Kit") -> Exit:
    from nashplane.transport.grpc.addresses import Address, parse_address
    from nashplane.transport.grpc.channels import check_health

    bound = parse_address(settings.listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound.host, bound.host)
    try:
        check_health(Address(host, bound.port, kit.name), kit)
    except PlayerError as error:
        print(f"unhealthy: {error}", file=sys.stderr)
        return Exit.FAILED
    print("serving")
    return Exit.OK


class _Stop(BaseException):
    """A signal asked the player to end."""


def _stop_on_signals() -> None:
    from nashplane.transport.grpc.server import GRACE_SECONDS

    def stop(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # Python would wait for ever for a thread whose answer outlasts the grace.
        timer = threading.Timer(GRACE_SECONDS + 1, os._exit, [Exit.OK])
        timer.daemon = True
        timer.start()
        raise _Stop

    for number in STOP_SIGNALS:
        signal.signal(number, stop)


def _serve(settings: "Settings", kit: "Kit") -> None:
    _stop_on_signals()
    from nashplane.cli.player_holder import open_holder
    from nashplane.transport.grpc.certificates import study_id
    from nashplane.transport.grpc.server import serving

    expiry = kit.certificate.not_valid_after_utc.date()
    log.info("%s of study %s, certified until %s", kit.name, study_id(kit.authority), expiry)
    with ExitStack() as stack:
        holder, fingerprint = open_holder(settings, stack)
        service = serving(holder, kit, settings.listen, settings.limits, fingerprint)
        log.info("listening on %s", stack.enter_context(service))
        stack.callback(log.info, "stopping: the calls in hand may finish")
        while True:
            time.sleep(0.2)  # Short, since a signal that another thread receives ends no sleep.
