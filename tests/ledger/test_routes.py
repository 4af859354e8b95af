from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from feedgate.core.feed_names import read_path
from feedgate.ledger.routes import FeedRoutes, Routes


@given(st.lists(st.text("aB/*?[]!", min_size=1, max_size=5), max_size=6), st.text("Ab/[]", max_size=4))
def test_a_path_goes_to_the_most_exact_pattern_that_matches_it(patterns, path):
    feeds = {f"crm.t{at}": FeedRoutes(version=1, patterns=(each,)) for at, each in enumerate(patterns)}
    matching = [feed for feed in feeds if fnmatchcase(path.lower(), feeds[feed].patterns[0].lower())]
    best = max(matching, key=lambda feed: len(feeds[feed].patterns[0].replace("*", "")), default=None)
    routes = Routes(feeds=feeds)
    assert routes.feed_of(f"incoming/{path}") == (best or read_path(path).feed)
    assert routes == Routes(feeds=feeds)
