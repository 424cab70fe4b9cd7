"""What Stripe has said of each payment, and each site's secret for checking its messages."""

from collections.abc import Collection, Sequence

from pagebandit.model.credit.placement import EVERY_EXPERIMENT, Order
from pagebandit.model.web.stripe import Notice, after_dispute, check_secrets, in_units
from pagebandit.store.access import sites
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def merge(
    connection: Connection,
    site: str,
    notice: Notice,
    visits: Sequence[bytes],
    customer: bytes | None,
) -> tuple[bytes | None, list[bytes]]:
    """Returns the payment's customer and visits, by all of its messages so far."""
    ((customer, known),) = await connection.fetch(
        SQL["merge"], site, notice.payment, visits, customer, notice.currency, notice.amount,
        notice.status, notice.announces, notice.test, notice.happened, notice.disputed,
    )  # fmt: skip
    return customer, known


async def orders(
    connection: Connection, site: str, customers: Collection[bytes], new: str | None, tests: bool
) -> list[Order]:
    """These customers' payments, the one whose id is `new`, and with `tests` all in test mode."""
    found = []
    for row in await connection.fetch(SQL["orders"], site, customers, new, tests):
        id, customer, amount, currency, status, happened, seen, visits, test, disputed = row
        amount, status = after_dispute(amount, disputed, status)
        order = Order(
            customer, EVERY_EXPERIMENT, "", id, in_units(amount, currency), currency, status,
            happened, seen, visits, test, payment=True, new=id == new,
        )  # fmt: skip
        found.append(order)
    return found


async def live(connection: Connection, experiments: Collection[int]) -> set[int]:
    """Those of these experiments that a real payment has reached."""
    return {row[0] for row in await connection.fetch(SQL["live"], list(experiments))}


async def go_live(connection: Connection, experiments: Collection[int]) -> None:
    await connection.execute(SQL["go_live"], list(experiments))


async def secrets(database: Database, of: list[str]) -> list[str | None]:
    """For each of these sites, its secret or secrets."""
    found = {row[0]: row[1] for row in await database.fetch(SQL["secrets"], of)}
    return [found.get(site) for site in of]


async def set_secret(database: Database, site: str, secret: str | None) -> str:
    await sites.check_exists(database, site)
    if secret is None:
        await database.fetch(SQL["remove_secret"], site)
        return f"removed Stripe's secret for the site {site}"
    await database.fetch(SQL["set_secret"], site, check_secrets(secret))
    return f"kept Stripe's secret for the site {site}"
