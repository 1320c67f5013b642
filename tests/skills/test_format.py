import re

import pytest

from hydrant.domain.errors import HydrantError
from hydrant.features.skills.format import parse, required

PLAIN = "---\nname: tea\ndescription: Brew green tea.\n---\n\n# Tea\n\n---\nSteep it.\n"


def described(value):
    return PLAIN.replace("Brew green tea.", value)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "\n\n" + PLAIN.replace("---\n", "--- \n", 2),
        PLAIN.replace("name: tea\n", ""),
        PLAIN.replace("name: tea", "Name: 'Tea'  # shown\nlicense: MIT\nmetadata:\n  name: other"),
        PLAIN.replace("name: tea", 'name: tea\nmetadata: {"a": {"requires": {"bins": ["x"]}}}'),
        described('"Brew green\\ttea."'),
        described(">-\n  Brew green\n\n  tea.\nallowed-tools: Bash"),
        described("|\n  Brew green\n  tea."),
        described("\n  Brew green\n  tea. # quickly"),
    ],
)
def test_the_ways_to_write_a_skill_mean_the_same(text):
    document = parse(text.encode(), "tea")
    assert (document.name, document.description) == ("tea", "Brew green tea.")
    assert (document.body, required(document)) == ("# Tea\n\n---\nSteep it.", [])


@pytest.mark.parametrize("value", ["Use when: it is C# or #1", "[Beta] no", "true", "Tee für 茶"])
def test_an_unquoted_description_is_taken_as_written(value):
    assert parse(described(value).encode(), "tea").description == value


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"", "between two `---` lines"),
        (b"---\nname: tea\ndescription: open", "between two `---` lines"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (described("").encode(), "no description"),
        (described('"open').encode(), "description is not valid YAML"),
        (PLAIN.replace("name: tea", "name: ../tea").encode(), "'../tea' is not"),
        (PLAIN.encode() * 5000, "larger than"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(data, told):
    with pytest.raises(HydrantError, match=re.escape(told)):
        parse(data, "tea")
