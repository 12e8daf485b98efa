"""Make a study's certificate authority and one kit for each party, or sign a party's own key.

Running it again keeps every kit that exists, and adds those that are missing.
"""

import argparse
from pathlib import Path

from nashplane.cli.exits import Exit
from nashplane.errors import InputError
from nashplane.transport.grpc import kits


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the study's folder, or with --request a kit's")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--players",
        nargs="*",
        default=["first", "second"],
        metavar="NAME",
        help="the players who get a kit (first and second; none if all send requests)",
    )
    mode.add_argument(
        "--request", metavar="NAME", help="make a key that stays here, and a request to have signed"
    )
    mode.add_argument(
        "--renew", metavar="NAME", help="replace one party's certificate, and keep its key"
    )
    mode.add_argument("--sign", type=Path, metavar="REQUEST", help="sign a party's request")
    parser.add_argument("--name", help="with --sign: the party that you know sent the request")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="with --sign: where to write the certificate"
    )
    parser.add_argument("--days", type=int, default=365, help="how long a certificate lasts (365)")


def run(args: argparse.Namespace) -> int:
    if len({args.sign is None, args.name is None, args.out is None}) > 1:
        raise InputError("--sign REQUEST, --name NAME and --out FILE go together")
    if args.request is not None:
        request = kits.request_certificate(args.folder, args.request)
        print(f"Send {request} to whoever holds the study's authority.")
        print(f"Save the certificate that comes back as {args.folder / kits.CERTIFICATE}.")
    elif args.renew is not None:
        path = kits.renew(args.folder, args.renew, args.days)
        print(f"renewed {path}")
        print("Copy it into that party's kit, if the kit is elsewhere. No other kit has changed.")
    elif args.sign is not None:
        study = kits.sign_request(args.folder, args.sign, args.name, args.out, args.days)
        print(f"Send {args.out} to {args.name}, who saves it in the kit as {kits.CERTIFICATE}.")
        print(f"The study's id, which a player logs when it starts, is {study}.")
    else:
        names = [name for text in args.players for name in text.split(",") if name]
        for name, is_new in kits.provision(args.folder, names, args.days).items():
            print(f"{'made' if is_new else 'kept'} {args.folder / name}")
        print(f"Give each party its own folder only. Keep {args.folder / kits.AUTHORITY} offline.")
    return Exit.OK
