"""The page that says what deleting an experiment removes, and asks."""

from sanic import Request

from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.rendering import View, caller_of, page
from pagebandit.service.routes.deletion import plan_for
from pagebandit.service.state import Service


@page(EXPERIMENT + "/delete", Access.EDITOR)
async def delete_page(service: Service, request: Request, name: str) -> View:
    live, removal = await current(service, name), await plan_for(service, caller_of(request), name)
    return view_of(service, live, "delete", removal=removal)
