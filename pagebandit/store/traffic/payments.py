"""What Stripe has said of each payment, so that a refund finds the visit that paid."""

from msgspec import Struct

from pagebandit.model.web.stripe import Notice
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


class Payment(Struct, frozen=True):
    id: str
    currency: str
    amount: int
    refunded: int
    status: int
    visit: str | None


async def merge(database: Database, notice: Notice, customer: bytes | None) -> Payment:
    (row,) = await database.fetch(
        SQL["merge"], notice.payment, notice.visit, customer, notice.currency, notice.amount,
        notice.refunded, notice.status,
    )  # fmt: skip
    return Payment(*row)


async def of_new_customer(database: Database, customer: bytes) -> list[Payment]:
    return [Payment(*row) for row in await database.fetch(SQL["of_new_customer"], customer)]
