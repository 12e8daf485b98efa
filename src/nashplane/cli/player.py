"""Serve one class or set to the coordinator of a study, over gRPC with mutual TLS.

There is no default policy: give --exact, or --epsilon and --schema. The player listens on a port,
or with --join opens none and dials the coordinator.
"""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress

from nashplane.cli.exits import Exit
from nashplane.cli.player_settings import add_setting_flags, read_settings
from nashplane.errors import InputError, PlayerError, describe
from nashplane.hosting.player_settings import Settings
from nashplane.transport.grpc.addresses import Address, parse_address, parse_coordinator
from nashplane.transport.grpc.certificates import Kit, study_id
from nashplane.transport.grpc.channels import check_health
from nashplane.transport.grpc.contract import KEEPALIVE_SECONDS
from nashplane.transport.grpc.joining import joining
from nashplane.transport.grpc.kits import load_kit
from nashplane.transport.grpc.presence import check_present, present
from nashplane.transport.grpc.server import serving
from nashplane.transport.grpc.service import GRACE_SECONDS

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
log = logging.getLogger("nashplane.player")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", metavar="FILE", help="a TOML file with any of these settings; flags win")
    add("--probe", action="store_true", help="only check that this player is running and healthy")
    add_setting_flags(parser)


def run(args: argparse.Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name not in ("config", "probe")}
    settings = read_settings(args.config, flags)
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


def _probe(settings: Settings, kit: Kit) -> Exit:
    bound = parse_address(settings.listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound.host, bound.host)
    try:
        if settings.join is None:
            check_health(Address(host, bound.port, kit.name), kit)
        else:
            check_present(kit, parse_coordinator(settings.join))
    except PlayerError as error:
        print(f"unhealthy: {error}", file=sys.stderr)
        return Exit.FAILED
    print("serving")
    return Exit.OK


class _Stop(BaseException):
    """A signal asked the player to end."""


def _stop_on_signals() -> None:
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


def _serve(settings: Settings, kit: Kit) -> None:
    _stop_on_signals()
    # Imported late: --help and --probe, which runs every few seconds, need no solver.
    from nashplane.hosting.player_holder import open_holder

    expiry = kit.certificate.not_valid_after_utc.date()
    log.info("%s of study %s, certified until %s", kit.name, study_id(kit.authority), expiry)
    with ExitStack() as stack:
        holder, fingerprint = open_holder(settings, stack)
        if settings.join is None:
            service = serving(holder, kit, settings.listen, settings.limits, fingerprint)
            log.info("listening on %s", stack.enter_context(service))
        else:
            try:
                stack.enter_context(present(kit, parse_coordinator(settings.join)))
            except OSError as error:
                log.warning("--probe will not find this player: %s", describe(error))
            terms = settings.limits, fingerprint, settings.keepalive or KEEPALIVE_SECONDS
            stack.enter_context(joining(holder, kit, settings.join, *terms))
            log.info("dialling %s", settings.join)
        stack.callback(log.info, "stopping: the calls in hand may finish")
        while True:
            time.sleep(0.2)  # Short, since a signal that another thread receives ends no sleep.
