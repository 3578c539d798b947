"""Which gallery a command uses: the service's at `--url`, or else that of `--gallery` or LIMBAL_GALLERY."""

import os
from argparse import Namespace
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from limbal.commands.runners import InProcessRunner, Runner, build_client, open_runner
from limbal.errors import ConfigurationError, InvalidParameter
from limbal.settings import load_settings

if TYPE_CHECKING:
    from limbal.client import Client
    from limbal.gallery.storage import Storage


def resolve_location(arguments: Namespace, *, creates: bool = False) -> str:
    """Only a command that adds subjects `creates` a file: in a new one, a misspelt path would find nobody."""
    if not (gallery := load_settings(gallery=arguments.gallery).gallery):
        raise ConfigurationError("Name a gallery with --gallery or LIMBAL_GALLERY, or a service with --url.")
    location = gallery.get_secret_value()
    if not (creates or "://" in location or os.path.exists(location)):
        raise ConfigurationError(f"The gallery {location!r} does not exist.")
    return location


def open_gallery_runner(arguments: Namespace, resources: ExitStack, *, creates: bool = False) -> Runner:
    if _uses_service(arguments):
        return open_runner(arguments, [], resources)
    location = resolve_location(arguments, creates=creates)
    settings = load_settings(gallery=location, methods=[arguments.parameters.method])
    return InProcessRunner(settings, opens_gallery=True)


def open_subjects(arguments: Namespace, resources: ExitStack, *, creates: bool = False) -> Client | Storage:
    """For what needs no model."""
    if _uses_service(arguments):
        return resources.enter_context(build_client(arguments.url))
    from limbal.gallery.storage import Storage

    storage = Storage(resolve_location(arguments, creates=creates))
    resources.enter_context(closing(storage.database))
    return storage


def _uses_service(arguments: Namespace) -> bool:
    if arguments.url and arguments.gallery:
        raise InvalidParameter("Give either --gallery or --url.")
    return bool(arguments.url)
