"""The verdict of the default weights on a constructed image and iris."""

from functools import partial

import limbal
from limbal.quality import assessment

assess_quality = partial(assessment.assess_quality, limbal.Segmenter().pipeline.verdict_model)
