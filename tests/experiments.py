"""Experiments for tests, written as briefly as possible."""

from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise


def tables(features=None, name="test", sections=None, **settings):
    """An experiment file's tables. `features` gives each one's variant names: {"title": "abc"}.

    `sections` gives the features' whole tables instead.
    """
    features = features or {"title": ["calm", "bold"], "button": ["green", "orange", "blue"]}
    sections = sections or {
        feature: {"variants": names if isinstance(names, dict) else {v: v.upper() for v in names}}
        for feature, names in features.items()
    }
    return {"name": name, "features": sections, **settings}


def experiment(features=None, after=None, now=0.0, **settings):
    """A new experiment, or the version that follows `after`."""
    return revise(after, convert_definition(tables(features, **settings)), now)
