"""The fields of a fit with several covariates."""

from typing import Any

from unbraid.diagnostics import warnings
from unbraid.diagnostics.overlap import overlaps
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.frame import Frame
from unbraid.fitting.sample import Sample
from unbraid.options import RegressionOptions
from unbraid.reporting.common import Report
from unbraid.reporting.effects import effects, reference
from unbraid.reporting.noises import shared_fields


def additive_fields(
    fitted: Estimate, sample: Sample, frame: Frame, options: RegressionOptions
) -> dict[str, Any]:
    report = Report(*fitted.in_order(), sample, options, frame.axes)
    closeness = overlaps(report.posterior, None)
    doubts = [warnings.not_separated(*pair) for pair in report.blurred(closeness)]
    closest = report.separation(closeness)
    return shared_fields(report, frame, reference(frame), doubts, None) | {
        "separation": closest and closest[0],
        "effects": list(effects(report, frame)),
    }
