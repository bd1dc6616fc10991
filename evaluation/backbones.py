"""Score the backbones alone, with no cleaning, calendar or adaptation around them.

python -m evaluation.backbones --dated FOLDER --corpus FOLDER [--earlier WEIGHTS] [--test]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from estimators.datsing.real import RealSet, read_corpus
from evaluation.dated import tasks as dated
from evaluation.forecasting import tasks as undated
from evaluation.results_file import RESULTS, markdown, record
from gluonts_tfc.core import frequency, storage
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.datsing.bundled import backbone_name, load_backbone
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.inference import forecast_quantiles
from gluonts_tfc.series.packed import pack_arrays
from gluonts_tfc.series.windows import Windows, default_context_length

# The group, the task, its frequency, histories and horizon, and what scores its forecasts.
Case = tuple[str, str, str, list[np.ndarray], int, Callable[[np.ndarray], dict[str, float]]]
_SCORED = [LEVELS.index(each) for each in undated.LEVELS]
_HORIZONS = {"YS": 6, "QS": 8, "MS": 12, "W": 8, "D": 28}  # and 48 steps for finer data
_CORPUS_CUT_OFFS, _CORPUS_SERIES = 3, 20


def dated_cases(folder: Path, test: bool) -> Iterator[Case]:
    for task in [*dated.read_tasks(folder), dated.fev_tasks(folder)[-1]]:
        if task.group == "fev-bench" and not test:
            # Its test windows lie side by side; these are spread over the time before them.
            task = replace(task.validation(), cutoffs=12, step=552)
        elif not test:
            task = task.validation()
        if task.kind in ("dated", "own-end"):
            yield _of_cutoffs(task.group, task.task, task.freq, list(task), task.horizon)


def corpus_cases(corpus: dict[str, RealSet]) -> Iterator[Case]:
    """The last windows of the series that no backbone trained on."""
    for name, (freq, _, held_out, _) in corpus.items():
        horizon, season = _HORIZONS.get(freq.partition("-")[0], 48), frequency.seasons(freq)[0]
        cutoffs = []
        for whole in held_out[:_CORPUS_SERIES]:
            for cut in range(len(whole) - horizon, season, -horizon)[:_CORPUS_CUT_OFFS]:
                errors = np.abs(whole[season:cut] - whole[: cut - season])
                future = whole[None, cut : cut + horizon]
                if (errors > 0).any() and np.isfinite(future).any():
                    scale = np.nanmean(errors, keepdims=True)
                    cutoffs.append(dated.Cutoff([{"target": whole[:cut]}], future, scale, [], []))
        if cutoffs:
            yield _of_cutoffs("corpus", name, freq, cutoffs, horizon)


def _of_cutoffs(group: str, name: str, freq: str, cuts: list[dated.Cutoff], horizon: int) -> Case:
    histories = [entry["target"] for cutoff in cuts for entry in cutoff.inputs]
    return group, name, freq, histories, horizon, partial(dated.score, cuts)


def competition_cases(test: bool) -> Iterator[Case]:
    for name in undated.NINE:
        task = undated.competition(name, validation=not test)
        yield "competition", name, task.freq, task.histories, task.horizon, task.score


def forecast(
    network: ForecastNetwork, histories: list[np.ndarray], freq: str, horizon: int
) -> np.ndarray:
    series, seasons = pack_arrays(enumerate(histories)), frequency.seasons(freq)
    context = default_context_length(network.input_length, seasons)
    windows = Windows(series, min(context, int(series.lengths.max())), 0)
    history = windows.gather(windows.latest())[0]
    quantiles = forecast_quantiles(network, history, seasons, horizon, context)[..., _SCORED]
    return quantiles.numpy() * series.units[:, None, None] + series.origins[:, None, None]


def networks(freq: str, earlier: Path | None) -> dict[str, ForecastNetwork]:
    season = frequency.seasons(freq)[0]
    found = {"bundled": load_backbone(name := backbone_name(freq, season))}
    if name == "coarse":
        found["general alone"] = load_backbone("general")
        name = {1: "yearly", 4: "quarterly", 12: "monthly"}[season]
    if earlier:
        found["0.1.0"] = NBEATS.from_saved(*storage.load(earlier / name, "backbone"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dated", type=Path, required=True, help="folder of the dated tasks")
    parser.add_argument("--corpus", type=Path, help="folder of the sets for pre-training")
    parser.add_argument("--earlier", type=Path, help="the weights folder of release 0.1.0")
    parser.add_argument("--test", action="store_true", help="score test windows, not validation")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cases = [*dated_cases(arguments.dated, arguments.test), *competition_cases(arguments.test)]
    if arguments.corpus and not arguments.test:
        cases += corpus_cases(read_corpus(arguments.corpus, arguments.dated))
    rows, part = [], "test" if arguments.test else "validation"
    for group, task, freq, histories, horizon, score in cases:
        for model, network in networks(freq, arguments.earlier).items():
            scores = score(forecast(network, histories, freq, horizon))
            labels = {"split": part, "group": group, "task": task, "model": model}
            rows.append(labels | {name: scores[name] for name in ("SQL", "MASE", "coverage")})
    table = record(RESULTS / "backbones.csv", ["split", "group", "task", "model"], rows)
    losses = table.pivot(index=["split", "group", "task"], columns="model", values="SQL")
    ratios = np.log(losses.div(losses["bundled"], axis=0))
    print("SQL over the bundled backbones', as a geometric mean:")
    print(markdown(np.exp(ratios.groupby(["split", "group"]).mean()).round(3)))


if __name__ == "__main__":
    main()
