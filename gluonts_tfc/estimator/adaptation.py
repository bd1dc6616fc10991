"""From members that are yet to learn to a weighed blend, without negative transfer.

The members first learn without each series' latest points. Those points then set the weights and
the intervals' width, and the members go on to learn from everything.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import Tensor

from gluonts_tfc.core.task import Task
from gluonts_tfc.members import Member
from gluonts_tfc.members.adjustment import Adjustment, around
from gluonts_tfc.members.blend import Blend, blend_weights, interval_widths, mix
from gluonts_tfc.members.effects import Effects
from gluonts_tfc.members.evidence import Evidence, held_out_points
from gluonts_tfc.members.shocks import Ignored, PlainCases, RunningTotals, Shocks, UpperBound
from gluonts_tfc.predictor.provenance import Exposure
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows

_HALF_TRUSTED_POINTS = 4_000
_MIN_WEIGHT = 0.02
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
    return 1 / (1 + (_HALF_TRUSTED_POINTS / max(float(target.lengths.sum()), 1)) ** 1.5)


@dataclass(frozen=True)
class Adapted:
    members: dict[str, Member]  # those that have a weight
    adjustments: dict[str, Adjustment]
    blend: Blend
    # The held-out windows and the blend's quantiles for them, before calibration.
    rehearsal: tuple[Evidence, Tensor] | None = None

    def predict(self, series: PackedSeries, horizon: int) -> Tensor:
        inner = partial(self.blend.predict, self.members)
        return around(self.adjustments.values(), inner)(series, horizon)


def create_adjustments(
    task: Task, source: Callable[[], PackedSeries] | None = None
) -> dict[str, Adjustment]:
    """The steps around the blend, from the outermost in, before they have learnt anything."""
    return {
        **({"ignored": Ignored(task)} if task.ignore else {}),
        **({} if task.upper_bound is None else {"upper_bound": UpperBound(task)}),
        "running_totals": RunningTotals(task),
        "effects": Effects(task, source),
        "shocks": Shocks(task),
        "plain_cases": PlainCases(task),
    }


def adapt(
    members: dict[str, Member],
    adjustments: dict[str, Adjustment],
    target: PackedSeries,
    settings: AdaptationSettings,
) -> Adapted:
    trust = settings.weights or {name: member.trust(target) for name, member in members.items()}
    blend = Blend({name: each / sum(trust.values()) for name, each in trust.items() if each > 0})
    members = {name: each for name, each in members.items() if name in blend.weights}
    model = Adapted(members, adjustments, blend)
    if settings.weights is None or settings.calibrate:
        model = _rehearse(model, target, settings)
    return _fit(model, target, "adapting")


def _fit(model: Adapted, target: PackedSeries, stage: str) -> Adapted:
    """Each adjustment, and then the members, learn from what the adjustments before leave."""
    adjustments = {}
    for name, adjustment in model.adjustments.items():
        if (fitted := adjustment.fit(target, stage)) is not None:
            adjustments[name], target = fitted, fitted.remove(target)
    members = {name: member.fit(target, stage) for name, member in model.members.items()}
    return replace(model, members=members, adjustments=adjustments)


def _rehearse(model: Adapted, target: PackedSeries, settings: AdaptationSettings) -> Adapted:
    points = held_out_points(target, settings.horizon)
    # A shock that is over tells nothing of which member is best, or of how wide bands must be.
    points = np.minimum(points, Shocks(settings.task).settled_points(target))
    points = np.where(settings.pretraining.saw_more(target.without_last(points)), 0, points)
    evidence = Evidence.held_out(settings.windows(target), points, settings.task)
    if not evidence:
        return model
    prior, fitted = model.blend, _fit(model, target.without_last(points), "rehearsing")
    forecasts = evidence.forecast(fitted.members, fitted.adjustments.values())
    weights = settings.weights and prior.weights
    weights = weights or blend_weights(forecasts, evidence, prior.weights)
    members = model.members
    if not settings.weights:
        # Such a member would change no forecast, but would train again and slow each of them.
        members = {
            name: each
            for name, each in members.items()
            if weights[name] >= _MIN_WEIGHT or not each.dispensable
        }
        total = sum(weights[name] for name in members)
        weights = {name: weights[name] / total * (name in members) for name in weights}
    forecasts["blend"] = mix(forecasts, weights)
    widths = interval_widths(forecasts["blend"], evidence) if settings.calibrate else prior.widths
    losses = {name: float(evidence.losses(each).mean()) for name, each in forecasts.items()}
    blend = Blend(weights, widths, losses, len(evidence))
    return replace(model, members=members, blend=blend, rehearsal=(evidence, forecasts["blend"]))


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
