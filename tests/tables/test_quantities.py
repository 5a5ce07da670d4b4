"""A quantity keeps its value however it is written, in a file and in a frame of text."""

import datetime as dt
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurotab.errors import NeurotabError
from neurotab.tables import Batch, Encoding
from neurotab.tables.frames.cells import from_objects
from neurotab.tables.parsing.inference import infer_type, looks_like_value, read_as
from neurotab.tables.parsing.spelling import Spelling

NOW = dt.date.today().year
PLAIN = [str(number) for number in range(101, 160)]
HOUR = dt.timedelta(hours=1)


def as_read(read, written, **options):
    return read("".join(f"{cell}\tk\n" for cell in ["x", *written]), header=True, **options)


def assert_means(read, written, expected):
    """Also when the rows come one at a time."""
    assert as_read(read, written).frame["x"].to_list() == expected
    from_text, from_values = Encoding.fit({"x": written}), Encoding.fit({"x": expected})
    rows = from_values.encode({"x": expected})
    assert rows.shape[1] > 0
    assert_allclose(from_text.encode({"x": written}), rows, atol=1e-6)
    assert_allclose([from_text.encode({"x": cell})[0] for cell in written], rows, atol=1e-6)


@pytest.mark.parametrize(
    "odd",
    [
        {"00": 0},
        {"007": 7},
        {"<0.5": 0.5, "> 900": 900, "≤1.5": 1.5},
        {"12 b": 12, "13.5 ep": 13.5, "14*": 14, "15 (p)": 15, "16E": 16, ":": None},
        {"$137K": 137e3, "$1.2M": 1.2e6, "($2.5bn)": -2.5e9, "$3 million": 3e6},
        {"10k": 1e4, "1.1B": 1.1e9, "2,5 Mio. €": 2.5e6},
        {"5m": None, "12B": None, "3 kg": None},
    ],
    ids=str,
)
def test_marks_among_plain_numbers(read, odd):
    assert_means(read, [*PLAIN, *odd], [*map(int, PLAIN), *odd.values()])


@pytest.mark.parametrize(
    ("form", "factor"), [("${}K", 1000), ("{}K", 1000), ("{} K", 1), ("{}m", 1), ("<{} mg", 1)]
)
def test_a_letter_on_every_value(read, form, factor):
    assert_means(read, [form.format(x) for x in PLAIN], [factor * int(x) for x in PLAIN])


