"""Responses, and every failure as `application/problem+json`."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from limbal.errors import LimbalError
from limbal.rendering.json_chunks import Blob
from limbal.schemas.service import Problem

PROBLEM_MEDIA_TYPE = "application/problem+json"
PROBLEM_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}

type Header = tuple[bytes, bytes]


class Response(NamedTuple):
    status: int
    headers: Sequence[Header]
    chunks: Sequence[Blob] = ()


def build_problem_response(problem: Problem, headers: Sequence[Header] = ()) -> Response:
    headers = [(b"content-type", PROBLEM_MEDIA_TYPE.encode()), *PROBLEM_HEADERS.get(problem.status, ()), *headers]
    return Response(problem.status, headers, [problem.model_dump_json().encode()])


def build_error_response(error: LimbalError) -> Response:
    return build_problem_response(Problem.from_error(error))


def build_status_response(status: HTTPStatus, headers: Sequence[Header] = ()) -> Response:
    """A problem that has no error class, such as 404."""
    problem = Problem(title=status.phrase, status=status, code=status.name.lower(), detail=f"{status.description}.")
    return build_problem_response(problem, headers)
