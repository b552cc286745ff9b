"""The page's regular expressions, which it matches itself."""

import pytest

NAMES = ["spin_lock", "Mutex::Lock()", "a.b$1", "aaab", "ab", "x{2}", "tcp_sendmsg", "é[0]", "a|b"]
PATTERNS = [
    r"^(\w+_?)+lock$", r"lock\b", r"\Bock", r"^a{2,}b", r"^a{1,2}b", r"^a{3}b$", r"x{2", r"[^\w]",
    r"[\]|]", r"(?:tcp|udp)_.*?msg", r"^(?!.*lock)", r"(?<=spin_)lock", r"(?<!a)ab", r"a(?=\.)",
    r"(a*)*b$", r"(|a)+b", r"\x61\u0062", r"(?<n>a)\|", r"\$\d", r"\(\)$", r"É", r"[]", r"^.{4}$"]


def test_patterns_match_as_the_browser_s_own(browser, show):
    show("a 1\n")

    results = browser.evaluate("""arguments[0].flatMap(source => ['', 'i'].map(flags =>
      [source, ...[Pattern, RegExp].map(Sort =>
        arguments[1].filter(name => new Sort(source, flags).test(name)))]))""", PATTERNS, NAMES)

    for source, ours, theirs in results:
        assert ours == theirs, source


@pytest.mark.parametrize("search, said", [
    (r"(\w+_?)+lock$", "25% matched"),
    (r"(.)\1", "Back-references are not supported"),
    (r"(a{99}){99}", "The regex is too large"),
])
def test_no_pattern_freezes_the_page(browser, show, search, said):
    show(f"{'long_name_' * 10} 3\nspin_lock 1\n")

    browser.press("/" + search)

    assert browser.text("#matched") == said
