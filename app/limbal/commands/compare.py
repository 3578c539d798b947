"""`limbal compare`: whether two images show the same iris."""

import json
import sys
from argparse import Namespace

from limbal.commands.inputs import read_required_file, report_further_frames
from limbal.commands.reporting import print_json
from limbal.commands.runners import run_single_operation
from limbal.errors import NoIris
from limbal.operations.compare import PART_NAMES, CompareIrises

EXIT_STATUS_BY_MATCH = {True: 0, False: 1, None: 3}
EXPLANATIONS = {
    "too_few_bits": "too little of the iris shows in both captures",
    "low_quality": "the captures are too poor to tell",
    "shared_pattern": "a pattern or a printed contact lens lies over both irises",
}


def run_command(arguments: Namespace) -> int:
    parts = [(name, read_required_file(getattr(arguments, name))) for name in PART_NAMES]
    for name, content in parts:
        report_further_frames(str(getattr(arguments, name)), content)
    try:
        document = run_single_operation(arguments, CompareIrises(arguments.parameters, renders=True), parts)
    except NoIris as error:
        print(f"limbal: {error}", file=sys.stderr)
        return EXIT_STATUS_BY_MATCH[None]
    print_json(document)
    comparison = json.loads(document)
    if comparison["match"] is None:
        advice = [
            f"{name}: {entry['message']}" for name in PART_NAMES for entry in comparison[f"{name}_quality"]["advice"]
        ]
        print(f"limbal: {EXPLANATIONS[comparison['reason']]}: capture again.", *advice, sep="\n  ", file=sys.stderr)
    return EXIT_STATUS_BY_MATCH[comparison["match"]]
