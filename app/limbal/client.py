"""A client for the service. Importing it loads neither NumPy, OpenCV nor onnxruntime."""

import asyncio
import io
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import httpx
from pydantic import TypeAdapter, ValidationError

from limbal.errors import (
    InvalidParameter,
    LimbalError,
    TooLarge,
    Unauthorized,
    Unreachable,
    UnreadableImage,
    build_error,
)
from limbal.formats.capture import HISTORY_COMMENTS, Capture, CompressionHistory
from limbal.formats.sources import Content, Source, Sources, copy_source, iterate_parts, list_sources, read_source
from limbal.schemas.comparison import Comparison
from limbal.schemas.enrollment import EnrollmentDocument
from limbal.schemas.gallery import AdditionDocument, Identification, Subject, SubjectPage, iterate_subjects
from limbal.schemas.options import Method
from limbal.schemas.parameters import (
    AdditionParameters,
    CompareParameters,
    EnrollParameters,
    EyeParameters,
    IdentifyParameters,
    ImageParameters,
    IrisesParameters,
    IsoParameters,
    SegmentParameters,
    check_subject_id,
    parse_parameters,
)
from limbal.schemas.records import RecordBytes
from limbal.schemas.results import Irises, Result
from limbal.schemas.service import Info, Problem

if TYPE_CHECKING:
    import numpy as np

RETRYABLE_STATUSES = (429, 502, 503)
REFUSAL_STATUSES = (401, 403, 407)
INITIAL_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 60
FOREIGN_RESPONSE_MESSAGE = "The response is not from this version of Limbal; check the base URL."


