import numpy as np
import pandas as pd
import pytest

from neurotab.tables import TableFile, read_file


@pytest.fixture
def customers():
    """Sixty rows with every kind of column."""
    random = np.random.default_rng(0)
    days = np.datetime64("2023-01-01") + random.integers(400, size=60)
    return pd.DataFrame(
        {
            "id": np.arange(1, 61),
            "joined": days.astype(str),
            "city": random.choice(["Zürich", "New York", "São Paulo", "Oslo"], 60),
            "amount": random.normal(2000, 3000, 60).round(2),
            "visits": np.where(np.arange(60) % 9 == 4, np.nan, random.integers(20, size=60)),
            "active": random.random(60) < 0.5,
            "churn": random.choice(["yes", "no"], 60),
        }
    )


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file."""

    def read_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(TableFile(path, **options))

    return read_content
