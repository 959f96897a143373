"""Models by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from labeljury.data.errors import SettingError, listing
from labeljury.models.auto.model import Auto
from labeljury.models.base import Model
from labeljury.models.bwa import BWA
from labeljury.models.dawid_skene import DawidSkene
from labeljury.models.ebcc import EBCC
from labeljury.models.glad import GLAD
from labeljury.models.gvlc import GVLC, Raykar
from labeljury.models.mace import MACE
from labeljury.models.majority import MajorityVote
from labeljury.models.multi import MultiSelect
from labeljury.models.one_coin import OneCoin
from labeljury.models.ordinal import Ordinal
from labeljury.models.ranking.counting import Borda, Schulze
from labeljury.models.ranking.plackett_luce import BradleyTerry, PlackettLuce
from labeljury.models.sequence import ClassChain, RegionChain
from labeljury.models.soft import Soft
from labeljury.models.yan import Yan

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        *(Auto, MajorityVote, OneCoin, DawidSkene, GLAD, EBCC, BWA, MACE, Raykar, Yan, GVLC),
        *(Ordinal, Soft, MultiSelect, ClassChain, RegionChain),
        *(PlackettLuce, BradleyTerry, Borda, Schulze),
    )
}


def model_named(name: str, settings: Mapping[str, Any]) -> Model:
    model = MODELS.get(str(name).lower().replace("_", "-"))
    if model is None:
        raise SettingError(f"There is no model {name!r}. Choose from {listing(list(MODELS), 30)}.")
    known = [setting.name for setting in fields(model)]
    unknown = [key for key in settings if key not in known]
    if unknown:
        raise SettingError(
            f"The model {model.name} has no setting {listing(unknown)}. "
            f"Its settings are {listing(known, 20)}."
        )
    return model(**settings)
