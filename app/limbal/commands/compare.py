"""`limbal compare`: whether two images show the same iris."""

import sys
from argparse import Namespace

from pydantic import TypeAdapter

from limbal.commands.inputs import read_required_file
from limbal.commands.reporting import print_json
from limbal.commands.runners import build_backend
from limbal.errors import NoIris
from limbal.schemas.comparison import Comparison

EXIT_STATUS_BY_MATCH = {True: 0, False: 1, None: 3}


def run_command(arguments: Namespace) -> int:
    reference, probe = read_required_file(arguments.reference), read_required_file(arguments.probe)
    backend = build_backend(arguments.url, arguments.parameters.method)
    try:
        comparison = backend.compare(reference, probe, **dict(arguments.parameters))
    except NoIris as error:
        print(f"limbal: {error}", file=sys.stderr)
        return EXIT_STATUS_BY_MATCH[None]
    print_json(TypeAdapter(Comparison).dump_json(comparison))
    return EXIT_STATUS_BY_MATCH[comparison.match]
