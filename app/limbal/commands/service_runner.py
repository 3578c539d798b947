"""Runs a job on a service, and returns the outcome that a worker would."""

import base64
import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from limbal.client import Client
from limbal.commands.summary import summarize_document
from limbal.errors import LimbalError, Unauthorized, Unreachable
from limbal.workers.messages import Job, Outcome, RecordSummary


class ServiceRunner:
    def __init__(self, client: Client, concurrency: int, resources: ExitStack) -> None:
        self.concurrency = concurrency
        self._client = client
        self._executor = ThreadPoolExecutor(concurrency)
        resources.callback(self._executor.shutdown, wait=False, cancel_futures=True)

    def submit_job(self, job: Job, content: bytes) -> Future[Outcome]:
        return self._executor.submit(self._run_job, job, content)

    def describe_configuration(self) -> object:
        info = self._client.info()
        return info.version, info.models, info.quality_profile, info.quality_thresholds

    def _run_job(self, job: Job, content: bytes) -> Outcome:
        requests = {"segment": self._request_segment, "irises": self._request_irises, "iso": self._request_record}
        try:
            return requests[job.operation](job, content, dict(job.parameters))
        except Unauthorized, Unreachable:
            raise  # every other file would fail in the same way
        except LimbalError as error:
            return Outcome.from_error(error)

    def _request_segment(self, job: Job, content: bytes, options: dict[str, Any]) -> Outcome:
        added_extras = ("overlay",) if "overlay" in job.artifacts and "overlay" not in options["include"] else ()
        result = self._client.segment(content, **options | {"include": options["include"] + added_extras})
        document = result.model_dump(mode="json", exclude={"overlay_png"} if added_extras else None)
        artifacts = {"json": _encode_document(job, document), "mask": base64.b64decode(result.mask_png)}
        if "overlay" in job.artifacts:
            artifacts["overlay"] = base64.b64decode(result.overlay_png or "")
        return Outcome(artifacts, irises=[summarize_document(document)])

    def _request_irises(self, job: Job, content: bytes, options: dict[str, Any]) -> Outcome:
        results = self._client.irises(content, **options)
        artifacts = {"json": _encode_document(job, {"irises": [result.model_dump(mode="json") for result in results]})}
        if "mask" in job.artifacts:
            artifacts |= {f"mask.{index}": base64.b64decode(result.mask_png) for index, result in enumerate(results)}
        if "overlay" in job.artifacts:
            del options["include"]
            artifacts["overlay"] = self._client.overlay(content, **options)
        return Outcome(artifacts)

    def _request_record(self, _job: Job, content: bytes, options: dict[str, Any]) -> Outcome:
        record = self._client.iso_record(content, **options)
        return Outcome({"record": record}, record=RecordSummary(record.file_extension, record.acceptable, record.score))


def _encode_document(job: Job, document: dict[str, Any]) -> bytes:
    return json.dumps({**(job.document_fields or {}), **document}, separators=(",", ":")).encode()
