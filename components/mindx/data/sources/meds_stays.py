"""ICU stays from MEDS events, which have no stay or admission ids."""

import numpy as np
import pandas as pd

from mindx.data.settings import MedsCodes
from mindx.errors import InputError

_BIRTH, _DEATH = "MEDS_BIRTH", "MEDS_DEATH"
_DAY = np.timedelta64(86400, "s")


def structure_codes(codes: MedsCodes) -> list[str]:
    return [*codes.model_dump(exclude={"variables"}).values(), _BIRTH, _DEATH]


def find_stays(events: pd.DataFrame, codes: MedsCodes) -> pd.DataFrame:
    """One row a stay, with the columns that the corrected rules read."""

    def of(code: str, name: str) -> pd.DataFrame:
        """Those events, with their time as `name` and their code's next part as `name`_is."""
        own = events[(events["code"] + "//").str.startswith(f"{code}//")]
        detail = own["code"].str.slice(len(code) + 2)
        columns = {"subject_id": own["subject_id"], name: own["time"], f"{name}_is": detail}
        return pd.DataFrame(columns).drop_duplicates().sort_values([name, f"{name}_is"])

    def nearest(stays: pd.DataFrame, to: str, code: str, name: str, **way: object) -> pd.DataFrame:
        found, timed = of(code, name).dropna(subset=name), stays.dropna(subset=to).sort_values(to)
        near = pd.merge_asof(timed, found, left_on=to, right_on=name, by="subject_id", **way)
        return pd.concat([near, stays[stays[to].isna()]], ignore_index=True)

    for name in ("stay_start", "stay_end", "admission", "discharge"):
        if of(code := getattr(codes, name), name).empty:
            raise InputError(f"No event has the code {code}. Set codes.{name} to this data's own.")
    later = {"direction": "forward", "allow_exact_matches": False}
    stays = nearest(of(codes.stay_start, "intime"), "intime", codes.stay_end, "outtime", **later)
    # An admission can be charted just after its stay began, so it is found by its discharge.
    stays = nearest(stays, "intime", codes.discharge, "discharge", **later)
    stays = nearest(stays, "discharge", codes.admission, "admission", allow_exact_matches=False)
    stays = nearest(stays, "admission", codes.died, "died_at", direction="forward")
    for code, name in ((_BIRTH, "born"), (_DEATH, "death"), (codes.sex, "static")):
        stays = stays.merge(of(code, name).drop_duplicates("subject_id"), "left", "subject_id")

    stays = stays.sort_values(["subject_id", "intime", "intime_is"], ignore_index=True)
    died_at, discharge, death = stays["died_at"], stays["discharge"], stays["death"]
    died = died_at <= discharge
    # A bare date of death on the day of discharge could be before it or after it.
    is_bare = (died_at == discharge.dt.normalize()) & (died_at != discharge)
    timed_death = death.where(death != death.dt.normalize(), death + _DAY)
    rank = stays.groupby("subject_id").cumcount() + 1
    return stays.assign(
        id=stays["subject_id"].astype(str) + "-" + rank.astype(str),
        hadm_id=stays.groupby(["subject_id", "discharge"]).ngroup(),
        stayed_put=stays["intime_is"] == stays["outtime_is"],
        is_known=(stays["admission"] < stays["outtime"]) & stays["born"].notna(),
        age=(stays["intime"] - stays["born"]) / _DAY / 365.25,
        los=(stays["outtime"] - stays["intime"]) / _DAY,
        died=died,
        has_clear_outcome=~is_bare,
        deathtime=np.fmin(timed_death, died_at).where(died),
        sex=stays["static_is"],
        unit=stays["intime_is"].replace("", None),
    )
