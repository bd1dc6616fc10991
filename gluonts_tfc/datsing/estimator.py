"""DATSING (Hu, Tang and Bai, CIKM 2020) as a GluonTS estimator."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from gluonts.core.component import validated
from gluonts.transform import Transformation

from gluonts_tfc import softdtw
from gluonts_tfc.core.ranks import split_between_ranks
from gluonts_tfc.core.task import Loss, Task
from gluonts_tfc.datsing import bundled
from gluonts_tfc.datsing.borrowing import fit_borrowing, moves_otherwise
from gluonts_tfc.datsing.bundled import backbone_name, load_backbone
from gluonts_tfc.datsing.lightning_module import DATSINGLightningModule
from gluonts_tfc.datsing.module import NBEATS, Stack
from gluonts_tfc.datsing.neighbours import NeighbourExamples, draw_stand_ins, find_neighbours
from gluonts_tfc.estimator import TransferEstimator
from gluonts_tfc.estimator.adaptation import data_sufficiency
from gluonts_tfc.estimator.arguments import Arguments
from gluonts_tfc.estimator.options import shared_arguments
from gluonts_tfc.estimator.transfer import Source
from gluonts_tfc.members.adjustment import Adjustment, Forecaster
from gluonts_tfc.members.network import NeighbourTable
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.training.examples import Examples
from gluonts_tfc.training.forecast_module import ForecastModule


class DATSINGEstimator(TransferEstimator):
    """A pre-trained N-BEATS, adapted to the target with neighbours and against an adversary.

    Parameters
    ----------
    {shared}
    k
        Neighbours of each target series, up to 500,000 over all of them. 0 turns them off, and
        with them all that new series borrow from older ones.
    neighbour_share
        The share of each batch that neighbours take. Left unset, it falls from 0.9 to 0.1 as the
        target grows.
    pool_size
        How many random source windows are searched.
    similarity
        Whether neighbours are nearest by soft-DTW divergence or by TF-C embedding.
    gamma
        Soft-DTW's smoothing. 0 is plain DTW.
    adversary_weight
        The strength of the gradient reversal. 0 turns the step off.
    stacks, blocks, layers, width, share_weights, members
        The shape of a network that starts from random weights; see `NBEATS`. Left unset, each is
        as in the bundled backbones.

    Examples
    --------
    >>> from gluonts_tfc.datasets import load_dataset
    >>> data = list(load_dataset("competition:tourism_quarterly").train)[:5]
    >>> predictor = DATSINGEstimator(freq="Q", prediction_length=8).train(data)
    >>> next(predictor.predict(data)).quantile(0.9).shape
    (8,)
    """

    network_type = NBEATS
    default_pretrain_steps = 2_000

    @validated(base_model=Arguments)
    def __init__(
        self,
        freq: str,
        prediction_length: int,
        pretrained: str | None = "bundled",
        k: int = 50,
        neighbour_share: float | None = None,
        pool_size: int = 10_000,
        similarity: Literal["soft-dtw", "tfc"] = "soft-dtw",
        gamma: float = 1.0,
        adversary_weight: float = 0.05,
        stacks: Sequence[Stack] | None = None,
        blocks: int | None = None,
        layers: int | None = None,
        width: int | None = None,
        share_weights: bool | None = None,
        members: int | None = None,
        context_length: int | None = None,
        lead_time: int = 0,
        season_length: int | None = None,
        source: Any = None,
        pretrain_steps: int | None = None,
        pretrain_lr: float = 2e-3,
        adapt_steps: int | None = None,
        lr: float | None = None,
        scope: Literal["dataset", "series"] = "dataset",
        loss: Loss = "quantile",
        quantiles: Sequence[float] | None = None,
        nonnegative: bool | Literal["auto"] = "auto",
        blend: dict[str, float] | None = None,
        calibrate: bool = True,
        transformation: Transformation | None = None,
        batch_size: int | None = None,
        num_batches_per_epoch: int = 50,
        trainer_kwargs: dict[str, Any] | None = None,
        checkpoint_dir: str | None = None,
        progress_bar: bool = True,
        seed: int = 0,
        extra_members: Sequence[str] = (),
        holidays: str | None = None,
        upper_bound: float | None = None,
        ignore: Sequence[tuple[str, str]] = (),
    ) -> None:
        super().__init__(**shared_arguments(locals()))
        self.k = k
        self.neighbour_share = neighbour_share
        self.pool_size = pool_size
        self.similarity = similarity
        self.gamma = gamma
        self.adversary_weight = adversary_weight
        shape = {
            "stacks": stacks,
            "blocks": blocks,
            "layers": layers,
            "width": width,
            "share_weights": share_weights,
            "members": members,
        }
        self.shape = {name: value for name, value in shape.items() if value is not None}
        if stacks is not None and not stacks:
            raise ValueError("stacks is empty. Name at least one, such as ['generic'].")
        if self.shape and pretrained is not None:
            raise ValueError(
                f"{', '.join(self.shape)} cannot change the shape of pretrained={pretrained!r}. "
                "Set pretrained=None to train a network of your own."
            )

    def create_network(self, **changes: Any) -> NBEATS:
        name, season = backbone_name(self.freq, self.seasons[0]), self.seasons[0]
        shape = self.shape | changes
        return bundled.create_network(name, self.context_length, self.horizon, season, shape)

    def create_target_only_network(self) -> NBEATS:
        name, beside = backbone_name(self.freq, self.seasons[0]), self.pretrained == "bundled"
        return self.create_network(**bundled.target_only_shape(name, self.horizon, beside))

    def load_bundled_network(self) -> ForecastNetwork:
        return load_backbone(backbone_name(self.freq, self.seasons[0]))

    def create_adaptation_module(self, network: ForecastNetwork) -> ForecastModule:
        return DATSINGLightningModule(
            network, self.seasons, self.loss, self.adaptation_lr(network), self.adversary_weight
        )

    def add_source_examples(
        self, source: Source, examples: Examples, stage: str
    ) -> tuple[Examples, NeighbourTable | None]:
        if not (self.k or self.adversary_weight):
            return examples, None
        target, pool, cuts, table = examples.windows, source(), None, None
        if stage == "rehearsing" and (ends := [each for each in target.series.end_times() if each]):
            # Related series would tell of the held-out period.
            pool = pool.until(max(ends))
            if not (pool.lengths > 1).any():
                return examples, None
        choice = target, pool, self.seasons[0], self.k, self.pool_size
        if self.k and stage == "rehearsing":
            cuts = draw_stand_ins(*choice)
        elif self.k:
            cuts, table = find_neighbours(*choice, self._search)
        share = self.neighbour_share
        if share is None:
            share = 0.9 - 0.8 * data_sufficiency(target.series)
        return NeighbourExamples(examples, pool, cuts, share, self.adversary_weight > 0), table

    def trusts_dates(self, source: Source, target: PackedSeries, task: Task) -> bool:
        return not moves_otherwise(target, source, task)

    def borrow(
        self, source: Source, target: PackedSeries, task: Task, forecast: Forecaster
    ) -> dict[str, Adjustment]:
        if not self.k:
            return super().borrow(source, target, task, forecast)
        given = None if self.source is None else source
        borrowing = fit_borrowing(target, given, task, forecast, self.calibrate)
        return {"borrowing": borrowing} if borrowing else {}

    def _search(self, queries: np.ndarray, pool: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        if self.similarity == "soft-dtw":
            return split_between_ranks(
                partial(
                    softdtw.nearest,
                    pool=pool,
                    k=k,
                    gamma=self.gamma,
                    approximate=True,
                    device=self.run.device,
                ),
                queries,
            )
        from gluonts_tfc.tfc.similarity import embed_windows

        embed = embed_windows(pool, self.seed, self.trainer_kwargs)
        vectors = torch.from_numpy(embed(pool))
        nearest = [
            (1 - part @ vectors.T).topk(k, largest=False)
            for part in torch.from_numpy(embed(queries)).split(1_024)
        ]
        return tuple(torch.cat(column).numpy() for column in zip(*nearest, strict=True))
