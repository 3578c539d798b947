"""`limbal serve`."""

from argparse import Namespace

from limbal.service.server import serve
from limbal.settings import load_settings


def run_command(arguments: Namespace) -> int:
    serve(load_settings(host=arguments.host, port=arguments.port, workers=arguments.workers))
    return 0
