import numpy as np
import pandas as pd

from gluonts_tfc.datasets import forecast_frame, load_dataset
from gluonts_tfc.predictor import TransferPredictor
from tests.test_docs import EXAMPLE, ROOT


def test_the_manuals_cluster_gives_the_forecasts_of_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = {"__name__": "__main__"}
    exec("\n".join(EXAMPLE.findall((ROOT / "docs" / "dask.md").read_text())), script)

    data = load_dataset(script["sales"]).train
    expected = forecast_frame(TransferPredictor.load("model").predict(data))
    expected = expected.set_index(["item_id", "date"])
    found = pd.read_parquet("forecasts").set_index(["item_id", "date"])
    assert len(found) == len(expected) == 1_200 and len([*tmp_path.glob("forecasts/*")]) == 4
    np.testing.assert_allclose(found.loc[expected.index], expected, rtol=1e-5)
    assert script["forecast_part"](script["sales"][:0], "model").empty
