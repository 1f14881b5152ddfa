"""COMTRADE records written here, read back and compared with the `comtrade` package."""

import struct

import comtrade
import numpy as np
import pytest

from arcforge import InputError
from arcforge.recordings import channel_names, load

CODES = np.random.default_rng(2).integers(-2000, 2000, (120, 2))
CURRENT = 0.5 * CODES[:, 0] + 1


def write(folder, kind="BINARY", year=1999, rates=("1", "1200,120"), codes=CODES, stamps=None, **edits):
    extra = "" if year == 1991 else ",600,1,P"
    config = [
        "Station,Relay" + ("" if year == 1991 else f",{year}"),
        "19,2A,17D",
        edits.get("first", f"1,IA,A,Feeder,A,0.5,1,0,-32767,32767{extra}"),
        f"2,VA,A,Feeder,kV,0.01,0,0,-32767,32767{extra}",
        *(f"{n},S{n},0" if year == 1991 else f"{n},S{n},,,0" for n in range(1, 18)),
        *(edits.get("mains", "50"), *rates, *["01/02/2020,10:00:00.000000"] * 2, kind),
        *{1991: [], 1999: [edits.get("tick", "1")], 2013: ["1", "0,0", "0,0"]}[year],
    ]
    stamps = np.arange(len(codes)) * 1e6 / 1200 if stamps is None else stamps
    records = [(n, round(t), *row) for n, (t, row) in enumerate(zip(stamps, codes.tolist(), strict=True), 1)]
    if kind == "ASCII":
        data = "".join(",".join(map(str, record)) + ",0" * 17 + "\r\n" for record in records).encode()
    else:
        value = {"BINARY": "h", "BINARY32": "i", "FLOAT32": "f"}[kind]
        data = b"".join(struct.pack(f"<II2{value}2H", *record, 5, 1) for record in records)
    text = "\r\n".join([*config, ""]).encode(edits.get("encoding", "ascii"))
    (folder / "r.cfg").write_bytes(text)
    (folder / "r.dat").write_bytes(data)
    mark = f"--- file type: DAT {kind}{'' if kind == 'ASCII' else f': {len(data)}'} ---\r\n".encode()
    (folder / "r.cff").write_bytes(
        b"--- file type: CFG ---\r\n" + text + b"--- file type: HDR ---\r\n" + mark + data
    )
    return folder / "r.cfg"


@pytest.mark.parametrize(
    ("kind", "year"),
    [
        *((kind, year) for kind in ("ASCII", "BINARY") for year in (1991, 1999)),
        ("BINARY32", 2013),
        ("FLOAT32", 2013),
    ],
)
def test_agrees_with_the_comtrade_package(tmp_path, kind, year):
    path = write(tmp_path, kind, year, codes=np.where(CODES == -1, 0, CODES))
    expected = np.transpose(comtrade.load(str(path)).analog)
    for suffix in (".cfg", ".dat", ".cff"):
        recording = load(path.with_suffix(suffix), ["ia", "va"])
        assert recording.rate_hz == 1200
        np.testing.assert_allclose(recording.samples, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"first": "1,IA,,,A,0.5,1,,,,,,", "mains": "", "tick": ""},
        {"first": "1, IA ,,,kA,0.0005,0.001"},
        {"rates": ("0", "0,120")},
        {"rates": ("0", "0,120"), "tick": "0.01", "stamps": np.arange(120) * 1e8 / 1200},
        {"rates": ("3", "1201,40", "1200,80", "1199,120")},
        {"rates": ("2", "1200,100", "1200,20")},
    ],
)
@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
def test_what_recorders_write(tmp_path, kind, options):
    recording = load(write(tmp_path, kind, **options), "IA")
    assert recording.rate_hz == pytest.approx(1200, rel=1e-5)
    np.testing.assert_allclose(recording.samples, CURRENT, atol=1e-9)


def test_a_legacy_name_and_a_suffix_in_capitals(tmp_path):
    path = write(tmp_path, first="1,Ток фазы первой линии,,,A,0.5,1,0,-32767,32767", encoding="cp1251")
    (tmp_path / "r.dat").rename(tmp_path / "R.DAT")
    np.testing.assert_array_equal(load(path, channel_names(path)[0]).samples, CURRENT)


@pytest.mark.parametrize("rates", [("2", "4800,80", "1200,120"), ("0", "0,120")])
def test_segments_are_brought_to_the_fastest_rate(tmp_path, rates):
    times = np.cumsum([0] + [1 / 4800] * 79 + [1 / 1200] * 40)
    codes = np.column_stack([np.sin(2 * np.pi * 50 * times) * 20_000] * 2).round().astype(int)
    recording = load(write(tmp_path, rates=rates, codes=codes, stamps=times * 1e6), "VA")
    assert (recording.rate_hz, len(recording.samples)) == (4800, 240)
    np.testing.assert_allclose(
        recording.samples, 200 * np.sin(2 * np.pi * 50 * np.arange(240) / 4800), atol=0.1
    )


def marked(value):
    codes = CODES.copy()
    codes[30, 0] = value
    return codes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": CODES[:70]}, "r.dat: it is truncated after sample 70 of 120"),
        ({"codes": CODES[:70], "kind": "ASCII"}, "truncated after sample 70 of 120"),
        ({"codes": CODES[:0], "kind": "ASCII"}, "truncated after sample 0"),
        ({"codes": marked(-32768)}, "IA at sample 31 is missing"),
        ({"codes": marked(99999), "kind": "ASCII"}, "IA at sample 31 is missing"),
        ({"rates": ("0", "0,120"), "stamps": np.delete(np.arange(121), 60) * 800}, "a gap at sample 61"),
        ({"rates": ("0", "0,120"), "stamps": np.zeros(120)}, "rate is unknown"),
        ({"first": "1,IA,,,A,much,0"}, "line 3 has 'much'"),
    ],
)
def test_faults_are_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        load(write(tmp_path, **options), "IA")


def test_parts_that_do_not_belong_together(tmp_path):
    path = write(tmp_path, "BINARY32")
    path.write_text(path.read_text().replace("BINARY32", "BINARY"))
    with pytest.raises(InputError, match="does not fit its configuration"):
        load(path, "IA")
    (tmp_path / "r.dat").unlink()
    with pytest.raises(InputError, match=r"r\.dat beside it, which is missing"):
        load(path, "IA")
