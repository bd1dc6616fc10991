"""Result tables on disk, where a new run replaces the rows that it measured again."""

from pathlib import Path
from typing import Any

import pandas as pd

RESULTS = Path(__file__).parent / "results"


def record(path: Path, keys: list[str], rows: list[dict[str, Any]]) -> pd.DataFrame:
    frames = [pd.read_csv(path).fillna(dict.fromkeys(keys, ""))] if path.exists() else []
    table = pd.concat([*frames, pd.DataFrame(rows)]).drop_duplicates(keys, keep="last")
    table.sort_values(keys).to_csv(path, index=False, float_format="%.5g")
    return table


def markdown(table: pd.DataFrame) -> str:
    cells = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.fillna("").itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in cells)


def mean_and_spread(scores: pd.Series, digits: int = 3) -> str:
    """The mean over seeds and, if there are several, their standard deviation."""
    spread = f" ± {scores.std():.{digits}f}" if scores.count() > 1 else ""
    return f"{scores.mean():.{digits}f}{spread}" if scores.count() else ""
