"""The kinds of frames that CRuby has."""

from harness.languages.scripts import RUBY, builds_of, functions, is_whole, running
from harness.stacks import has_run


@builds_of(RUBY)
def test_less_usual_frames(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("rarities", 120)), "--lines").stacks

    def assert_frames(*frames):
        found = stacks.where(lambda stack: has_run(functions(stack), (*frames, "Object#count_for")))
        assert found.total() > 50, (frames, stacks)
        found.assert_most(is_whole, 0.97, 50)

    assert_frames("<main>", "Shop::Taxed#合計")
    assert_frames("<main>", "Shop::Cart#generated")
    assert_frames("<main>", "Shop::Late#named_late")
    assert_frames("<main>", "Shop::Copy#named_late")
    assert_frames("<main>", "Shop::Cart#rescuing")
    line = build.script("rarities").read_text().partition("# in the rescue")[0].count("\n") + 1
    assert stacks.holding(f"Shop::Cart#rescuing (rarities.rb:{line})_[rb]").total() > 50
    running(stacks, "Shop::Cart#in_child").assert_most(
        lambda stack: is_whole(stack) and functions(stack)[0] == "<main>", 0.97, 50)
    assert_frames("Shop::Cart#with_match", "Array#each", "block in Shop::Cart#with_match",
                  "Array#each", "block (2 levels) in Shop::Cart#with_match")
    assert_frames("block in <main>", "Shop::Cart#in_thread")
    assert_frames("block in <main>", "Shop::Cart#in_fiber")
    running(running(stacks, "Shop.descend"), "Object#count_for").assert_most(
        lambda stack: is_whole(stack) and functions(stack).count("Shop.descend") == 501, 0.97, 50)
