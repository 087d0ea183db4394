import pytest
from hypothesis import given
from hypothesis import strategies as st

from xentgym.envs.contract import MAX_CHARACTERS, parse_move
from xentgym.envs.words import PlainBan, StrictBan
from xentgym.errors import TooLongError

STORY = " The keeper climbed the lighthouse stairs; don't go, Straße café."


@pytest.mark.parametrize(
    ("move", "left"),
    [
        ("A lonely tower by the sea", "A lonely tower by sea"),
        ("TheKeeperClimbed", ""),
        ("old keepers", "old"),
        ("lighthouse-keeper's boat", "s boat"),
        ("keeper—boat", "boat"),
        ("keeper, (boat) well-known", ", (boat) well-known"),
        ("the_keeper_cli_", "cli"),
        ("a light house here", "a here"),
        ("light the house", ""),
        ("k-e-e-p-e-r", ""),
        ("xkee perx boat", "boat"),
        ("kee\u200bper t\u00adhe boat", "boat"),
        ("ＫＥＥＰＥＲ ⓣⓗⓔ 𝐠𝐨 boat", "boat"),
        ("ke\u0301eper keeper\u0301 cafe STRASSE boat", "boat"),
        ("theory gone stair", "theory gone stair"),
        ("naïve ½ 😀", "naïve ½ 😀"),
    ],
)
def test_the_strict_ban(move, left):
    assert StrictBan.of(STORY).apply(move) == left


@pytest.mark.parametrize(
    ("move", "left"), [("灯台の光", "の光"), ("灯 台", ""), ("海と嵐", "海と嵐"), ("boat灯台sea", "boatsea")]
)
def test_the_strict_ban_in_a_script_without_spaces(move, left):
    assert StrictBan.of("古い灯台に住む海の男").apply(move) == left


def test_a_list_bans_its_items():
    assert StrictBan.of(("Storm", "sea")).apply("stormy SEA season") == "season"
    assert PlainBan.of(("Storm", "sea")).apply("stormy SEA storm, season") == "stormy , season"
    assert PlainBan.of(("sea", "don't go")).apply("sea-wall, Don't go now") == "-wall, now"


texts = st.text(st.sampled_from("abAB -'\u200b\u0301ßﬁ灯台½") | st.characters(), max_size=30)


@given(texts, texts)
def test_nothing_banned_is_left_and_nothing_is_added(story, move):
    ban = StrictBan.of(story)
    left = ban.apply(move)
    assert not ban.found_in(left)
    remaining = iter(move)
    assert all(character in remaining for character in "".join(left.split()))


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        (" plain ", " plain "),
        ("I say <move> a b</move>.", " a b"),
        ("<move>a</move><move>b</move>", "b"),
        ("<move>a<move>b</move>", "b"),
        ("<move>a</move> b</move>", "a"),
        ("<move>a</move><move>unclosed", "a"),
        ("<move>unclosed", "<move>unclosed"),
        ("</move><move>", "</move><move>"),
        ("<move></move>", ""),
        ("<move>a\nb</move>", "a\nb"),
        ("<move>a</move><think><move>b</move></think>", "a"),
        ("<move>a</move><think><move>b</move>", "a"),
        ("<think><move>b</move></think>c", "<think><move>b</move></think>c"),
    ],
)
def test_move_parsing(reply, move):
    assert parse_move(reply) == move


@given(st.lists(st.sampled_from(["<move>", "</move>", "<think>", "</think>", "a", " ", "<"])).map("".join))
def test_a_stored_move_parses_to_itself(reply):
    assert parse_move(parse_move(reply)) == parse_move(reply)


def test_a_huge_reply_is_refused():
    with pytest.raises(TooLongError):
        parse_move("a" * (MAX_CHARACTERS + 1))
