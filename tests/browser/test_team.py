"""A team's day in the dashboard, from a new site to a removed person."""

from playwright.sync_api import expect

from tests.browser.sites import aside
from tests.browser.test_dashboard import markup, press, signed_in
from tests.team import PASSWORD

PHONE = {"viewport": {"width": 375, "height": 700}}


def revealed(page, where):
    expect(link := page.locator(f"#{where} code")).not_to_have_text("KEY")
    return link.text_content()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_owner_invites_a_client_who_does_what_their_role_allows_until_removed(sites):
    url, kim = sites.server.url, markup("k")
    owner = signed_in(sites, "/people")
    press(owner, "New site")
    owner.locator("#new-site").get_by_label("Name").fill("a-client")
    press(owner, "Create")
    expect(owner.get_by_role("heading", name="People of a-client")).to_be_visible()
    owner.get_by_label("Name").first.fill(kim)
    press(owner, "Make a link")
    name, secret = aside(sites.server.apply, site="a-client", notes=markup("n")), sites.apply()

    client = sites.browser(**PHONE)
    client.goto(revealed(owner, "invited"))
    client.get_by_label("Password").fill(PASSWORD)
    press(client, "Join")
    expect(client.get_by_role("link", name=name, exact=True)).to_be_visible()
    expect(client.get_by_role("link", name=secret, exact=True)).to_have_count(0)
    client.get_by_role("link", name=name, exact=True).click()
    expect(client.get_by_text(markup("n"))).to_be_visible()
    expect(client.get_by_role("button", name="Pause")).to_have_count(0)

    owner.reload()
    owner.get_by_role("button", name="Change the role").click()
    owner.locator("dialog[open]").get_by_label("Role").select_option("admin")
    press(owner, "Save")
    expect(owner.locator("#toast")).to_contain_text("now an admin")
    client.reload()
    client.get_by_text("More", exact=True).click()
    client.get_by_role("link", name="Delete").click()
    client.get_by_label("Type its name").fill(name)
    assert fits(client)
    press(client, "Delete for good")
    expect(client.get_by_text("No experiments yet")).to_be_visible()
    client.goto(f"{url}/dashboard/keys")
    client.get_by_label("Name").first.fill("their shop")
    press(client, "Create")
    assert revealed(client, "issued").startswith("pbs_")
    for path in "keys", "people", "account":
        client.goto(f"{url}/dashboard/{path}")
        assert fits(client), path
        expect(client.locator("#x")).to_have_count(0)

    press(client, "Sign out")
    client.get_by_label("Name").fill(kim)
    client.get_by_label("Password").fill(PASSWORD)
    press(client, "Sign in")
    client.wait_for_url(f"{url}/dashboard")
    owner.get_by_role("button", name="Remove k").click()
    press(owner, "Remove")
    expect(owner.get_by_text("Nobody has been invited yet")).to_be_visible()
    client.reload()
    client.wait_for_url(f"{url}/dashboard/login")
