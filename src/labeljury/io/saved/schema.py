"""The records that a saved fit may hold. Loading builds these and nothing else.

Their names and fields are the file format. To rename or remove one, or to add a field without a
default, raise `VERSION` and add a migration.
"""

from collections.abc import Callable
from typing import Any

from labeljury.data.account import Account
from labeljury.data.features import TaskFeatures
from labeljury.data.fit import Convergence
from labeljury.data.ids import Ids
from labeljury.data.kinds.ballots import Ballots
from labeljury.data.kinds.multi import MultiVotes
from labeljury.data.kinds.sequence import SequenceVotes
from labeljury.data.kinds.soft import SoftVotes
from labeljury.data.votes import Votes
from labeljury.engine.loop import Schedule
from labeljury.models import chained, composite, mace
from labeljury.models.auto.blend import Blend
from labeljury.models.auto.informed import Informed
from labeljury.models.auto.pooling import Calibration
from labeljury.models.features import encoders, preprocessing
from labeljury.models.features.fitted import FeatureFit
from labeljury.models.features.space import Space
from labeljury.models.fitted import Fitted
from labeljury.models.parts import (
    ability,
    averaging,
    coin,
    confusion,
    contexts,
    dirichlet,
    distances,
    frequencies,
    frozen,
    guessing,
    logistic,
    mixture,
    recalibration,
    regional,
    reticence,
    shares,
    softmax,
    subtypes,
)
from labeljury.models.problem import Age, Problem
from labeljury.models.ranking.standings import Standings
from labeljury.models.registry import MODELS
from labeljury.models.soft import SoftFit

VERSION = 1
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}
"""From the manifest of each earlier version to that of the next."""

_RECORDS: list[type] = [
    *MODELS.values(),
    *(Account, Age, Ids, Problem, TaskFeatures, Votes),
    *(Blend, Calibration, Convergence, FeatureFit, Fitted, Informed, Schedule),
    *(composite.Composite, composite.Parameters, composite.Statistics),
    *(encoders.Category, encoders.Embedding, encoders.Number, encoders.Scaling, encoders.Text),
    *(preprocessing.Preprocessing, preprocessing.Projection, Space),
    *(ability.Ability, ability.Abilities, ability.Eases, ability.Sums),
    *(averaging.Averaging, averaging.Precisions, averaging.Errors),
    *(coin.Coin, coin.Agreement, confusion.Confusion, dirichlet.Estimate, shares.Shares),
    *(frequencies.Frequencies, frequencies.FixedPrior, frozen.Frozen, mace.ShakenPrior),
    *(guessing.Guessing, guessing.Habits, guessing.Answers),
    *(logistic.Logistic, logistic.Slopes),
    *(mixture.Mixture, mixture.Layout, mixture.Densities, regional.Regional, regional.Both),
    *(reticence.Reticence, reticence.Manners, reticence.Tallies),
    *(softmax.Softmax, softmax.Weights, softmax.Moments),
    *(Ballots, MultiVotes, SequenceVotes, SoftVotes, SoftFit, Standings),
    *(chained.Chain, chained.Chained, chained.Linked, distances.Distances, distances.Habit),
    *(contexts.InContext, contexts.Matrices, contexts.Prevalences, contexts.Ticking),
    *(recalibration.Recalibration, recalibration.Dials, recalibration.Pulls),
    *(subtypes.Subtypes, subtypes.Mix),
]
RECORDS = {record.__name__: record for record in _RECORDS}
assert len(RECORDS) == len(_RECORDS), "two records have one name"
