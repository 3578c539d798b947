"""The stored subjects that match a probe: one job a frame, then one in the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from limbal.enrollment.values import FrameAnalysis
from limbal.errors import InputError, InvalidParameter, NoIris, TooLarge
from limbal.operations.base import Context, Executor, File, Inputs, Operation, Part
from limbal.operations.enroll import split_part_frames
from limbal.operations.frames import FrameJob, run_on_frames
from limbal.operations.outcome import Outcome
from limbal.operations.subjects import GalleryJob
from limbal.recognition.template import Template
from limbal.schemas.enrollment import FrameSummary, PartName
from limbal.schemas.gallery import Identification
from limbal.schemas.measures import REMOVE_PATTERN, Advice
from limbal.schemas.options import EYES, Eye
from limbal.schemas.parameters import IdentifyParameters

if TYPE_CHECKING:
    from limbal.gallery.registry import Registry
    from limbal.results import Segmentation


@dataclass(frozen=True, slots=True)
class ProbeIris:
    """`is_matchable` is whether the capture is good enough to rule a subject out, under any profile."""

    eye: Eye | None
    score: int
    acceptable: bool
    is_matchable: bool
    advice: list[Advice]
    template: Template


@dataclass(frozen=True)
class Identify(Operation[IdentifyParameters, Identification]):
    """A frame without an iris is no error. One that cannot be read is, unless another frame shows an iris."""

    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[Identification]:
        if not parts:
            raise InvalidParameter("A search needs at least one frame in `left`, `right` or `image`.")
        submissions = [(EncodeProbe(self.parameters, cast("PartName", name)), file) for name, file in parts]
        files = await run_on_frames(executor, submissions, executor.max_frame_count)
        frames = [
            (part_index, frame)
            for part_index, file in enumerate(files)
            for frame in file.value or [Outcome(error=file.error)]
        ]
        irises: list[ProbeIris] = [iris for _, frame in frames for iris in frame.value or ()]
        summaries: list[FrameSummary] = []
        for index, (part_index, frame) in enumerate(frames):
            if error := frame.error:
                is_skipped = irises and isinstance(error, InputError) and not isinstance(error, TooLarge)
                if not (is_skipped or isinstance(error, NoIris)):
                    raise error
                summaries += FrameAnalysis(error=error).summarize_irises(index, part_index)
            for iris in frame.value or ():
                summaries.append(FrameSummary(index, part_index, iris.eye, iris.score, iris.acceptable))
        return await executor.run_job(SearchGallery(self.parameters, irises, summaries, renders=self.renders))


@dataclass(frozen=True)
class EncodeProbe(FrameJob[IdentifyParameters, list[ProbeIris]]):
    part_name: PartName

    def split_frames(self, file: File) -> Inputs:
        return split_part_frames(file, self.part_name)

    def list_advice(self, value: list[ProbeIris]) -> list[list[Advice]]:
        return [iris.advice for iris in value]

    def compute_value(self, context: Context, inputs: Inputs) -> list[ProbeIris]:
        """Raises `NoIris` only if no capture of the frame shows one."""
        irises: list[ProbeIris] = []
        for capture in inputs[0]:
            try:
                eye = None if self.part_name == "image" else self.part_name
                results = context.pipeline.segment_capture(capture, self.parameters, eye)
            except NoIris:
                if not irises and capture is inputs[0][-1]:
                    raise
                continue
            if len(results) > len(EYES):
                raise InvalidParameter("The frame shows the eyes of more than one person: crop it to one.")
            irises += [_encode_probe(context, result) for result in results]
        return irises


def _encode_probe(context: Context, result: Segmentation) -> ProbeIris:
    from limbal.quality.matchability import add_pattern_advice, is_matchable

    template = context.pipeline.iris_encoder.encode_iris(result)
    can_rule_out = is_matchable(result) and not template.has_pattern
    quality = add_pattern_advice(result, template).quality
    return ProbeIris(result.eye, quality.score, quality.acceptable, can_rule_out, quality.advice, template)


@dataclass(frozen=True)
class SearchGallery(GalleryJob[IdentifyParameters, Identification]):
    irises: Sequence[ProbeIris]
    frames: list[FrameSummary]

    def query_gallery(self, registry: Registry) -> Identification:
        probes, subject_id = _select_probes(self.irises), self.parameters.subject_id
        templates = [probe.template for probe in probes]
        result = registry.verify_subject(subject_id, templates) if subject_id else registry.search_subjects(templates)
        can_rule_out = any(probe.is_matchable for probe in probes) and not result.has_shared_pattern
        is_conclusive = bool(result.candidates) or can_rule_out
        advice = [REMOVE_PATTERN] * result.has_shared_pattern + [entry for probe in probes for entry in probe.advice]
        return Identification(
            candidates=result.candidates,
            threshold=result.threshold,
            subject_count=result.subject_count,
            conclusive=is_conclusive,
            advice=[] if is_conclusive else list({entry.code: entry for entry in advice}.values()),
            frames=self.frames,
        )


def _select_probes(irises: Sequence[ProbeIris]) -> list[ProbeIris]:
    """The best iris, and the best of the other eye. An iris of unknown side is another eye's if it does not match."""
    from limbal.recognition.matching import match_templates

    ranked = sorted(irises, key=lambda iris: (iris.is_matchable, iris.score), reverse=True)
    for iris in ranked[1:]:
        best = ranked[0]
        if (
            iris.eye != best.eye
            if iris.eye and best.eye
            else not match_templates(best.template, iris.template).is_match
        ):
            return [best, iris]
    return ranked[:1]
