"""From members that are yet to learn to a weighed blend, without negative transfer.

The members first learn without each series' latest points. Those points then set the weights and
the intervals' width, and the members go on to learn from everything.
"""

from dataclasses import dataclass

import numpy as np

from gluonts_tfc.core.task import Task
from gluonts_tfc.members import Member
from gluonts_tfc.members.blend import Blend, blend_weights, interval_widths, mix
from gluonts_tfc.members.evidence import Evidence, held_out_points
from gluonts_tfc.predictor.provenance import Exposure
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows

_HALF_TRUSTED_POINTS = 4_000
_START_CHECK_WINDOWS = 1_024


@dataclass(frozen=True)
class AdaptationSettings:
    task: Task
    horizon: int  # of a held-out window
    weights: dict[str, float] | None  # fixed ones; None leaves them to the evidence
    calibrate: bool
    pretraining: Exposure  # series that the zero-shot weights learnt cannot judge them

    def windows(self, target: PackedSeries) -> Windows:
        context = min(self.task.context_length, int(target.lengths.max()))
        return Windows(target, context, self.horizon)


def data_sufficiency(target: PackedSeries) -> float:
    """From 0 to 1: how far the target is large enough for a network to learn from.

    A logistic curve in the logarithm of its points, fitted by eye to validation scores.
    """
    return 1 / (1 + (_HALF_TRUSTED_POINTS / float(target.lengths.sum())) ** 1.5)


def adapt(
    members: dict[str, Member], target: PackedSeries, settings: AdaptationSettings
) -> tuple[dict[str, Member], Blend]:
    """The members that have a weight, after they have learnt from `target`, and their blend."""
    trust = settings.weights or {name: member.trust(target) for name, member in members.items()}
    blend = Blend({name: each / sum(trust.values()) for name, each in trust.items() if each > 0})
    members = {name: members[name] for name in blend.weights}
    if settings.weights is None or settings.calibrate:
        blend = _rehearse(members, target, settings, blend)
    return {name: member.fit(target, "adapting") for name, member in members.items()}, blend


def _rehearse(
    members: dict[str, Member], target: PackedSeries, settings: AdaptationSettings, prior: Blend
) -> Blend:
    points = held_out_points(target, settings.horizon)
    points = np.where(settings.pretraining.saw_more(target.without_last(points)), 0, points)
    evidence = Evidence.held_out(settings.windows(target), points, settings.task)
    if not evidence:
        return prior
    earlier = target.without_last(points)
    fitted = {name: member.fit(earlier, "rehearsing") for name, member in members.items()}
    forecasts = evidence.forecast(fitted)
    weights = settings.weights and prior.weights
    weights = weights or blend_weights(forecasts, evidence, prior.weights)
    forecasts["blend"] = mix(forecasts, weights)
    widths = interval_widths(forecasts["blend"], evidence) if settings.calibrate else prior.widths
    losses = {name: float(evidence.losses(each).mean()) for name, each in forecasts.items()}
    return Blend(weights, widths, losses, len(evidence))


def is_better(new: Member, old: Member, target: PackedSeries, settings: AdaptationSettings) -> bool:
    """Whether `new` forecasts `target` better. Neither learnt from it, so any window can judge."""
    windows = settings.windows(target)
    if not len(windows.trainable):
        return False
    cuts = windows.draw(_START_CHECK_WINDOWS, windows.context_length)
    if not (evidence := Evidence.at(windows, cuts, settings.task)):
        return False
    before, after = evidence.forecast({"old": old, "new": new}).values()
    change = evidence.losses(after) - evidence.losses(before)
    return bool(change @ evidence.robust_weights(before) < 0)
