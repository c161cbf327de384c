"""The compiled search for many words in a log."""

import random

import pytest

from tracefix.trace import _scanner


def plain_search(data, start, end, words):
    return [
        (index, offset)
        for offset in range(start, end)
        for index, word in enumerate(words)
        if data.startswith(word, offset, end)
    ]


@pytest.mark.parametrize("portable", [True, False])
# The last four bytes share their low six bits with the zeros that pad a vector.
@pytest.mark.parametrize("alphabet", [b"ab", bytes(range(256)), b"\0@\x80\xc0"], ids=len)
def test_it_finds_what_a_plain_search_does(portable, alphabet):
    generator = random.Random(0)

    def text(length):
        return bytes(generator.choices(alphabet, k=length))

    for _ in range(300):
        shortest = generator.randint(4, 13)
        words = tuple(
            text(shortest + generator.randrange(3)) for _ in range(generator.randint(1, 12))
        )
        data = b"".join(text(generator.randrange(60)) + generator.choice(words) for _ in range(4))
        start, end = generator.randrange(4), len(data) - generator.randrange(4)
        found = _scanner.find_words(data, start, end, words, portable)
        assert found == plain_search(data, start, end, words)


@pytest.mark.parametrize("portable", [True, False])
@pytest.mark.parametrize("word", [b"exit", b"Processing kernel "])
def test_a_word_is_found_at_any_place_but_only_if_the_range_has_all_of_it(portable, word):
    for offset in range(200):
        data = b" " * offset + word
        assert _scanner.find_words(data, 0, len(data), (word,), portable) == [(0, offset)]
        assert _scanner.find_words(data, 0, len(data) - 1, (word,), portable) == []
        assert _scanner.find_words(data, offset + 1, len(data), (word,), portable) == []


@pytest.mark.parametrize(("start", "end", "word"), [(0, 9, b"abcd"), (0, 4, b"abc")])
def test_a_wrong_range_or_a_short_word_is_refused(start, end, word):
    with pytest.raises(ValueError, match=r"range|at least 4"):
        _scanner.find_words(b"abcd", start, end, (word,))
