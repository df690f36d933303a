"""MNIST, WFDB beats and NIH's X-rays, from made-up files and from real ones."""

import gzip
import io
import tarfile

import numpy as np
import pytest
import wfdb
from PIL import Image

import mindx


def write_record(folder, name, leads=("V1", "MLII"), rate=360, unit="mV"):
    """A beat each second: a bump of 1 mV, which a ventricular one has upside down."""
    symbols, time = list("NNVNA+NN"), np.arange(8 * rate) / rate
    bumps = sum(
        (-1 if own == "V" else 1) * np.exp(-(((time - 0.1 - n) / 0.02) ** 2))
        for n, own in enumerate(symbols)
    )
    signal = np.stack([np.sin(time), 0.3 + bumps], axis=1) * (1000 if unit == "uV" else 1)
    described = {"formats": ["16"] * 2, "channel_names": list(leads), "units": [unit] * 2}
    wfdb.write_signals(folder / name, signal, fs=rate, kind="physical", **described)
    peaks = ((0.1 + np.arange(8)) * rate).round().astype(int)
    wfdb.write_annotations(folder / f"{name}.atr", wfdb.Annotation(name, "atr", peaks, symbols))


def test_beats_are_the_same_at_any_rate_and_unit_and_a_tape_is_one_patient(tmp_path):
    for name, options in {
        "100": {},
        "101": {"rate": 500, "unit": "uV"},
        "201": {},
        "202": {},
    }.items():
        write_record(tmp_path, name, **options)
    write_record(tmp_path, "102", leads=("V5", "V2"))
    beats = mindx.load_cases("ecg", tmp_path)
    # The first beat is too near the start, and two others are of other kinds.
    assert beats.y.tolist() == ["normal", "ventricular", "normal", "normal", "normal"] * 4
    np.testing.assert_allclose(beats.x[:, 90, 0], np.where(beats.y == "normal", 1, -1), atol=0.01)
    np.testing.assert_allclose(beats.x[:5], beats.x[5:10], atol=0.01)
    assert len(set(zip(beats.arrays["patients"], beats.arrays["split"], strict=True))) == 3
    assert "4 of the 5 WFDB records" in beats.origin
    (tmp_path / "100.dat").write_bytes(b"\0" * 100)
    with pytest.raises(mindx.InputError, match="100 is truncated"):
        mindx.load_cases("ecg", tmp_path)
    (tmp_path / "100.dat").unlink()
    with pytest.raises(mindx.InputError, match=r"lacks 100\.dat"):
        mindx.load_cases("ecg", tmp_path)


FINDINGS = ["Cardiomegaly", "Edema|Cardiomegaly", "Mass", "No Finding", "No Finding", "No Finding"]


def image(number):
    grey = np.full((16, 16), 40 * number, np.uint8)
    # NIH has some images with four channels. Others' exports have 16 bits.
    made = Image.fromarray(grey.astype(np.uint16) * 257 if number == 3 else grey)
    (made.convert("RGBA") if number == 1 else made).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def write_nih(folder):
    (folder / "images_001/images").mkdir(parents=True)
    with tarfile.open(folder / "images_002.tar.gz", "w:gz") as archive:
        for number in range(6):
            name, content = f"images/0000000{number}_000.png", image(number)
            if number < 2:
                (folder / "images_001" / name).write_bytes(content)
            else:
                (member := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(member, io.BytesIO(content))
    (folder / "Data_Entry_2017.csv").write_text(
        "Image Index,Finding Labels,Follow-up #,Patient ID,OriginalImage[Width,Height],\n"
        + "".join(f"0000000{n}_000.png,{own},0,{n},2500,2048\n" for n, own in enumerate(FINDINGS))
    )
    (folder / "BBox_List_2017.csv").write_text(
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "00000001_000.png,Cardiomegaly,256,512,512.0,128\n00000000_000.png,Mass,0,0,900,900\n"
    )
    return folder


def test_nihs_own_layout_is_read_loose_or_packed(tmp_path):
    cases = mindx.load_cases("cardiomegaly", write_nih(tmp_path), side=8)
    assert cases.x[:, 0, 3, 3].tolist() == [0, 40, 120, 160, 200]
    assert cases.y.tolist() == ["cardiomegaly"] * 2 + ["no finding"] * 3
    assert np.argwhere(cases.arrays["truth"]).tolist() == [[1, 0, 4, n] for n in range(2, 6)]
    assert len(mindx.load_cases("cardiomegaly", tmp_path, max_normal=1).y) == 3

    labels = tmp_path / "Data_Entry_2017.csv"
    labels.write_text("Export\n\n" + labels.read_text().replace(",", ";").upper() + ";;;\n")
    np.testing.assert_array_equal(mindx.load_cases("cardiomegaly", tmp_path, side=8).x, cases.x)
    (tmp_path / "images_001/images/00000000_000.png").unlink()
    with pytest.raises(mindx.InputError, match="lacks 1 of the 5 images"):
        mindx.load_cases("cardiomegaly", tmp_path)


def test_idx_files_are_read_packed_or_not_and_a_cut_one_is_refused(tmp_path):
    for part, count in (("train", 12), ("t10k", 3)):
        pixels = np.array([2051, count, 2, 3], ">u4").tobytes() + bytes(range(0, 18 * count, 3))
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(pixels))
        labels = np.array([2049, count], ">u4").tobytes() + bytes(range(count))
        (tmp_path / f"{part}-labels.idx1-ubyte").write_bytes(labels)
    digits = mindx.load_cases("mnist", tmp_path)
    np.testing.assert_allclose(255 * digits.x[1], [[[18, 21, 24], [27, 30, 33]]], atol=0.1)
    assert digits.arrays["split"][-5:].tolist() == ["train", "val", "test", "test", "test"]
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(labels[:-1])
    with pytest.raises(mindx.InputError, match="truncated"):
        mindx.load_cases("mnist", tmp_path)


@pytest.mark.parametrize(
    ("source", "folder", "counts", "cut"),
    [
        ("ecg", "mit-bih-subset", {"normal": 25_231, "ventricular": 4_906}, 24),
        ("cardiomegaly", "nih-cxr14-subset", {"cardiomegaly": 146, "no finding": 980}, 0),
    ],
)
def test_the_real_sets_have_their_published_counts(real_data, source, folder, counts, cut):
    cases = mindx.load_cases(source, real_data(folder))
    for label, count in counts.items():
        assert count - cut <= np.sum(cases.y == label) <= count
        assert set(cases.arrays["split"][cases.y == label]) == {"train", "val", "test"}
    if source == "cardiomegaly":
        assert cases.arrays["truth"][cases.y == source].mean() == pytest.approx(0.175, abs=0.003)
        assert "146 positives cannot reproduce the published table" in cases.origin
