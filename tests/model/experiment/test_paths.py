import re
from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.experiment import paths
from pagebandit.model.experiment.paths import matches, on_paths, paths_meet


@pytest.mark.parametrize(
    ("path", "same", "others"),
    [
        ("/", ["/", "/index.html", "/#top"], ["/x", "/index.html/x"]),
        ("/thanks", ["/Thanks", "/thanks/", "/thanks/index.html", "/#/thanks"], ["/thanks/x"]),
        ("/static/index.html", ["/static/", "/static/index.html"], ["/static/x.html"]),
        ("/a.b/", ["/a.b"], ["/axb", "/a.b/c"]),
        ("/größe", ["/gr%C3%B6%C3%9Fe/", "/gr%c3%b6%c3%9fe", "/GR%C3%96%C3%9FE"], ["/groesse"]),
        ("/caf%C3%A9", ["/caf%c3%a9"], ["/cafe"]),
        ("/two words", ["/two%20words"], ["/twowords"]),
        ("/a+b", ["/a+b", "/a%2Bb"], ["/aab", "/a%20b"]),
        ("/blog/*", ["/blog/", "/blog/x/y"], ["/blogs", "/blog"]),
        ("/app/#/thanks", ["/app/#/thanks", "/app#/Thanks/", "/app/index.html#/thanks"], ["/app/"]),
        ("/#/", ["/", "/#/"], ["/#/pricing"]),
    ],
)
def test_b22_a_path_matches_each_of_its_spellings_and_nothing_else(path, same, others):
    assert [text for text in same + others if on_paths([path], text)] == same


def test_b18_a_goal_s_page_is_tested_only_where_a_path_names_it():
    def tested(listed, goal, address):
        return matches(paths.tested_pattern(listed, [goal]), address)

    assert [tested([], "/thanks", address) for address in ("/", "/Thanks/")] == [True, False]
    assert tested(["/thanks"], "/thanks", "/thanks")
    assert [tested(["/"], "/#/done", address) for address in ("/#/a", "/#/done")] == [True, False]


GLOBS = st.text("ab*", max_size=4).map("/x{}".format)


@given(GLOBS, st.text("ab", max_size=6).map("/x{}".format))
def test_a_star_means_what_it_does_in_a_shell(path, address):
    assert on_paths([path], address) == fnmatchcase(address, path)


@given(GLOBS, GLOBS)
def test_two_paths_meet_if_some_address_fits_both(a, b):
    addresses = ("/x" + "".join(text) for n in range(7) for text in product("ab", repeat=n))
    assert paths_meet([a], [b]) == any(fnmatchcase(x, a) and fnmatchcase(x, b) for x in addresses)


@given(st.text(max_size=12).map("/{}".format))
def test_any_path_makes_a_pattern(path):
    assert re.compile(paths.path_pattern([path]))