class Client:
    """Safe to share between threads, tasks and forked processes, and picklable. `base_url` may end in a path prefix.

    `options` are the route's parameters, in `limbal.schemas.parameters`. Failures raise the library's errors.
    Proxies named in the environment are not used.
    """

    def __init__(
        self,
        base_url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 90,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        _check_base_url(base_url)
        if retries < 0:
            raise InvalidParameter(f"`retries` must be at least 0, not {retries}.")
        self._base_url, self._timeout, self._retries, self._transport = base_url, timeout, retries, transport
        self._headers = _build_authorization(api_key)
        # By process ID: a child that shared its parent's sockets would read the responses to other requests.
        self._sessions: dict[int, httpx.Client] = {}
        self._locks: dict[int, threading.Lock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sessions": {}, "_locks": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if session := self._sessions.get(os.getpid()):
            session.close()

    def info(self) -> Info:
        return parse_response(Info, self._send_request("GET", "info"))

    def segment(self, image: Source, method: Method = "fast", **options: Any) -> Result:
        """The iris of `eye`, or else the most confident one."""
        parameters = parse_parameters(SegmentParameters, {"method": method, **options})
        return parse_response(Result, self.post_image("segment", parameters, image))

    def irises(self, image: Source, method: Method = "fast", **options: Any) -> list[Result]:
        """Every iris, ordered by `limbus.x`."""
        parameters = parse_parameters(IrisesParameters, {"method": method, **options})
        return parse_response(Irises, self.post_image("irises", parameters, image)).irises

    def overlay(self, image: Source, method: Method = "fast", **options: Any) -> bytes:
        """A PNG of the image with the iris of `eye`, or else every iris, drawn on it."""
        parameters = parse_parameters(EyeParameters, {"method": method, **options})
        return self.post_image("overlay", parameters, image).content

    def iso_record(self, image: Source, type: Literal[3, 7] | None = None, **options: Any) -> RecordBytes:
        """A record of the iris of `eye`, or else of each eye that the image shows."""
        return parse_record(self.post_image("iso", parse_parameters(IsoParameters, {"type": type, **options}), image))

    def compare(self, reference: Source, probe: Source, method: Method = "fast", **options: Any) -> Comparison:
        """Whether two images show the same iris."""
        parameters = parse_parameters(CompareParameters, {"method": method, **options})
        parts = [("reference", reference), ("probe", probe)]
        return parse_response(Comparison, self.post_parts("compare", parameters, parts))

    def enroll(
        self,
        *,
        left: Sources = (),
        right: Sources = (),
        images: Sources = (),
        **options: Any,
    ) -> EnrollmentDocument:
        """The best frame of each eye, with its record. Frames are numbered through `left`, `right`, then `images`."""
        parameters = parse_parameters(EnrollParameters, options)
        parts = iterate_parts(left=left, right=right, image=images)
        return parse_response(EnrollmentDocument, self.post_parts("enroll", parameters, parts))

    def add_subject(
        self, subject_id: str, *, left: Sources = (), right: Sources = (), images: Sources = (), **options: Any
    ) -> AdditionDocument:
        """`enroll`, and store the subject in the gallery if that is accepted and no stored subject matches."""
        parameters = parse_parameters(AdditionParameters, {"subject_id": subject_id, **options})
        parts = iterate_parts(left=left, right=right, image=images)
        return parse_response(AdditionDocument, self.post_parts("subjects/{subject_id}", parameters, parts))

    def identify(
        self, *, left: Sources = (), right: Sources = (), images: Sources = (), **options: Any
    ) -> Identification:
        """The gallery's subjects that match. With the option `subject_id`, only that one is compared."""
        parameters = parse_parameters(IdentifyParameters, options)
        parts = iterate_parts(left=left, right=right, image=images)
        return parse_response(Identification, self.post_parts("identify", parameters, parts))

    def get_subject(self, subject_id: str) -> Subject:
        return parse_response(Subject, self._send_request("GET", f"subjects/{check_subject_id(subject_id)}"))

    def list_subjects(self) -> Iterator[Subject]:
        """Every subject, in the order of enrollment."""
        return iterate_subjects(self.read_subject_page)

    def read_subject_page(self, after: int, limit: int) -> SubjectPage:
        response = self._send_request("GET", "subjects", params={"after": after, "limit": limit})
        return parse_response(SubjectPage, response)

    def remove_subject(self, subject_id: str) -> None:
        if self._send_request("DELETE", f"subjects/{check_subject_id(subject_id)}").status_code != 204:
            raise Unreachable(FOREIGN_RESPONSE_MESSAGE)

    def segment_many(
        self, images: Iterable[Source], method: Method = "fast", *, concurrency: int = 8, **options: Any
    ) -> Iterator[Result | LimbalError]:
        """A result or an error for each image, in order. Images are read only as they are needed."""
        pending: deque[Future[Result] | LimbalError] = deque()
        with ThreadPoolExecutor(concurrency) as executor:
            for image in list_sources(images):
                try:
                    pending.append(executor.submit(self.segment, _read_snapshot(image), method, **options))
                except LimbalError as error:
                    pending.append(error)
                if len(pending) > concurrency:
                    yield _get_result_or_error(pending.popleft())
            yield from map(_get_result_or_error, pending)

    async def asegment(self, image: Source, method: Method = "fast", **options: Any) -> Result:
        """`segment`, without blocking the event loop."""
        return await asyncio.to_thread(self.segment, image, method, **options)

    async def asegment_many(
        self, images: Iterable[Source], method: Method = "fast", **options: Any
    ) -> list[Result | LimbalError]:
        """`segment_many`, without blocking the event loop."""
        return await asyncio.to_thread(list, self.segment_many(images, method, **options))

    def post_image(self, route: str, parameters: ImageParameters, image: Source) -> httpx.Response:
        """The successful response of `/v1/<route>` to one file, unparsed."""
        content = _encode_upload(image, parameters.bit_depth)
        return self._send_request("POST", route, params=_build_query(parameters), content=content)

    def post_parts(
        self, route: str, parameters: ImageParameters, parts: Iterable[tuple[str, Source]]
    ) -> httpx.Response:
        """The successful response of `/v1/<route>` to a form, unparsed."""
        files = [(name, (name, _encode_upload(source, parameters.bit_depth))) for name, source in parts]
        if not files:
            raise InvalidParameter("At least one image is required.")
        query = _build_query(parameters)
        if "{subject_id}" in route:
            route = route.format(subject_id=query.pop("subject_id"))
        return self._send_request("POST", route, params=query, files=files)

    def _send_request(self, http_method: str, route: str, **arguments: Any) -> httpx.Response:
        for attempt in range(self._retries + 1):
            backoff_seconds = INITIAL_BACKOFF_SECONDS * 2**attempt
            try:
                response = self._get_session().request(http_method, f"v1/{route}", **arguments)
            except httpx.ReadTimeout, httpx.WriteTimeout:
                # The service may still be working on the image, and a second copy would add to its load.
                raise Unreachable(f"The service did not respond within timeout={self._timeout} s.") from None
            except httpx.DecodingError:
                raise Unreachable("The response does not match its Content-Encoding; check the gateway.") from None
            except httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError:
                raise InvalidParameter("The base URL or a parameter is too long, or is not valid in a URL.") from None
            except httpx.TransportError as cause:
                error: LimbalError = Unreachable(f"The service did not respond: {type(cause).__name__}.")
            else:
                if response.is_success:
                    return response
                error = _parse_error(response)
                if response.status_code not in RETRYABLE_STATUSES:
                    break
                if (retry_after := response.headers.get("Retry-After", "")).isdecimal():
                    backoff_seconds = float(retry_after)
            if attempt == self._retries or backoff_seconds > MAX_BACKOFF_SECONDS:
                break
            # Jitter, so that clients that were rejected together do not retry together.
            time.sleep(backoff_seconds * random.uniform(1, 1.3))
        raise error

    def _get_session(self) -> httpx.Client:
        process_id = os.getpid()
        with self._locks.setdefault(process_id, threading.Lock()):
            if process_id not in self._sessions:
                if self._transport and self._sessions:
                    self._transport.close()  # drops this process's copies of the inherited connections
                self._sessions[process_id] = httpx.Client(
                    base_url=self._base_url,
                    headers=self._headers,
                    timeout=self._timeout,
                    transport=self._transport or httpx.HTTPTransport(),
                )
            return self._sessions[process_id]


def _check_base_url(base_url: str) -> None:
    """The message does not quote the URL, which may hold a password."""
    if not base_url.startswith(("http://", "https://")):
        raise InvalidParameter("The service's URL must start with http:// or https://.")
    try:
        url = httpx.URL(base_url)
        is_valid = bool(url.host and url.raw_host.decode().encode("idna")) and 0 <= (url.port or 0) < 2**16
    except httpx.InvalidURL, UnicodeError:
        is_valid = False
    if not is_valid:
        raise InvalidParameter("The service's URL has an invalid host, port or character.")


def _build_authorization(api_key: str | None) -> dict[bytes, bytes]:
    """A key that was read from a file often ends in a newline, which the service's own keys never do."""
    if not (key := (api_key or "").strip()):
        return {}
    if not key.isprintable():
        raise InvalidParameter("The API key holds a control character, or is not valid Unicode.")
    return {b"Authorization": f"Bearer {key}".encode()}


def _read_snapshot(image: Source) -> Content:
    """Read `image` before its iterator advances, which may close the file or reuse the array."""
    try:
        return copy_source(image)
    except (OSError, ValueError) as error:  # the latter for a NUL in a path
        raise UnreadableImage(f"The file cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _get_result_or_error(pending: Future[Result] | LimbalError) -> Result | LimbalError:
    try:
        return pending if isinstance(pending, LimbalError) else pending.result()
    except LimbalError as error:
        return error


def _build_query(parameters: ImageParameters) -> dict[str, Any]:
    values = parameters.model_dump(mode="json", exclude_defaults=True)
    return {name: ",".join(value) if isinstance(value, list) else value for name, value in values.items()}


def _encode_upload(source: Source, bit_depth: int | None) -> bytes:
    content = read_source(source)
    if isinstance(content, Capture):
        return _encode_array(cast("np.ndarray", content.payload), bit_depth, content.compression_history)
    return content if isinstance(content, bytes) else _encode_array(content, bit_depth)


def _encode_array(array: np.ndarray, bit_depth: int | None, history: CompressionHistory | None = None) -> bytes:
    """A PNG that decodes to the pixels that the library makes of `array`, and whose comment states `history`."""
    from PIL import Image, PngImagePlugin

    if not (array.size and array.ndim == 2 and array.dtype in ("uint8", "uint16")):
        from limbal.formats.images.decoding import decode_array

        array = decode_array(array, array.size, bit_depth).pixels  # the pixel limit is the service's to apply
    file, metadata = io.BytesIO(), PngImagePlugin.PngInfo()
    for comment, stated_history in HISTORY_COMMENTS.items():
        if stated_history == history:
            metadata.add_text("Comment", comment)
    Image.fromarray(array).save(file, "PNG", compress_level=1, pnginfo=metadata)
    return file.getvalue()


_get_type_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def parse_response[T](document_type: type[T], response: httpx.Response) -> T:
    try:
        return _get_type_adapter(document_type).validate_json(response.content)
    except ValidationError:
        raise Unreachable(FOREIGN_RESPONSE_MESSAGE) from None


def parse_record(response: httpx.Response) -> RecordBytes:
    try:
        return RecordBytes.from_response(response.content, response.headers)
    except ValueError:
        raise Unreachable(FOREIGN_RESPONSE_MESSAGE) from None


def _parse_error(response: httpx.Response) -> LimbalError:
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        if (status := response.status_code) in REFUSAL_STATUSES:
            return Unauthorized(f"A gateway refused the request with status {status}: check its access rules.")
        error_type = TooLarge if response.status_code == TooLarge.status else Unreachable
        return error_type(f"A gateway or another server responded with status {response.status_code}.")
    return build_error(problem.code, problem.detail, problem.reason)
