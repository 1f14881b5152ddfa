"""A current is read as amperes, or refused with the cause."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from arcforge import InputError
from arcforge.bench.waveform_files import write_wav
from arcforge.recordings import load, load_amperes, read_manifests, stream_amperes
from arcforge.recordings.arc_input import read_sensors
from arcforge_codegen.description import Channel

RATE = 10_000
T = np.arange(4000) / RATE
PHASE = 2 * np.pi * 50 * T
NOISE = np.random.default_rng(5).normal(0, 0.02, len(T))
SINE = np.sin(PHASE)
AMPERES = 12.7 * SINE + NOISE


def csv(folder, header, values, encoding="utf-8"):
    rows = "".join(f"{t:.4f};{value:.9g}\n" for t, value in zip(T, values, strict=True))
    (folder / "x.csv").write_text(f"{header}\n{rows}", encoding)
    return folder / "x.csv"


def npy(folder, values):
    np.save(folder / "x.npy", values)
    return folder / "x.npy"


def assert_amperes(path, expected=AMPERES, atol=1e-6, **options):
    np.testing.assert_allclose(load_amperes(path, **options).samples, expected, atol=atol)
    np.testing.assert_allclose(np.concatenate([*stream_amperes(path, RATE, **options)]), expected, atol=atol)


def assert_refused(path, cause, **options):
    with pytest.raises(InputError, match=cause):
        load_amperes(path, **options)
    with pytest.raises(InputError, match=cause):
        list(stream_amperes(path, 50_000, **options))


SPELLINGS = {
    1: "I|CH1|I (A)|I_a|Ток (А)|Ток фазы В|电流/安|I(R1)|i(vsense)|I(Vsense)|Ix(u1:D)"  # noqa: RUF001
    "|KA1|I_W|Heater 2kW|Current 230V|SumA|MV feeder|I (Arms)|Dev1/ai0",
    1e3: "I（mA）|I (mA rms)|Current-mA|мА|Ток, мА|电流mA|电流(毫安)|I【mA】|ImA|CurrentmA|mA_load|I mA RMS"  # noqa: RUF001
    "|Current (mA) - Plot 0|I [in mA]|current_ma|I(mA)|I.milliamps|CH1mA|CH 1 mA|L1_mA",
    1e6: "I (µA)|current_ua|I/мкА",
    1e-3: "I (kA)|Ток, кА",
}


@pytest.mark.parametrize(("name", "per_ampere"), [(n, k) for k, v in SPELLINGS.items() for n in v.split("|")])
def test_units_however_they_are_written(tmp_path, name, per_ampere):
    assert_amperes(csv(tmp_path, f"time;{name}", AMPERES * per_ampere))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        *((f"t;{name}", "in volts") for name in ("CH1 (V)", "U [kV]", "V(out)", "V(a)", "Ua", "Voltage A")),
        *((f"t;I{unit}", "not understood") for unit in (" (p.u.)", " (10 mA)", "(LSB)", " / Skt", "_counts")),
        *((f"t;{name}", "not understood") for name in ("Current x100mA", "RCD_30mA", "I 10 mA/div")),
        ("Vertical Units;div\nt;I", "'div', which is not understood"),
        ("# all currents are in mA\nt;I", "'all currents are in mA', which is not understood"),
        ("t;I\ns;nA", "'nA', which is not understood"),
    ],
)
def test_other_units_need_a_scale(tmp_path, header, cause):
    path = csv(tmp_path, header, AMPERES / 10)
    assert_refused(path, cause)
    assert_amperes(path, scale=10)
    assert_amperes(path, AMPERES / 10, scale=1)


def test_a_prefix_is_converted_once(tmp_path):
    assert_amperes(csv(tmp_path, "t;I (mA)", AMPERES * 1e3), scale=0.001)
    assert_amperes(csv(tmp_path, "t;CH1 (mV)", AMPERES * 100), scale=10)


@pytest.mark.parametrize("name", ["I (мА)", "Ток, мА", "нагрузка мА", "I мА"])
def test_a_unit_in_a_legacy_encoding_is_read_or_doubted(tmp_path, name):
    try:
        assert_amperes(csv(tmp_path, f"t;{name}", AMPERES * 1e3, "cp1251"))
    except InputError as error:
        assert "encoding may be why" in str(error)


def test_counts_need_a_scale(tmp_path, caplog):
    counts = (AMPERES * 20).round()
    for path in (npy(tmp_path, counts.astype(np.int16)), csv(tmp_path, "t;ADC", counts)):
        assert_refused(path, "counts", rate=RATE)
        assert_amperes(path, counts, scale=1, rate=RATE)
    assert_amperes(csv(tmp_path, "t;I (A)", AMPERES.round()), AMPERES.round())
    assert_amperes(npy(tmp_path, counts + 2048), atol=0.03, scale=0.05, rate=RATE)
    assert "offset of 102.4 A" in caplog.text


def test_wav_files(tmp_path):
    path = tmp_path / "x.wav"
    write_wav(path, (AMPERES[:, None] / 40 * 32768).round().astype(np.int16), RATE, [40.0])
    assert_amperes(path, atol=1e-3)
    assert_amperes(path, atol=1e-3, scale=40)
    assert path.read_bytes()[36:40] == b"data" and load(path).samples.max() < 1
    for kind in ("PCM_16", "FLOAT"):
        soundfile.write(path, AMPERES / 40, RATE, kind)
        assert_refused(path, "how many amperes its full scale is")
        assert_amperes(path, AMPERES / 40, atol=1e-4, scale=1)
    soundfile.write(path, AMPERES, RATE, "FLOAT")
    assert_amperes(path)


def comtrade(folder, transformer):
    lines = ["S,1,1999", "1,1A,0D", f"1,IA,A,,A,1e-5,0,0,-32767,32767,{transformer}", "50", "1"]
    (folder / "x.cfg").write_text("\n".join([*lines, f"{RATE},{len(T)}", "ASCII", "1"]))
    (folder / "x.dat").write_text("".join(f"{n},0,{x * 1000:.0f}\n" for n, x in enumerate(AMPERES, 1)))
    return folder / "x.cfg"


def test_a_transformers_ratio_is_applied_once(tmp_path, caplog):
    for scale in (None, 100):
        assert_amperes(comtrade(tmp_path, "500,5,s"), atol=1e-3, scale=scale)
    assert not caplog.text
    assert_amperes(comtrade(tmp_path, "500,5,S"), AMPERES / 2, atol=1e-3, scale=50)
    assert "in place of the file's own 100" in caplog.text
    assert_amperes(comtrade(tmp_path, "500,5,P"), AMPERES / 100, atol=1e-3)
    assert_refused(comtrade(tmp_path, ",,S"), "states no ratio")


HALF_CYCLE = PHASE // np.pi
LOADS = {
    "heater": AMPERES,
    "dimmer": AMPERES * (PHASE % np.pi > 2),
    "half-wave": np.maximum(AMPERES, 0),
    "rectifier": 30 * np.sign(SINE) * np.maximum(np.abs(SINE) - 0.9, 0),
}


@pytest.mark.parametrize("name", LOADS)
@pytest.mark.parametrize("factor", [0.25, 0.5, 2, 5, 25])
def test_a_wrong_rate_is_refused(tmp_path, name, factor):
    path = npy(tmp_path, LOADS[name] + 0.3)
    assert_refused(path, "check the sample rate", rate=RATE * factor, mains_hz=50)


@pytest.mark.parametrize(
    "current",
    [8 + NOISE, -3 + 0.03 * SINE, 8 * (T > 0.1) + 20 * NOISE, np.abs(AMPERES), 70 + 0.5 * np.sin(6 * PHASE)],
)
def test_direct_current_is_refused(tmp_path, current):
    assert_refused(npy(tmp_path, current), "direct current.*AC only", rate=RATE)


@pytest.mark.parametrize(
    "current",
    [
        *LOADS.values(),
        *(0 * T, NOISE, 0.8 + 10 * NOISE, 0.05 * np.sin(40 * PHASE), AMPERES + 25, AMPERES * (T > 0.37)),
        *(AMPERES * (HALF_CYCLE % n < m) for n, m in ((4, 2), (3, 1), (10, 2), (7, 1), (40, 1))),
        np.sin(3 * PHASE) + 0.5 * np.sin(5 * PHASE),
        150 * (SINE + np.exp(-T / 0.03)) * np.exp(-T / 0.1),
    ],
)
def test_idle_circuits_and_odd_loads_pass_unchanged(tmp_path, current):
    assert_amperes(npy(tmp_path, current), current, rate=RATE, mains_hz=50)


@given(st.sampled_from(list(LOADS)), st.integers(0, 200), st.integers(100, 1500))
def test_any_excerpt_passes(tmp_path_factory, name, start, frames):
    current = (LOADS[name] + NOISE)[start : start + frames]
    assert_amperes(npy(tmp_path_factory.mktemp("x"), current), current, rate=RATE, mains_hz=50)


def test_a_long_idle_start_hides_nothing(tmp_path):
    path = npy(tmp_path, np.concatenate([np.tile(NOISE + 2, 80), AMPERES + 2]))
    assert len(load_amperes(path, rate=RATE).samples) == 81 * len(T)
    assert_refused(path, "alternates at 100 Hz", rate=2 * RATE)


def test_a_manifests_row_is_held_to_the_same(tmp_path):
    csv(tmp_path, "t;CH1 (V)", AMPERES / 10)
    (tmp_path / "m.csv").write_text("file,label,group,scale,start\nx.csv,arc,g,10,0.1\nx.csv,arc,g,,\n")
    scaled, bare = read_manifests(tmp_path / "m.csv")
    np.testing.assert_allclose(
        read_sensors(scaled, [Channel.current(100)], RATE, 50)[:, 0], AMPERES[1000:], atol=1e-6
    )
    with pytest.raises(InputError, match=r"line 3: .*in volts"):
        read_sensors(bare, [Channel.current(100)], RATE, 50)
