"""The blind ranking sheet in a browser, and the ranks that come of it. All ranks are made up."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import friedmanchisquare, rankdata, sem, t

import mindx
from tests.pipelines import command

METHODS = ["Real-X", "INVASE", "<b>mine"]
X = np.random.default_rng(0).random((9, 1, 8, 8))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    masks = {name: (number + 1) / 4 < X for number, name in enumerate(METHODS)}
    place = tmp_path_factory.mktemp("sheet")
    mindx.write_ranking_sheet(place, X, masks, cases=4, captions=["<script>x()</script>"] * 9)
    return place


def key_of(folder):
    return json.loads((folder / "ranking-key.json").read_text())


def write_ranks(folder, path, ranks):
    """`ranks` is (cases, methods)."""
    key = key_of(folder)
    lines = [
        f"{key['sheet']},{path.stem},{number},{panel},{own[METHODS.index(method)]}"
        for number, (case, own) in enumerate(zip(key["cases"], ranks, strict=False), start=1)
        for panel, method in case["methods"].items()
    ]
    path.write_text("\n".join(["sheet,rater,case,panel,rank", *lines]))
    return path


def test_the_page_names_no_method_and_shuffles_them(folder):
    page = (folder / "ranking-sheet.html").read_text()
    assert not [name for name in ("Real-X", "INVASE", "mine<", "<script>x") if name in page]
    assert len({case["methods"]["A"] for case in key_of(folder)["cases"]}) > 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_ranks_given_in_a_browser_outlast_a_reload_and_come_out_by_method(folder, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(offline=True), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto((folder / "ranking-sheet.html").as_uri())
        assert page.get_by_role("button").is_disabled()
        for number, case in enumerate(key_of(folder)["cases"]):
            # The last case is left unfinished.
            for panel, method in list(case["methods"].items())[: 3 - (number == 3)]:
                choice = page.locator("section").nth(number).get_by_label(f"Rank of {panel}")
                choice.select_option(str(METHODS.index(method) + 1))
        page.reload()
        assert page.get_by_role("status").inner_text().startswith("3 of 4 cases")
        with page.expect_download() as download:
            page.get_by_role("button").click()
        download.value.save_as(tmp_path / "saved.csv")
    shown = command.mindx("ranks", folder / "ranking-key.json", tmp_path / "saved.csv").stdout
    assert (faults, "1 rater on 3 cases" in shown) == ([], True)
    assert [line.split()[:2] for line in shown.splitlines()[-3:]] == [
        [name, f"{number}.0000"] for number, name in enumerate(METHODS, start=1)
    ]


def test_means_intervals_and_agreement_equal_scipys(folder, tmp_path):
    ranks = np.random.default_rng(1).integers(1, 4, size=(3, 4, 3))
    ranks[..., 0] = 1
    files = [write_ranks(folder, tmp_path / f"r{n}.csv", own) for n, own in enumerate(ranks)]
    # One rater's file went through a spreadsheet, and another's was sent twice.
    files[0].write_text("\ufeffRanks\r\n" + files[0].read_text().replace(",", ";").swapcase())
    found = mindx.summarise_ranks(folder / "ranking-key.json", [*files, files[1]])
    by_case = rankdata(ranks, axis=2).mean(axis=0)[:, 1]
    low, high = np.clip(t.interval(0.95, 3, by_case.mean(), sem(by_case)), 1, 3)
    mean, actual_low, actual_high = found.table.loc["INVASE"]
    assert mean == pytest.approx(by_case.mean())
    assert 1 <= actual_low <= low < high <= actual_high <= 3
    each = [friedmanchisquare(*ranks[:, case].T).statistic / (3 * 2) for case in range(4)]
    assert (found.raters, found.agreement) == (3, pytest.approx(np.mean(each)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("\n", "\nX"), "another sheet"),
        (lambda text: text.rpartition("\n")[0], "not all 3 pictures"),
        (lambda text: text[:-1] + "7", "from 1 to 3"),
        (lambda text: text.replace(",A,", ",Z,"), "does not have"),
        (lambda text: text + "\n" + text.splitlines()[1][:-1] + "3", "two different ranks"),
    ],
)
def test_a_fault_in_a_file_of_ranks_is_named(folder, tmp_path, change, message):
    file = write_ranks(folder, tmp_path / "r.csv", [[1, 1, 2]] * 3)
    file.write_text(change(file.read_text()))
    with pytest.raises(mindx.InputError, match=message):
        mindx.summarise_ranks(folder / "ranking-key.json", [file])
