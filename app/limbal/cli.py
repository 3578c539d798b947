"""The `limbal` command. A subcommand's modules load only when it is named, so that `--help` is instant."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, get_args, get_origin

from limbal import __version__
from limbal.errors import LimbalError, Unauthorized
from limbal.schemas.options import LABEL_KINDS

EXIT_CANNOT_RUN = 2
EXIT_INTERRUPTED = 130
SHORT_RUN_GC_THRESHOLD = 200_000  # allocations; more than the imports make


def _add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: 8000")


def _add_segment_arguments(parser: argparse.ArgumentParser) -> None:
    _add_paths_argument(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for masks, JSON and summary.csv")
    parser.add_argument("--overwrite", action="store_true", help="also replace outputs that were edited")
    parser.add_argument("--overlay", action="store_true", help="also write an overlay of each image")
    parser.add_argument("--coco", action="store_true", help="also write annotations.json: COCO, with polygons")
    parser.add_argument("--coco-rle", action="store_true", help="the same with run lengths, which CVAT edits by brush")


def _add_irises_arguments(parser: argparse.ArgumentParser) -> None:
    _add_paths_argument(parser)
    _add_output_arguments(parser, "also write each iris's mask there")
    parser.add_argument("--overlay", action="store_true", help="also write an overlay of each image")


def _add_iso_arguments(parser: argparse.ArgumentParser) -> None:
    _add_paths_argument(parser)
    _add_output_arguments(parser, "for the records; or, for one image, the record's file name", required=True)


def _add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, metavar="REFERENCE")
    parser.add_argument("probe", type=Path, metavar="PROBE")


def _add_frame_arguments(
    parser: argparse.ArgumentParser, description: str = "two-eye frames, or frames of the eye that --eyes names"
) -> None:
    frames: dict[str, Any] = {"type": Path, "action": "extend", "default": [], "metavar": "PATH"}
    parser.add_argument("images", nargs="*", help=description, **frames)
    parser.add_argument("--left", nargs="+", help="frames of the subject's left eye", **frames)
    parser.add_argument("--right", nargs="+", help="frames of the subject's right eye", **frames)


def _add_enroll_arguments(parser: argparse.ArgumentParser) -> None:
    _add_frame_arguments(parser)
    _add_output_arguments(parser, "also write the records and enrollment.json there")


def _add_track_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a video, a multi-frame image or a directory")
    _add_output_arguments(parser, "for measurements.csv and measurements.png", required=True)
    parser.add_argument("--overlay", action="store_true", help="also write overlay.mp4, with the ellipses and eyelids")


def _add_gallery_add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject_id", metavar="ID")
    _add_frame_arguments(parser)


def _add_gallery_identify_arguments(parser: argparse.ArgumentParser) -> None:
    _add_frame_arguments(parser, "two-eye frames, or close-ups of either eye")


def _add_gallery_remove_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject_ids", nargs="+", metavar="ID")


def _add_gallery_import_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="has a subdirectory for each subject, named by id")


def _add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories", type=Path, nargs="+", metavar="DIR", help="holds images/, and labels/ or annotations.json"
    )
    parser.add_argument("--kind", choices=LABEL_KINDS, help="what the masks mark (default: ring; for COCO, usable)")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a report, with the worst cases first")
    parser.add_argument("--rows", type=Path, metavar="FILE.csv", help="write the metrics of each image")


def _add_paths_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="an image, or a directory of images")


def _add_output_arguments(parser: argparse.ArgumentParser, description: str, *, required: bool = False) -> None:
    parser.add_argument("--out", type=Path, required=required, metavar="DIR", help=description)
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")


class Command(NamedTuple):
    """`parameter_type` names a class of `limbal.schemas.parameters`.

    `entry_point` is "module:function" under `limbal.commands`; default "<name>:run_command".
    """

    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    parameter_type: str | None = None
    supports_url: bool = True
    supports_workers: bool = True
    entry_point: str | None = None


def _define_gallery_command(
    summary: str,
    add_arguments: Callable[[argparse.ArgumentParser], None],
    entry_point: str,
    parameter_type: str | None = None,
    supports_workers: bool = False,
) -> Command:
    def add_all_arguments(parser: argparse.ArgumentParser) -> None:
        add_arguments(parser)
        parser.add_argument("--gallery", metavar="FILE", help="or a postgresql:// URL; default: LIMBAL_GALLERY")

    return Command(summary, add_all_arguments, parameter_type, True, supports_workers, f"gallery.{entry_point}")


GALLERY_SUMMARY = "store subjects, refuse duplicates and identify"
GALLERY_COMMANDS = {
    "add": _define_gallery_command(
        "enroll a subject, and store it unless it is a duplicate",
        _add_gallery_add_arguments,
        "subjects:add_subject",
        "AdditionParameters",
    ),
    "identify": _define_gallery_command(
        "find the subjects that match",
        _add_gallery_identify_arguments,
        "subjects:identify_subject",
        "IdentifyParameters",
    ),
    "list": _define_gallery_command("print each subject", lambda _: None, "subjects:list_subjects"),
    "remove": _define_gallery_command("erase subjects", _add_gallery_remove_arguments, "subjects:remove_subjects"),
    "import": _define_gallery_command(
        "add each subdirectory as a subject",
        _add_gallery_import_arguments,
        "importing:import_subjects",
        "EnrollParameters",
        supports_workers=True,
    ),
}
COMMANDS = {
    "serve": Command("run the HTTP service", _add_serve_arguments, supports_url=False),
    "segment": Command("write a mask and a result for each image", _add_segment_arguments, "SegmentParameters"),
    "irises": Command("print every iris of each image", _add_irises_arguments, "IrisesParameters"),
    "iso": Command("write an ISO or ANSI/NIST record of each image", _add_iso_arguments, "IsoParameters"),
    "compare": Command(
        "test whether two images show the same iris",
        _add_compare_arguments,
        "CompareParameters",
        supports_workers=False,
    ),
    "enroll": Command(
        "make each eye's record from its best frame", _add_enroll_arguments, "EnrollParameters", supports_workers=False
    ),
    "track": Command("measure the pupils in each frame", _add_track_arguments, "TrackParameters", supports_url=False),
    "evaluate": Command(
        "score a method on labelled images", _add_evaluate_arguments, "ImageParameters", supports_url=False
    ),
}


def _get_parameter_type(command: Command) -> Any:
    return getattr(import_module("limbal.schemas.parameters"), command.parameter_type or "")


def _list_choices(annotation: Any) -> list[str]:
    """The values of each `Literal` in `annotation`."""
    if get_origin(annotation) is Literal:
        return [str(value) for value in get_args(annotation)]
    return [choice for argument in get_args(annotation) for choice in _list_choices(argument)]


def _add_parameter_flags(parser: argparse.ArgumentParser, parameter_type: Any) -> None:
    """One flag for each field. Values stay text, and `parse_parameters` validates them as it does a query's."""
    group = parser.add_argument_group("parameters, as in the HTTP API")
    for name, field in parameter_type.model_fields.items():
        if field.is_required():  # a positional argument gives it
            continue
        options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": (field.description or "").replace("%", "%%")}
        if field.default:
            options["help"] += f" Default: {field.default}."
        if bool in get_args(field.annotation):
            options["action"] = argparse.BooleanOptionalAction
        elif choices := _list_choices(field.annotation):
            options["metavar"] = "{" + ",".join(choices) + "}"
        if get_origin(field.annotation) is tuple:
            options["action"] = "append"
        group.add_argument(f"--{name.replace('_', '-')}", **options)


