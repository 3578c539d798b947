"""Prometheus metrics and the access log. Workers send their timings here, so one registry holds everything."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily

from limbal.operations.outcome import ImageStatistics, Outcome
from limbal.schemas.options import Method
from limbal.service.logs import LogWriter, format_log_line
from limbal.workers.pool import WorkerPool

SECONDS_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
CONFIDENCE_BUCKETS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
DEBUG_ROUTES = ("/healthz", "/readyz", "/metrics")
FLUSH_DELAY_SECONDS = 0.05

logger = logging.getLogger("limbal")


def identify_request(request_id: bytes, key_name: str) -> dict[str, object]:
    """The fields that every log line of a request has."""
    return {"request_id": request_id.decode(), **({"key_name": key_name} if key_name else {})}


class _AuditCounters:
    """Counts decisions by their outcome, and the codes for which they were rejected, for each API key's name."""

    def __init__(self, registry: CollectorRegistry, decision_name: str, code_name: str) -> None:
        self._get_decision_counter, self._get_code_counter = (
            cache(Counter(f"limbal_{name}", f"By {label} and key.", ["key_name", label], registry=registry).labels)
            for name, label in ((decision_name, "outcome"), (code_name, "code"))
        )

    def count_decision(self, key_name: str, codes: Sequence[str]) -> None:
        self._get_decision_counter(key_name, "rejected" if codes else "accepted").inc()
        for code in set(codes):
            self._get_code_counter(key_name, code).inc()


class Metrics:
    """A request only appends its values; they are counted and logged in bulk after its response has been sent.

    The log holds a route's name, never the path, query or body that the caller wrote.
    """

    def __init__(self, pool: WorkerPool, log_writer: LogWriter) -> None:
        self._pool, self._log_writer = pool, log_writer
        self._pending_requests: list[tuple[float, bytes, str, str, int, float]] = []
        self._pending_images: list[tuple[str, Method, Sequence[ImageStatistics], Sequence[Sequence[str]]]] = []
        self._registry = registry = CollectorRegistry()
        requests = Counter("limbal_requests", "HTTP requests.", ["route", "status"], registry=registry)
        images = Counter("limbal_images", "Images, by ok or problem code.", ["method", "outcome"], registry=registry)
        latency, stages, confidence = (
            Histogram(name, description, labels, buckets=buckets, registry=registry)
            for name, description, labels, buckets in (
                ("limbal_request_seconds", "Response time.", ["route"], SECONDS_BUCKETS),
                ("limbal_stage_seconds", "Time in a worker.", ["method", "stage"], SECONDS_BUCKETS),
                ("limbal_confidence", "Confidence of results.", ["method"], CONFIDENCE_BUCKETS),
            )
        )
        self._get_request_counter, self._get_image_counter = cache(requests.labels), cache(images.labels)
        self._get_latency_histogram, self._get_stage_histogram = cache(latency.labels), cache(stages.labels)
        self._get_confidence_histogram = cache(confidence.labels)
        self._verdicts = _AuditCounters(registry, "verdicts", "advice")
        self._enrollments = _AuditCounters(registry, "enrollments", "enrollment_problems")
        for name, description, get_value in (
            ("limbal_queue_depth", "Jobs that wait for a worker or for memory.", lambda: pool.queue_depth),
            ("limbal_workers", "Live workers.", lambda: len(pool.workers)),
            ("limbal_bytes_in_flight", "Bytes of uploads and unsent responses.", lambda: pool.budget.bytes_in_flight),
            ("limbal_reserved_bytes", "Memory reserved for running large jobs.", lambda: pool.budget.reserved_bytes),
        ):
            Gauge(name, description, registry=registry).set_function(get_value)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> list[CounterMetricFamily]:
        return [
            CounterMetricFamily(
                "limbal_worker_restarts", "Workers that died or were killed.", self._pool.restart_count
            ),
            CounterMetricFamily(
                "limbal_dropped_log_lines", "Unwritten log lines.", self._log_writer.dropped_line_count
            ),
        ]

    def format_text(self) -> bytes:
        self.flush()
        return generate_latest(self._registry)

    def record_outcome(self, request_id: bytes, key_name: str, method: Method, outcome: Outcome[Any]) -> None:
        self._pending_images.append((key_name, method, outcome.statistics, outcome.verdicts))
        if outcome.trace:
            fields = identify_request(request_id, key_name) | {"trace": outcome.trace}
            logger.error("job failed", extra={"fields": fields})

    def record_enrollment(self, key_name: str, problem_codes: Sequence[str]) -> None:
        self._enrollments.count_decision(key_name, problem_codes)

    def record_request(self, request_id: bytes, key_name: str, route: str, status: int, seconds: float) -> None:
        if not self._pending_requests:
            asyncio.get_running_loop().call_later(FLUSH_DELAY_SECONDS, self.flush)
        self._pending_requests.append((time.time(), request_id, key_name, route, status, seconds))

    def flush(self) -> None:
        lines = []
        for unix_time, request_id, key_name, route, status, seconds in self._pending_requests:
            self._get_request_counter(route, status).inc()
            self._get_latency_histogram(route).observe(seconds)
            level, level_name = (logging.DEBUG, "debug") if route in DEBUG_ROUTES else (logging.INFO, "info")
            if logger.isEnabledFor(level):
                milliseconds = round(1000 * seconds, 2)
                fields = identify_request(request_id, key_name) | {"route": route, "status": status, "ms": milliseconds}
                lines.append(format_log_line(unix_time, level_name, "request", fields))
        for key_name, method, statistics, verdicts in self._pending_images:
            for codes in verdicts:
                self._verdicts.count_decision(key_name, codes)
            for code, confidence, timings_ms in statistics:
                self._get_image_counter(method, code).inc()
                if confidence is not None:
                    self._get_confidence_histogram(method).observe(confidence)
                for stage, milliseconds in timings_ms.items():
                    self._get_stage_histogram(method, stage).observe(milliseconds / 1000)
        self._pending_requests.clear()
        self._pending_images.clear()
        if lines:
            self._log_writer.write_lines("".join(lines))
