"""The pages for a site's people and for keys."""

from sanic import Request

from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.rendering import View, caller_of, page
from pagebandit.service.routes.keys import keys_of
from pagebandit.service.routes.sites import sites_of
from pagebandit.service.state import Service
from pagebandit.store.access import people, sites


@page("/people", Access.SITE_ADMIN, scoped=True)
async def people_page(service: Service, request: Request) -> View:
    theirs = await sites_of(service, caller_of(request), Access.SITE_ADMIN)
    site = request.args.get("site") or theirs[0]
    if site not in theirs:
        raise sites.unknown(site)
    members = await people.members(service.database, site)
    others = set(theirs) - {site}
    movable = [
        name
        for name, live in service.catalog.by_name.items()
        if live.experiment.definition.site in others
    ]
    values = {"sites": theirs, "site": site, "members": members, "movable": sorted(movable)}
    return View("people", values)


@page("/keys", Access.SITE_ADMIN, scoped=True)
async def keys_page(service: Service, request: Request) -> View:
    caller = caller_of(request)
    theirs = await sites_of(service, caller, Access.SITE_ADMIN)
    return View("keys", {"keys": await keys_of(service, caller), "sites": theirs})
