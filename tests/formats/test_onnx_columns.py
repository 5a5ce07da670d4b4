"""An ONNX file reads zones and gap markers as the model does."""

import numpy as np
import pandas as pd
import pytest

from neurotab import Net, TableFile, TableRegressor

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")


def exported(model, folder, inputs):
    model.to_onnx(folder / "m.onnx")
    return (
        pytest.importorskip("onnxruntime").InferenceSession(folder / "m.onnx").run(None, inputs)[0]
    )


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "-03:30", "UTC"])
def test_seconds_in_utc_are_moved_to_the_training_zone(tmp_path, zone):
    utc = pd.Series(pd.date_range("1960", "2036", periods=3000, tz="UTC").round("h")).shift(1)
    table = utc.dt.tz_convert(zone).to_frame("at")
    model = TableRegressor(Net(8, epochs=5)).fit(table, table["at"].dt.hour.fillna(0))
    seconds = (utc - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    found = exported(model, tmp_path, {"at": seconds})
    np.testing.assert_allclose(found, model.predict(table), atol=1e-3)


def test_the_training_files_marker_is_a_gap(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,c,y\n" + "1,a,1\n-200,b,5\n3,-200,2\n2,a,0\n" * 9)
    model = TableRegressor(Net(8, epochs=5)).fit(TableFile(path, missing=-200), "y")
    inputs = {"x": np.array([1, -200.0, 3]), "c": np.array(["a", "b", "-200"], object)}
    found = exported(model, tmp_path, inputs)
    np.testing.assert_allclose(found, model.predict(path)[:3], atol=1e-4)