@pytest.mark.parametrize(
    "labels",
    [
        ["<=50K", ">50K"],
        ["4K", "8K"],
        ["1", "2", "3", ">3"],
        ["1d", "2h"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDEF"],
        ["02134", *map(str, range(10001, 10100))],
    ],
    ids=lambda labels: labels[0],
)
def test_names_with_digits_stay_names(read, labels):
    assert as_read(read, labels * 3).frame["x"].to_list() == labels * 3


@pytest.mark.parametrize(
    "write",
    [
        str,
        lambda span: str(pd.Timedelta(span)),
        lambda span: pd.Timedelta(span).isoformat(),
        lambda span: f"{span // HOUR}:{span.seconds // 60 % 60:02}:00",
        lambda span: f"{span // HOUR}:{span.seconds // 60 % 60:02}",
        lambda span: f"{span // HOUR}h {span.seconds // 60 % 60}m",
        lambda span: f"{span // HOUR} hours and {span.seconds // 60 % 60} minutes",
    ],
)
def test_durations(read, write):
    spans = [dt.timedelta(minutes=37 * k) for k in range(41)]  # only the last two pass a day
    written = list(map(write, spans))
    assert_means(read, written, spans)
    typed = Encoding.fit(pd.DataFrame({"x": spans}))
    assert as_read(read, written, like=typed).frame["x"].to_list() == spans


def test_race_times_and_negative_durations(read):
    spans = [dt.timedelta(seconds=s) for s in (3570, 3723, 83.5, -3600)]
    assert_means(read, ["59:30", "1:02:03", "1:23.5", "-1 days +23:00:00"], spans)


@pytest.mark.parametrize("frequency", ["Q", "M", "W"])
def test_the_periods_of_pandas(read, frequency):
    periods = pd.period_range("2019-01-07", periods=30, freq=frequency)
    assert_means(read, list(map(str, periods)), [period.start_time.date() for period in periods])
    assert Encoding.fit(pd.DataFrame({"x": periods})).columns[0].kind == "date"


def test_periods_in_other_spellings(read):
    written = [
        "2024-Q2",
        "Q3 2024",
        "2024M11",
        "2024-H2",
        "2024-W02",
        "FY2023",
        "Dec-11",
        "2019/20",
    ]
    days = ["24-04-01", "24-07-01", "24-11-01", "24-07-01", "24-01-08", "23-01-01", "11-12-01"]
    assert_means(read, written, [dt.date.fromisoformat(f"20{day}") for day in [*days, "19-07-01"]])


@pytest.mark.parametrize("zone", [" EST", " IST", " (CET)", " Europe/Oslo", "+05:30", "Z", " UTC"])
def test_a_time_with_a_zone_gives_its_local_hour(read, zone):
    times = [dt.datetime(2024, 1, 1, 9, 30) + 1001 * k * HOUR for k in range(9)]
    assert_means(read, [f"{time}{zone}" for time in times], times)


@pytest.mark.parametrize(
    "years",
    [
        range(1930, 1969),
        range(1940, 2000),
        range(NOW - 106, NOW - 30),
        range(NOW - 80, NOW),
        range(NOW - 2, NOW + 8),
    ],
    ids=["old", "born", "over a hundred", "all ages", "expiry"],
)
def test_two_digit_years(read, years):
    days = [dt.date(year, 3, 25) for year in years]
    assert_means(read, [day.strftime("%d/%m/%y") for day in days], days)


def test_the_next_years_follow_those_of_training(read):
    model = Encoding.fit({"x": [dt.date(year, 3, 25) for year in range(NOW - 5, NOW)]})
    later = as_read(read, [f"25/03/{(NOW + 30) % 100:02}"], like=model)
    assert later.frame["x"][0].year == NOW + 30


def test_a_column_of_dates_accepts_spreadsheet_serials(read):
    times = [dt.datetime(2023, 3, 15, 12), dt.datetime(2024, 1, 1), dt.datetime(1950, 1, 1, 6)]
    model, serials = Encoding.fit({"x": times}), [45000.5, 45292, 18264.25]
    for asked in (serials, list(map(str, serials)), ["2023-03-15 12:00", *serials[1:]]):
        assert_array_equal(model.encode({"x": asked}), model.encode({"x": times}))
    assert as_read(read, serials, like=model).frame["x"].to_list() == times
    with pytest.raises(NeurotabError, match="held dates"):
        model.encode({"x": [2024]})


SEEDS = [
    *("1,234.50", "(€1.234,5)", "<0.5", "$137K", "12 b", "7 %", "1e308", "-inf", "１２", "3 kg"),
    *("2024-01-31T15:05:00.5+05:30", "31/12/99 6 pm EST", "Jan 31st, 2024", "2024-W53", "2024Q4"),
    *("2024-03-10 02:30 America/New_York", "45000.5", "2019/20", "Dec-11", "24:00", "20240131"),
    *("26:30:00", "-1 days +23:00:00", "PT1H30M", "999999999 years", "true", "NA", "00"),
]
PIECES = [*"0123456789.,-+/: %$()eEkKMTZ<*²٣ſıİ\x00", "00", "9999", "9" * 400, "may", "Q", "am"]


def mutated(chance, text):
    for _ in range(chance.randrange(3)):
        start = chance.randrange(len(text) + 1)
        text = text[:start] + chance.choice(["", *PIECES]) + text[start + chance.randrange(3) :]
    return text


def fuzz(chance, read):
    def column():
        forms = chance.sample(SEEDS, chance.randint(1, 2))
        return [mutated(chance, chance.choice(forms)) for _ in range(chance.choice([1, 3, 30]))]

    labels = column()
    assert {looks_like_value(label) for label in labels} <= {True, False}
    text, unit = from_objects(labels), chance.choice(["", "%", "$", "h:m"])
    known = Spelling(chance.choice([None, *".,"]), chance.choice([None, "mdy", "ymd"]), unit)
    kind = chance.choice(["number", "date", "time"])
    for attempt in (
        lambda: getattr(infer_type(text, "x", Spelling()), "values", labels),
        lambda: read_as(text, kind, "x", known, Batch()).values,
        lambda: Encoding.fit({"x": labels}).encode({"x": labels[::-1]}),
        lambda: as_read(read, labels, like=Encoding.fit({"x": column()})).frame,
        lambda: as_read(read, labels).frame,
    ):
        try:
            assert 0 < len(attempt()) <= len(labels)
        except NeurotabError as error:
            assert "\n" not in str(error)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_text_gives_values_or_a_clear_error(read):
    for seed in range(200):
        fuzz(random.Random(seed), read)


def test_the_offsets_of_a_zone_are_those_of_pandas():
    utc = pd.date_range("1950", "2036", freq="1777min", tz="UTC")
    for zone in ("America/Sao_Paulo", "Africa/Casablanca", "Australia/Lord_Howe"):
        local = pd.DataFrame({"x": utc.tz_convert(zone)})
        model = Encoding.fit(local)
        expected = model.encode({"x": local.x.dt.tz_localize(None)}, np.float64)
        assert_array_equal(model.encode({"x": pd.Series(utc)}, np.float64), expected)
