"""Recordings with what is known about each, and their resampling and cutting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core.limits import MAX_SERIES_LENGTH

_SAME_RATE = 0.005  # rates from rounded time stamps differ by less than this share
_MAX_RATE_RATIO = 1_000


@dataclass(frozen=True, eq=False)
class Recordings:
    """Series with their ids, labels, subjects and sampling rates. Unpacks as `series, labels`.

    Parameters
    ----------
    series
        Each (channels, time) or (time,).
    labels, subjects
        One for each series, with `None` where it is not known.
    ids
        By default the positions, from 0.
    rates
        Points a second: one number, or one for each series with NaN where it is not known.
    starts
        For pieces of a longer recording, where each begins: in seconds or, with no rate, points.
    channels
        The channels' names.
    """

    series: list[np.ndarray]
    labels: np.ndarray | None = None
    ids: Any = None
    subjects: np.ndarray | None = None
    rates: Any = None
    starts: np.ndarray | None = None
    channels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        count = len(self.series)
        rates = np.asarray(np.nan if self.rates is None else self.rates, float)
        if (rates <= 0).any() or np.isinf(rates).any():
            raise ValueError("A sampling rate must be a positive number of points a second.")
        fields = {
            "ids": pd.Series(range(count) if self.ids is None else self.ids).to_numpy(),
            "rates": rates if rates.ndim else np.full(count, rates),
            "labels": _with_blanks(self.labels),
            "subjects": _with_blanks(self.subjects),
        }
        for name, values in fields.items():
            if values is not None and values.shape != (count,):
                raise ValueError(f"There are {count} series, but {name} of shape {values.shape}.")
            object.__setattr__(self, name, values)
        object.__setattr__(self, "series", [without_padding(each) for each in self.series])

    def __iter__(self) -> Iterator[Any]:
        return iter((self.series, self.labels))

    @property
    def usual_rate(self) -> float | None:
        """The median of the known rates, taken from among them."""
        known = np.sort(self.rates[~np.isnan(self.rates)])
        return float(known[(len(known) - 1) // 2]) if len(known) else None

    def take(self, rows: Sequence[int] | np.ndarray) -> "Recordings":
        """The recordings at these positions."""
        columns = ("labels", "ids", "subjects", "rates", "starts")
        chosen: dict[str, Any] = {
            name: values[rows] for name in columns if (values := getattr(self, name)) is not None
        }
        return replace(self, series=[self.series[row] for row in rows], **chosen)

    def assuming(self, rate: Any) -> "Recordings":
        """With this rate, or one of these, wherever none is known."""
        if rate is None:
            return self
        unknown, rates = np.isnan(self.rates), replace(self, rates=rate).rates
        starts = self.starts
        if starts is not None:
            starts = np.where(unknown, starts / rates, starts)
        return replace(self, rates=np.where(unknown, rates, self.rates), starts=starts)

    def at_rate(self, rate: float | None) -> "Recordings":
        """Resampled to `rate`. A recording with no rate of its own is taken to have that one."""
        if rate is None:
            return self
        own = self.assuming(rate)
        differs = np.abs(rate / own.rates - 1) > _SAME_RATE
        series = [
            _resample(own.ids[row], values, rate / own.rates[row]) if differs[row] else values
            for row, values in enumerate(own.series)
        ]
        return replace(own, series=series, rates=np.where(differs, rate, own.rates))

    def with_channels(self, names: tuple[str, ...] | None) -> "Recordings":
        """Those channels, in that order, with NaN for any that is absent.

        Where the names have nothing in common, channels are matched by position instead.
        """
        if not (names and self.channels and set(names) & set(self.channels)):
            return self
        order = pd.Index(self.channels).get_indexer(pd.Index(names))
        series = [
            np.where(order[:, None] < 0, np.nan, np.atleast_2d(each)[order]) for each in self.series
        ]
        return replace(self, series=series, channels=names)

    def windows(self, length: int, step: int | None = None, longer_than: int = 0) -> "Recordings":
        """Pieces of `length` points, `step` apart, of the recordings `longer_than` so many points.

        Other recordings stay whole. The last piece ends with its recording, so it may overlap the
        one before. Pieces without any value are dropped.
        """
        step = length if step is None else step
        if length < 1 or step < 1:
            raise ValueError(f"A window ({length}) and its step ({step}) need at least one point.")
        is_long = [each.shape[-1] > max(length, longer_than) for each in self.series]
        if not any(is_long):
            return self
        pieces, series = [], []
        for row, each in enumerate(self.series):
            last = each.shape[-1] - length if is_long[row] else 0
            for first in [*range(0, last, step), last]:
                piece = each[..., first : first + length] if is_long[row] else each
                if not (is_long[row] and np.isnan(piece).all()):
                    pieces.append((row, first))
                    series.append(piece)
        rows, firsts = np.array(pieces, int).reshape(-1, 2).T
        offsets = firsts / np.nan_to_num(self.rates[rows], nan=1)
        return replace(
            self.take(rows),
            series=series,
            starts=offsets if self.starts is None else offsets + self.starts[rows],
        )

    def places(self) -> pd.DataFrame:
        """Each recording's `item_id` and, if they are pieces, its `start` and `end`."""
        table = pd.DataFrame({"item_id": self.ids})
        if self.starts is not None:
            lengths = np.array([each.shape[-1] for each in self.series])
            ends = self.starts + lengths / np.nan_to_num(self.rates, nan=1)
            table["start"], table["end"] = self.starts.round(6), ends.round(6)
        return table


