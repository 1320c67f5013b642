"""A model's way from "fix the failing test" to a pull request. It claims success too early, once."""

import re

from hydrant.features.check.gate import SENT_BACK

SECRET = "GH_ENTERPRISE_TOKEN"


def request_for(url):
    return f"Clone {url}, fix the failing test and open a pull request"


def bug_fix(url):
    """Is sent the newest result or message, and yields a call or an answer."""

    def github(words):
        program = f'GH_HOST={url.split("/")[2]} python3 -I "$HYDRANT_PROGRAMS/github.py"'
        return {"command": words.format(github=program), "secrets": [SECRET]}

    assert 'use_skill(name="github")' in (yield)
    assert '"$HYDRANT_PROGRAMS/github.py"' in (yield "use_skill", {"name": "github"})
    _expect("Cloned into", (yield "shell", github(f"{{github}} clone {url}")))
    _expect(r"(?s)The check failed.*assert -1 == 5", (yield "check", {"path": "calc"}))
    yield "shell", {"command": "cd calc && git switch -c fix/add && sed -i 's/a - b/a + b/' calc.py"}
    _expect(re.escape(SENT_BACK), (yield "Fixed, I think."))
    _expect(r"(?s)The check passed.*ruff: passed.*pytest: passed \(1 passed", (yield "check", {}))
    yield "shell", {"command": "cd calc && git commit -qam 'Make add add' && git status --short"}
    opened = yield "shell", github(f"cd calc && {{github}} pr {url} --title 'Make add add' --body Checked.")
    yield "Here it is: " + _expect(r"Opened (.+)", opened)[1]


def _expect(pattern, text):
    found = re.search(pattern, text)
    assert found, text
    return found
