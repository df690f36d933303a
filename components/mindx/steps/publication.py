"""The latest report and summary, at the top of a store."""

from mindx.steps.store import Store

REPORT, SUMMARY = PUBLISHED = ("report.html", "summary.json")

_NOTICE = "The latest run has not finished, so there is no result. Earlier ones are under runs/."
_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>No result · mindx</title>
<p style="font: 16px system-ui, sans-serif; margin: 2.5rem">{_NOTICE}</p>
</html>
"""


def retract_latest(store: Store) -> None:
    """Replace an earlier run's result, so that it cannot be taken for that of a run which fails.

    The files are overwritten, as a role on S3 may have no right to delete.
    """
    if "findings" in store.recall(SUMMARY):
        with store.lock("publish"):
            store.write_json(SUMMARY, {"findings": [_NOTICE], "failures": [_NOTICE]})
            store.write(REPORT, _PAGE.encode())
