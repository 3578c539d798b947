"""Runs an operation on a service. The response is the outcome's body, as it would be in this process."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from limbal.client import Client, parse_record, parse_response
from limbal.errors import LimbalError, Unauthorized, Unreachable
from limbal.operations.base import Operation, Part
from limbal.operations.outcome import Outcome
from limbal.operations.segment import SegmentIrises
from limbal.service.routes import IMAGE_ROUTES, RECORD_MEDIA_TYPE

ROUTES_BY_OPERATION = {route.operation_type: route for route in IMAGE_ROUTES}


class ServiceRunner:
    def __init__(self, client: Client, concurrency: int, resources: ExitStack) -> None:
        self.concurrency = concurrency
        self._client = client
        self._executor = ThreadPoolExecutor(concurrency)
        resources.callback(self._executor.shutdown, wait=False, cancel_futures=True)

    def submit_operation(self, operation: Operation[Any, Any], parts: Sequence[Part]) -> Future[Outcome[Any]]:
        return self._executor.submit(self._run_operation, operation, parts)

    def describe_configuration(self) -> object:
        info = self._client.info()
        return info.version, info.models, info.quality_profile, info.quality_thresholds

    def _run_operation(self, operation: Operation[Any, Any], parts: Sequence[Part]) -> Outcome[Any]:
        try:
            return self._send_operation(operation, parts)
        except Unauthorized, Unreachable:
            raise  # every other file would fail in the same way
        except LimbalError as error:
            return Outcome.from_error(error)

    def _send_operation(self, operation: Operation[Any, Any], parts: Sequence[Part]) -> Outcome[Any]:
        route, parameters = ROUTES_BY_OPERATION[type(operation)], operation.parameters
        name = route.path.removeprefix("/v1/")
        if route.takes_single_file:
            response = self._client.post_image(name, parameters, parts[0][1])
        else:
            response = self._client.post_parts(name, parameters, parts)
        # Parsed only to refuse the response of another server.
        if route.document_type:
            parse_response(route.document_type, response)
        elif route.media_type == RECORD_MEDIA_TYPE:
            parse_record(response)
        body = [response.content]
        if isinstance(operation, SegmentIrises) and operation.appends_overlay:
            body.append(self._client.overlay(parts[0][1], **parameters.model_dump(exclude={"include"})))
        return Outcome(body=body, headers=response.headers)
