"""`limbal compare`: whether two images show the same iris."""

import json
import sys
from argparse import Namespace

from limbal.commands.inputs import read_required_file
from limbal.commands.reporting import print_json
from limbal.commands.runners import run_single_operation
from limbal.errors import NoIris
from limbal.operations.compare import PART_NAMES, CompareIrises

EXIT_STATUS_BY_MATCH = {True: 0, False: 1, None: 3}


def run_command(arguments: Namespace) -> int:
    parts = [(name, read_required_file(getattr(arguments, name))) for name in PART_NAMES]
    try:
        document = run_single_operation(arguments, CompareIrises(arguments.parameters, renders=True), parts)
    except NoIris as error:
        print(f"limbal: {error}", file=sys.stderr)
        return EXIT_STATUS_BY_MATCH[None]
    print_json(document)
    return EXIT_STATUS_BY_MATCH[json.loads(document)["match"]]
