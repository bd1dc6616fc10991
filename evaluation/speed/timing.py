"""Time and peak memory of a piece of work, and the rows that the benchmarks report."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil


class Measurement(NamedTuple):
    seconds: float  # the best of the repeats
    megabytes: float  # how far resident memory rose
    result: Any


def measure(work: Callable[[], Any], repeats: int = 1) -> Measurement:
    process, done = psutil.Process(), threading.Event()
    sizes, times = [process.memory_info().rss], []

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        for _ in range(repeats):
            start = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - start)
    finally:
        done.set()
    return Measurement(min(times), (max(sizes) - sizes[0]) / 1e6, result)


def row(
    work: str,
    ours: Measurement,
    peer: Measurement | None = None,
    peer_name: str = "",
    counts: tuple[float, float] | None = None,
    unit: str = "s",
    note: str = "",
) -> dict[str, Any]:
    """Seconds or, with each side's `counts`, rates. A ratio above 1 means that we are faster."""
    own_count, peer_count = counts or (1, 1)
    figures = {"ours": own_count / ours.seconds if counts else ours.seconds}
    if peer is not None:
        figures["peer"] = peer_count / peer.seconds if counts else peer.seconds
        figures["ratio"] = (peer.seconds / peer_count) / (ours.seconds / own_count)
    labels = {"unit": unit, "peer_name": peer_name, "extra_MB": round(ours.megabytes), "note": note}
    return {"work": work, **figures, **labels}