def _build_parser(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "limbal", description="Iris segmentation. Settings are LIMBAL_* environment variables."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    _add_commands(subparsers, COMMANDS, argv[:1])
    gallery_parser = subparsers.add_parser("gallery", help=GALLERY_SUMMARY, description=GALLERY_SUMMARY)
    _add_commands(gallery_parser.add_subparsers(required=True), GALLERY_COMMANDS, argv[1:2])
    return parser


def _add_commands(subparsers: Any, commands: dict[str, Command], selected_names: list[str]) -> None:
    for name, command in commands.items():
        subparser = subparsers.add_parser(name, help=command.summary, description=command.summary)
        if name not in selected_names:
            continue
        subparser.set_defaults(definition=command)
        command.add_arguments(subparser)
        if command.supports_workers:
            subparser.add_argument("--workers", type=int, metavar="N", help="default: one for each usable core")
        if command.supports_url:
            subparser.add_argument("--url", metavar="SERVICE", help="use this service; LIMBAL_TOKEN holds its key")
        if command.parameter_type:
            _add_parameter_flags(subparser, _get_parameter_type(command))


def _run_command(arguments: argparse.Namespace) -> int:
    command = arguments.definition
    if command.parameter_type:
        from limbal.schemas.parameters import parse_parameters

        parameter_type = _get_parameter_type(command)
        values = {name: value for name, value in vars(arguments).items() if name in parameter_type.model_fields}
        arguments.parameters = parse_parameters(parameter_type, values)
    entry_point = command.entry_point or f"{arguments.command}:run_command"
    exit_status: int = resolve_name(f"limbal.commands.{entry_point}")(arguments)
    return exit_status


def main(argv: list[str] | None = None) -> int:
    """Return 0 for success, 1 for a failed image or a negative verdict, and 2 if the command could not run."""
    if argv is None:
        argv = sys.argv[1:]
        if argv[:1] != ["serve"]:
            # Collecting among the libraries' objects, at import and again at exit, costs a fifth of a short run.
            gc.set_threshold(SHORT_RUN_GC_THRESHOLD)
            atexit.register(gc.freeze)
            os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # the search reads every installed distribution
    try:
        return _run_command(_build_parser(argv).parse_args(argv))
    except (LimbalError, OSError) as error:
        hint = " This command takes the key from LIMBAL_TOKEN." if isinstance(error, Unauthorized) else ""
        print(f"limbal: {error}{hint}", file=sys.stderr)
        return EXIT_CANNOT_RUN
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
