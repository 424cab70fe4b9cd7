"""Erases a visitor from Postgres and from this machine's spool."""

import asyncio
from pathlib import Path

from pagebandit.model.formatting import count_text
from pagebandit.store.access import sites
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import erasure
from pagebandit.store.traffic.spool import Spool, Spooled, SpooledEvent


async def forget(database: Database, data_dir: Path, visitor: str, site: str | None) -> str:
    """On one site, or else on all."""
    if site is not None:
        await sites.check_exists(database, site)
    erased = await erasure.forget(database, visitor, site)
    numbers = {entry.id for entry in await experiments.read(database, sites=[site] if site else [])}

    def concerned(item: Spooled) -> bool:
        if isinstance(item, SpooledEvent) and item.by_visitor:
            return site in (None, item.site)
        number = item.event.experiment if isinstance(item, SpooledEvent) else item.experiment
        return site is None or number in numbers

    spool, spooled = Spool(data_dir), 0
    if spool.exists():
        spooled = await asyncio.to_thread(spool.forget, erased.traces, concerned)
    return f"removed {count_text(erased.visits + spooled, 'visit')}, with their events"
