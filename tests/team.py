"""People and keys of a site, made through the API as a user would."""

import itertools

import httpx

PASSWORD = "a test's password"
_numbers = itertools.count()


def browser(server):
    """A client that keeps cookies, and posts as the dashboard's own pages do."""
    headers = {"origin": server.url, "connection": "close"}  # so that either worker may answer
    return httpx.Client(
        base_url=server.url, headers=headers, trust_env=False, verify=False, timeout=60
    )


def new_site(server):
    server.post("/v1/sites", {"name": (name := f"site-{next(_numbers)}-x")}, key=True)
    return name


def invite(server, site, role, name=None):
    body = {"name": name or f"person-{next(_numbers)}-x", "role": role}
    return server.post(f"/v1/sites/{site}/people/invite", body, key=True)["link"], body["name"]


def person(server, site, role, name=None):
    """A signed-in client, whose `name` is the person's."""
    (link, name), client = invite(server, site, role, name), browser(server)
    joined = client.post(link, data={"name": name, "password": PASSWORD})
    assert joined.status_code == 303, joined.text
    client.name = name
    return client


def sign_in(server, name, password=PASSWORD):
    client = browser(server)
    return client, client.post("/dashboard/login", data={"name": name, "password": password})


def key_holder(server, kind, site=None):
    body = {"name": f"key-{next(_numbers)}-x", "kind": kind, "site": site}
    issued, client = server.post("/v1/keys", body, key=True), browser(server)
    client.headers["authorization"] = f"Bearer {issued['key']}"
    client.name, client.id = issued["name"], issued["id"]
    return client
