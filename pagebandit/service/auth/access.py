"""What a route may ask of its caller, and what each kind of caller may do, on which sites."""

from collections.abc import Mapping
from enum import StrEnum
from typing import ClassVar

from msgspec import Struct
from sanic import Request

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.refusal import Refusal
from pagebandit.store.access import sites
from pagebandit.store.access.keys import Key
from pagebandit.store.access.sign_ins import Person
from pagebandit.store.experiments import experiments


class Access(StrEnum):
    """What a route asks of its caller. Every route declares one."""

    OPEN = "open"  # anyone, at any rate: it costs next to nothing, or checks a signature itself
    KEYLESS = "keyless"  # anyone, within the rate limit; a server key may do more
    POSTBACK = "postback"  # a postback or server key, which may be a parameter
    SERVER = "server"  # a server key
    READ = "read"  # a read key, or a person of any role
    VIEWER = "viewer"  # a person of any role
    EDITOR = "editor"  # an editor or an admin of the site
    SITE_ADMIN = "site-admin"  # an admin of the site
    ADMIN = "admin"  # the installation's admin, who holds the admin token


Rights = frozenset[Access]

_VIEWING = frozenset({Access.READ, Access.VIEWER})
ROLE_RIGHTS: dict[str, Rights] = {
    "viewer": _VIEWING,
    "editor": _VIEWING | {Access.EDITOR},
    "admin": _VIEWING | {Access.EDITOR, Access.SITE_ADMIN},
}
KEY_RIGHTS: dict[str, Rights] = {
    "server": frozenset({Access.KEYLESS, Access.POSTBACK, Access.SERVER}),
    "postback": frozenset({Access.POSTBACK}),
    "read": frozenset({Access.READ}),
}


class Caller(Struct, frozen=True, eq=False):
    """Whoever made a request."""

    KEYLESS: ClassVar["Caller"]

    author: str  # as the history names them
    rights: Rights  # those that they have on at least one site
    # Their rights by site. It is None for a caller who has the same rights on every site.
    sites: Mapping[str, Rights] | None = None
    key: Key | None = None
    person: Person | None = None

    @classmethod
    def with_key(cls, key: Key) -> "Caller":
        rights = KEY_RIGHTS[key.kind]
        return cls(f"key {key.name}", rights, {key.site: rights} if key.site else None, key)

    @classmethod
    def of_person(cls, person: Person) -> "Caller":
        by_site = {site: ROLE_RIGHTS[role] for site, role in person.roles.items()}
        return cls(person.name, frozenset().union(*by_site.values()), by_site, person=person)

    @property
    def site(self) -> str | None:
        """The one site to which their key is limited. None means every site."""
        assert not self.person, "a person may have several sites; use `reaches` or `may`"
        return self.key.site if self.key else None

    def reaches(self, site: str) -> bool:
        """Whether they may learn that this site and its experiments exist."""
        return self.sites is None or site in self.sites

    def may(self, access: str, site: str | None = None) -> bool:
        """Without `site`, the question is whether they may do it on any site."""
        if site is None or self.sites is None:
            return access in self.rights
        return access in self.sites.get(site, ())

    def check_site(self, access: Access, site: str) -> None:
        """A site that they do not reach gets the same refusal as one that does not exist."""
        if not self.reaches(site):
            raise sites.unknown(site)
        if not self.may(access, site):
            raise self.too_weak(access)

    def check_experiment(self, access: Access, definition: Definition) -> None:
        """Another site's experiment gets the same refusal as one that does not exist."""
        if not self.reaches(definition.site):
            raise experiments.unknown(definition.name)
        self.check_site(access, definition.site)

    def too_weak(self, access: Access) -> Refusal:
        if self.key:
            problem = f"a {self.key.kind} key cannot do this; {WANTED[access]}"
            return Refusal(problem, "Authorization", 403)
        return Refusal(f"only {HOLDERS.get(access, 'a key')} can do this", None, 403)


Caller.KEYLESS = Caller("a visitor", frozenset({Access.KEYLESS}))

HOLDERS = {
    Access.EDITOR: "an editor or an admin of the site",
    Access.SITE_ADMIN: "an admin of the site",
    Access.ADMIN: "the installation's admin",
}
WANTED = dict.fromkeys(Access, "send the admin token as `Bearer TOKEN`") | {
    Access.KEYLESS: "send a server key as `Bearer KEY`, or no key",
    Access.POSTBACK: "add a postback key to the URL, as `key=KEY`",
    Access.SERVER: "send a server key as `Bearer KEY`",
    Access.READ: "send a read key or the admin token as `Bearer KEY`",
}


def bearer_key(request: Request) -> str | None:
    """A browser also sends a site's Basic login in this header, and that is not a key."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def postback_key(request: Request) -> str | None:
    key: str | None = request.args.get("key") or request.form.get("key")  # type: ignore[union-attr]
    return key or bearer_key(request)
