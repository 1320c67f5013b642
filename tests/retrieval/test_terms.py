from hydrant.domain import words


def test_text_in_ascii_has_the_terms_that_it_has_beside_other_text():
    text = f"{''.join(map(chr, range(128)))} She bought 12 fooBar_baz, _ {'long' * 40} don't"
    assert [*words.terms(text), "e"] == words.terms(f"{text} é")
