"""Reads all that a report needs."""

from datetime import date, timedelta

from msgspec.structs import asdict

from pagebandit.model.groups import HOLDOUT
from pagebandit.model.policies import decode_policy
from pagebandit.model.report import WHOLE_GROUP, Report, VariantCounts, total
from pagebandit.store import experiments, policies, status, tallies
from pagebandit.store.database import Database
from pagebandit.store.queue import Stage


async def report(database: Database, name: str) -> Report:
    id = (await experiments.named(database, name)).id
    rows = await tallies.read(database, id, Stage.COUNT)
    served = await policies.served(database, [id])
    entry = await experiments.named(database, name)  # last, so that it knows every slot above
    experiment, now = entry.experiment, await experiments.now(database)
    (state,) = await status.read(database, id)
    whole = [row for row in rows if row.feature == WHOLE_GROUP]
    features = {
        name: [
            VariantCounts(
                name=variant.name,
                control=v == experiment.control[f].item(),
                retired=variant.retired,
                **asdict(
                    total(
                        r for r in rows if (r.feature, r.variant) == (f, v) and r.group != HOLDOUT
                    )
                ),
            )
            for v, variant in enumerate(experiment.features[f].variants)
        ]
        for name, f in experiment.live_features.items()
    }
    shares = [
        decode_policy(row.data, experiment.view(row.step)).random_share(experiment, now)
        for row in served
    ]
    return Report(
        **asdict(total(whole)),
        name=name,
        state=entry.state_at(now),
        version=experiment.version,
        currency=entry.currency,
        trained=state.trained,
        unmatched=state.unmatched,
        random_share=shares[0] if shares else 1.0,
        policy=max((row.version for row in served), default=0),
        groups={g.name: total(r for r in whole if r.group == g.name) for g in experiment.groups},
        features=features,
        days={
            date(1970, 1, 1) + timedelta(day): total(r for r in whole if r.day == day)
            for day in dict.fromkeys(row.day for row in whole)
        },
    )
