"""Sites, and the people who have a role on them."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.auth.sessions import invitation_link, reset_link
from pagebandit.service.http.addresses import own_address
from pagebandit.service.routes.operations import Done, done
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.access import invitations, people, sign_ins, site_deletion, sites
from pagebandit.store.access.people import Member, Role
from pagebandit.store.experiments import experiments, moving

SITE = "/v1/sites/<site>"


class NameCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=200)]


class RoleCall(NameCall, frozen=True):
    role: Role


class Link(Struct, frozen=True):
    link: Annotated[str, Meta(description="It works once, and is not shown again.")]


read_name, read_role = body_reader(NameCall), body_reader(RoleCall)


async def sites_of(service: Service, caller: Caller, access: Access) -> list[str]:
    """The sites on which the caller has this right, by name."""
    return [site for site in await sites.names(service.database) if caller.may(access, site)]


@route("GET", "/v1/sites", Access.READ, scoped=True, answer=list[str])
async def list_sites(service: Service, request: Request, caller: Caller) -> list[str]:
    """The names of the caller's sites."""
    return await sites_of(service, caller, Access.READ)


@route("POST", "/v1/sites", Access.ADMIN, body=NameCall, answer=Done)
async def create_site(service: Service, request: Request, caller: Caller) -> Done:
    """Makes a site, as saving an experiment that names a new one also does."""
    return Done(await sites.create_new(service.database, read_name(request).name))


@route("POST", SITE + "/delete", Access.ADMIN, answer=Done)
async def delete_site(service: Service, request: Request, caller: Caller, site: str) -> Done:
    """Removes a site that has no experiments left, with its keys, roles and settings."""
    return Done(await site_deletion.delete(service.database, site))


@route("POST", SITE + "/move", Access.SITE_ADMIN, body=NameCall, answer=Done)
async def move_here(service: Service, request: Request, caller: Caller, site: str) -> Done:
    """Moves the named experiment to this site, from another of which the caller is an admin."""
    entry = await experiments.named(service.database, name := read_name(request).name)
    caller.check_experiment(Access.SITE_ADMIN, entry.experiment.definition)
    return await done(service, await moving.move(service.database, name, site, caller.author))


@route("GET", SITE + "/people", Access.SITE_ADMIN, answer=list[Member])
async def list_people(
    service: Service, request: Request, caller: Caller, site: str
) -> list[Member]:
    """Those who have a role on the site, and those who have been invited."""
    return await people.members(service.database, site)


@route("POST", SITE + "/people/invite", Access.SITE_ADMIN, body=RoleCall, answer=Link)
async def invite(service: Service, request: Request, caller: Caller, site: str) -> Link:
    """Makes a link by which one person can join the site within seven days."""
    call, inviter = read_role(request), caller.person.id if caller.person else None
    token = await invitations.create(service.database, call.name.strip(), site, call.role, inviter)
    return Link(invitation_link(own_address(service.settings.public_url, request), token))


@route("POST", SITE + "/people/role", Access.SITE_ADMIN, body=RoleCall, answer=Done)
async def set_role(service: Service, request: Request, caller: Caller, site: str) -> Done:
    """Changes a person's role. The installation's admin may also add someone from another site."""
    call, add = read_role(request), caller.may(Access.ADMIN)
    return Done(await people.set_role(service.database, call.name, site, call.role, add=add))


@route("POST", SITE + "/people/remove", Access.SITE_ADMIN, body=NameCall, answer=Done)
async def remove_person(service: Service, request: Request, caller: Caller, site: str) -> Done:
    """Takes a person off the site at once, or withdraws their invitation."""
    await sites.check_exists(service.database, site)
    return Done(await people.remove(service.database, read_name(request).name, site))


@route("POST", "/v1/people/reset", Access.ADMIN, body=NameCall, answer=Link)
async def allow_reset(service: Service, request: Request, caller: Caller) -> Link:
    """Makes a link by which a person can choose a new password within a day."""
    token = await sign_ins.allow_reset(service.database, read_name(request).name)
    return Link(reset_link(own_address(service.settings.public_url, request), token))
