"""TF-C (Zhang, Zhao, Tsiligkaridis and Zitnik, NeurIPS 2022) as a GluonTS estimator."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

from gluonts.core.component import validated
from gluonts.transform import Transformation

from gluonts_tfc.core.task import Loss
from gluonts_tfc.estimator import TransferEstimator
from gluonts_tfc.estimator.arguments import Arguments
from gluonts_tfc.estimator.options import shared_arguments
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.tfc.lightning_module import PretrainingModule
from gluonts_tfc.tfc.module import TFCNetwork
from gluonts_tfc.tfc.presets import SHORT_WINDOWS
from gluonts_tfc.training.forecast_module import ForecastModule

_MIN_INPUT_LENGTH, _MAX_INPUT_LENGTH, _MAX_PASS_HORIZON = 16, 96, 96


class TFCEstimator(TransferEstimator):
    """Pre-trains TF-C's encoders and a quantile head on the source, and adapts them.

    The predictor's `embed` gives each series'
    latest window in the time-frequency space.

    Parameters
    ----------
    {shared}
    tfc_weight
        The weight of the self-supervised loss beside the forecast loss, in pre-training.
    freeze_encoder
        Whether adaptation trains the heads alone.
    width, members
        The width of a head (128) and the number of heads (2), when starting from random weights.

    Examples
    --------
    >>> from gluonts_tfc.datasets import load_dataset
    >>> data = list(load_dataset("competition:tourism_quarterly").train)[:5]
    >>> predictor = TFCEstimator(freq="Q", prediction_length=8, pretrain_steps=20).train(data)
    >>> predictor.embed(data).shape
    (5, 128)
    """

    network_type = TFCNetwork
    default_pretrain_steps = 1_000

    @validated(base_model=Arguments)
    def __init__(
        self,
        freq: str,
        prediction_length: int,
        tfc_weight: float = 0.1,
        freeze_encoder: bool = False,
        width: int | None = None,
        members: int | None = None,
        context_length: int | None = None,
        lead_time: int = 0,
        season_length: int | None = None,
        source: Any = None,
        pretrained: str | None = None,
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
        self.tfc_weight = tfc_weight
        self.freeze_encoder = freeze_encoder
        self.width = width or 128
        self.members = members or 2
        if pretrained is not None and (width or members):
            raise ValueError(
                f"width and members cannot change the shape of pretrained={pretrained!r}. "
                "Set pretrained=None to train a network of your own."
            )

    def create_network(self) -> TFCNetwork:
        usual = max(4 * self.seasons[0], 3 * self.horizon, _MIN_INPUT_LENGTH)
        input_length = min(self.context_length or usual, usual, _MAX_INPUT_LENGTH)
        horizon = min(self.horizon, _MAX_PASS_HORIZON)
        architecture = asdict(SHORT_WINDOWS.architecture)
        return TFCNetwork(input_length, horizon, self.members, self.width, architecture)

    def create_pretraining_module(self, network: ForecastNetwork, lr: float) -> ForecastModule:
        assert isinstance(network, TFCNetwork)
        return PretrainingModule(network, self.seasons, self.loss, lr, self.tfc_weight)

    def create_adaptation_module(self, network: ForecastNetwork) -> ForecastModule:
        assert isinstance(network, TFCNetwork)
        network.encoder.requires_grad_(not self.freeze_encoder)
        return super().create_adaptation_module(network)
