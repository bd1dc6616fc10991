import pytest

from gluonts_tfc.datasets import load_dataset


@pytest.fixture
def load(tmp_path):
    def load(text, name="sales.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(tmp_path / name, **options)

    return load