def join(parts: Sequence[Recordings]) -> Recordings:
    """All `parts` in turn. Channels that have names are matched by them."""
    names = tuple(dict.fromkeys(name for part in parts for name in part.channels or ())) or None
    if any(
        part.channels and not set(part.channels) & set(parts[0].channels or ()) for part in parts
    ):
        names = None
    columns: dict[str, Any] = {}
    for name in ("labels", "ids", "subjects", "rates", "starts"):
        values = [getattr(part, name) for part in parts]
        if any(each is not None for each in values):
            columns[name] = np.concatenate(
                [
                    np.full(len(part.series), 0.0 if name == "starts" else None)
                    if each is None
                    else each
                    for part, each in zip(parts, values, strict=True)
                ]
            )
    series = [each for part in parts for each in part.with_channels(names).series]
    return Recordings(series, channels=names, **columns)


def is_blank(labels: np.ndarray) -> np.ndarray:
    """Which labels are `None`, NaN or empty text."""
    return pd.isna(labels) | (np.char.strip(labels.astype(str)) == "")


def without_padding(series: np.ndarray) -> np.ndarray:
    """Without the points at the end at which all channels are NaN."""
    series = np.asarray(series)
    if not series.size or not np.isnan(series[..., -1]).all():
        return series
    seen = ~np.isnan(np.atleast_2d(series)).all(0)
    return series[..., : len(seen) - seen[::-1].argmax()]


def _with_blanks(labels: Any) -> np.ndarray | None:
    if labels is None:
        return None
    labels = np.asarray(labels)
    if labels.dtype.kind in "SU":
        labels = np.char.strip(labels.astype(str))
    blank = is_blank(labels)
    if blank.all():
        return None
    return np.where(blank, None, labels) if blank.any() else np.array(labels.tolist())  # type: ignore


def _resample(name: Any, series: np.ndarray, ratio: float) -> np.ndarray:
    from scipy.signal import resample_poly  # slow to import

    if max(ratio, 1 / ratio) > _MAX_RATE_RATIO or ratio * series.shape[-1] > MAX_SERIES_LENGTH:
        raise ValueError(
            f"Recording {str(name)!r} would become {ratio:.3g} times as long. Check its "
            "sampling rate and the unit of its time stamps."
        )
    fraction = Fraction(ratio).limit_denominator(_MAX_RATE_RATIO)
    channels = pd.DataFrame(np.atleast_2d(series).T, dtype=float)
    values = channels.interpolate(limit_direction="both").to_numpy()
    # The filter would turn an offset into a ripple, and so hide that a channel is stuck.
    offsets = np.median(values, 0)
    resampled = resample_poly(values - offsets, *fraction.as_integer_ratio(), padtype="edge")
    return (resampled + offsets).T.reshape(*series.shape[:-1], -1)
