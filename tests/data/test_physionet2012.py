import shutil

import numpy as np
import pytest

import mindx

RECORD = """Time,Parameter,Value
00:00,RecordID,{id}
00:00,Age,54
00:00,Gender,0
00:00,Height,-1
00:00,ICUType,3
00:00,Weight,80
00:48,HR,70
00:49,HR,75
00:49,HR,72
01:00,pH,735
01:00,Temp,-17.8
01:00,SysABP,0
01:00,Urine,0
24:01,Weight,82.5
48:00,GCS,15
"""


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "set-a").mkdir()
    for number in (11, 12):
        (tmp_path / "set-a" / f"{number}.txt").write_text(RECORD.format(id=number))
    (tmp_path / "Outcomes-a.txt").write_text(
        "RecordID,Survival,In-hospital_death\n12,4,1\n11,-1,0\n"
    )
    return tmp_path


def pack(raw, form):
    archive = shutil.make_archive(raw / "set-a", form, raw, "set-a")
    shutil.rmtree(raw / "set-a")
    return raw / archive


def check(cohort):
    always = {"Age": 54, "Gender": 0, "ICUType1": 0, "ICUType2": 0, "ICUType3": 1, "ICUType4": 0}
    cells = {("Weight", 0): 80, ("Weight", 30): 82.5, ("HR", 0): 70, ("HR", 1): 75}
    cells |= {("Urine", 1): 0, ("GCS", 59): 15}
    cells |= {(name, step): value for name, value in always.items() for step in range(60)}
    expected = np.full((60, 44), np.nan)
    for (name, step), value in cells.items():
        expected[step, cohort.variables.index(name)] = value
    np.testing.assert_array_equal(cohort.values, [expected, expected])
    assert dict(zip(cohort.ids, cohort.y, strict=True)) == {11: 0, 12: 1}
    assert cohort.provenance.rows["impossible value"] == 6
    assert cohort.provenance.rows["marked unknown"] == 2


@pytest.mark.parametrize("form", [None, "gztar", "zip"])
def test_every_cell_from_a_folder_or_an_archive(raw, form):
    if form:
        pack(raw, form)
    check(mindx.extract("physionet2012", raw))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeffStay 12\r\n" + text.upper().replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ";").replace(".", ",") + ";;\n",
        lambda text: text.replace(":00,", ":00:00,").rstrip(),
    ],
)
def test_a_record_saved_by_a_spreadsheet(raw, resave):
    (raw / "set-a" / "12.txt").write_bytes(resave(RECORD.format(id=12)).encode())
    check(mindx.extract("physionet2012", raw))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Outcomes-a.txt", None, "no Outcomes-a.txt"),
        ("Outcomes-a.txt", "RecordID,Survival\n11,1\n", "no column IN-HOSPITAL_DEATH"),
        (
            "Outcomes-a.txt",
            "RecordID,In-hospital_death\n11,1\n",
            "lacks 1 of the records in .*set-a",
        ),
        ("set-a/12.txt", None, "lacks 1 of the records in Outcomes-a"),
        ("set-a/12.txt", RECORD[:-5], "cut short"),
        ("set-a/12.txt", RECORD.replace("24:01", "1.0007"), "not HH:MM"),
    ],
)
def test_a_fault_is_named(raw, name, content, message):
    (raw / name).unlink() if content is None else (raw / name).write_text(content)
    with pytest.raises(mindx.InputError, match=message):
        mindx.extract("physionet2012", raw)


@pytest.mark.parametrize("form", ["gztar", "zip"])
@pytest.mark.parametrize("cut", [4, 100])
def test_a_truncated_archive_is_named(raw, form, cut):
    archive = pack(raw, form)
    archive.write_bytes(archive.read_bytes()[:-cut])
    with pytest.raises(mindx.InputError, match=f"{archive.name} is truncated"):
        mindx.extract("physionet2012", raw)


def test_the_real_sets_have_their_published_counts(real_data):
    cohort = mindx.extract("physionet2012", real_data("physionet-2012"))
    assert (len(cohort), cohort.y.sum()) == (8000, 554 + 568)
    assert cohort.provenance.rows["read"] == 1_757_980 + 1_762_535
    assert not np.isnan(cohort.values).all(axis=(0, 1)).any()
    assert np.nanmax(cohort.values[..., cohort.variables.index("pH")]) < 8.5
