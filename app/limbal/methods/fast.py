"""The default method: detect each iris, segment one crop of it, and fit the geometry to the logits."""

from functools import partial

from limbal.detection.detector import IrisDetector
from limbal.detection.refinement import CropPrediction, IrisDetection
from limbal.imaging.eyelids import fit_eyelids
from limbal.imaging.fitting import estimate_off_axis_degrees
from limbal.imaging.masks import compose_label_map, snap_to_ellipse
from limbal.imaging.polar import is_pupil_edge_visible, trace_pupil_contour
from limbal.imaging.source import SourceImage
from limbal.inference.session import ModelSession
from limbal.methods import SegmentIrises
from limbal.results import IrisInstance, Layer, Stage


def build_method(detection_model: ModelSession, segmentation_model: ModelSession) -> SegmentIrises:
    detector = IrisDetector(detection_model, segmentation_model)
    return lambda image: [_build_instance(image, detection) for detection in detector.detect_irises(image)]


def _build_instance(image: SourceImage, detection: IrisDetection) -> IrisInstance:
    prediction = detection.prediction
    window, region_window = prediction.window, prediction.region_window
    eyelids = fit_eyelids(prediction.visible_logits, prediction.limbus_logits, region_window, detection.limbus)
    box, label_map = compose_label_map(
        image.grey.shape,
        (prediction.visible_logits, region_window),
        [
            (Layer.PUPIL, (snap_to_ellipse(prediction.pupil_logits, detection.pupil, region_window), region_window)),
            (Layer.REFLECTION, (prediction.reflection_logits, window)),
            (Layer.LASH, (prediction.lash_logits, window)),
        ],
    )
    return IrisInstance(
        pupil=detection.pupil.circle,
        limbus=detection.limbus,
        eyelids=eyelids,
        confidence=detection.confidence,
        pupil_visible=is_pupil_edge_visible(image.grey, detection.pupil.circle, detection.limbus),
        off_axis_degrees=estimate_off_axis_degrees(detection.limbus_ellipse),
        closed_partner=detection.closed_partner,
        pupil_ellipse=detection.pupil,
        limbus_ellipse=detection.limbus_ellipse,
        pupil_outline=trace_pupil_contour(image.grey, detection.pupil, eyelids),
        box=box,
        label_map=label_map,
        build_stages=partial(_build_stages, prediction),
    )


def _build_stages(prediction: CropPrediction) -> list[Stage]:
    logit_maps = {
        "located crop": None,
        "whole limbus disc": prediction.limbus_logits,
        "whole pupil": prediction.pupil_logits,
        "between the lids": prediction.visible_logits,
        "lashes": prediction.lash_logits,
        "reflections": prediction.reflection_logits,
    }
    return [Stage(name, prediction.crop, logits) for name, logits in logit_maps.items()]
