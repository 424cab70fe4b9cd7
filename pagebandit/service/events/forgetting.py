"""Erases a visitor from Postgres and from this machine's spool."""

import asyncio
from pathlib import Path

from pagebandit.model.formatting import count_text
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import erasure
from pagebandit.store.traffic.spool import Spool


async def forget(database: Database, data_dir: Path, visitor: str) -> str:
    erased = await erasure.forget(database, visitor)
    spool = Spool(data_dir)
    spooled = await asyncio.to_thread(spool.forget, erased.traces) if spool.exists() else 0
    return f"removed {count_text(erased.visits + spooled, 'visit')}, with their events"
