"""The file tools, as the model calls them."""

import pytest

from hydrant.agent.context import Call
from hydrant.domain import events as ev
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.redaction import conceal
from hydrant.features.files import changing, edits, walking
from hydrant.features.files.patterns import glob_matcher
from hydrant.sandbox import lifecycle
from tests.support.agent import SESSION
from tests.support.media import picture

P = "/mnt/project"


async def test_files_are_written_edited_and_found_with_no_sandbox_and_a_command_sees_them(start):
    desk = await start()
    wrote, edited, read, listed, named, found = await desk.all(
        ("write_file", {"path": "src/a.md", "content": "x = 1\ny = 2\n"}),
        ("edit_file", {"path": "~/src/a.md", "old_text": "y = 2", "new_text": "y = 'é'"}),
        ("read_file", {"path": "/workspace/src/a.md"}),
        ("list_files", {"depth": 2}),
        ("glob", {"pattern": "*.md"}),
        ("grep", {"pattern": "^Y", "ignore_case": True}),
    )
    assert wrote == "Wrote 12 bytes to /workspace/src/a.md."
    assert edited == "Made 1 replacement in /workspace/src/a.md, at line 2."
    assert (read.strip(), listed) == ("x = 1\ny = 'é'", "src/\nsrc/a.md (15 bytes)")
    assert (named, found) == ("/workspace/src/a.md", "/workspace/src/a.md:2:y = 'é'")
    assert not await lifecycle.find(desk.runtime.services, SESSION)
    assert "y = 'é'" in await desk.use("shell", command="cat src/a.md; ln -s src/a.md link")
    await desk.use("write_file", path="link", content="through")
    assert await desk.use("read_file", path="src/a.md") == "through"


async def test_a_long_file_is_read_in_pages(project, folder):
    (folder / "long").write_text("".join(f"{n} {'x' * 50}\n" for n in range(1, 1001)))
    (folder / "wide").write_text("y" * 100_000)
    first, part, end, past, wide = await project.all(
        ("read_file", {"path": f"{P}/long"}),
        ("read_file", {"path": f"{P}/long", "offset": 7, "limit": 1}),
        ("read_file", {"path": f"{P}/long", "offset": 1000}),
        ("read_file", {"path": f"{P}/long", "offset": 1001}),
        ("read_file", {"path": f"{P}/wide"}),
    )
    assert first.endswith(f"456 {'x' * 50}\n[Lines 1-456 of 1000. Go on with offset=457.]")
    assert part == f"7 {'x' * 50}\n[Lines 7-7 of 1000. Go on with offset=8.]"
    assert end == f"1000 {'x' * 50}\n[Lines 1000-1000 of 1000.]"
    assert "has 1,000 lines" in past
    assert "Line 1 of 1 is cut" in wide


async def test_what_is_no_text_is_shown_or_named(project, folder):
    for name, data in {
        "a.png": picture("teal"),
        "a.bin": b"\0\1\2",
        "empty": b"",
        "a.pdf": b"%PDF-1",
    }.items():
        (folder / name).write_bytes(data)
    names = ("a.png", "a.bin", "empty", "a.pdf", "absent", "", "a.bin/x", "../../etc/passwd", "a\0")
    said = await project.all(*(("read_file", {"path": f"{P}/{name}"}) for name in names))
    wanted = (
        "is an image",
        "binary file of 3 bytes",
        "is empty",
        "PDF is damaged",
        "No such file",
        "is a folder",
    )
    for text, part in zip(said, (*wanted, "is a file", "out of reach", "control characters"), strict=True):
        assert part in text
    assert [event.medium.mime for event in await project.events(ev.Attached)] == ["image/png"]


async def test_an_edit_keeps_the_mark_the_line_endings_other_bytes_and_the_mode(project, folder):
    (script := folder / "run").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n")
    script.chmod(0o750)
    await project.use("edit_file", path=f"{P}/run", old_text="one\ntwo", new_text="1\n2\n3")
    assert script.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\ncaf\xe9\r\n"
    assert (script.stat().st_mode & 0o777, list(folder.iterdir())) == (0o750, [script])


@pytest.mark.parametrize(
    ("data", "old", "new", "every", "outcome"),
    [
        (b"a\nb\r\nc\n", b"\nc", b"!", False, b"a\nb!\n"),
        (b"a\r\nb\nc\n", b"b", b"x\ny", False, b"a\r\nx\ny\nc\n"),
        (b"aaaa", b"aa", b"b", True, b"bb"),
        (b"aaa", b"aa", b"b", False, "more than once"),
        (b"x\ny\nx\n", b"x", b"z", False, r"lines 1, 3\)"),
        (b"if a:\n\treturn b\n", b"if a:\n    return b", b"", False, "from line 1:\nif a:\n\treturn b"),
        (b"x", b"y", b"z", False, "Read the file again"),
        (b"x", b"", b"z", False, "is empty"),
        (b"x", b"x", b"x", False, "the same"),
        (b"x" * 50, b"x", b"yyy", True, "over 100 bytes"),
    ],
)
def test_an_edit_is_exact_or_says_why_not(data, old, new, every, outcome):
    if isinstance(outcome, bytes):
        assert edits.replaced(data, old, new, every, 100)[0] == outcome
    else:
        with pytest.raises(ToolError, match=outcome):
            edits.replaced(data, old, new, every, 100)


@pytest.mark.parametrize(("found", "then"), [("a", "ab"), ("ab", "ab"), ("a?", "a?")])
async def test_an_edit_that_is_run_again_after_a_crash_is_made_once(project, folder, found, then):
    saved = [""]

    async def save(state):
        saved.append(state)

    async def edit():
        request = Message("turn", "", "terminal", None, project.rights)
        call = Call(project.runtime.services, SESSION, request, "1", saved[-1], save, None, None)
        try:
            return await changing.edit_file(call, f"{P}/f", "a", "ab")
        except ToolError as error:
            return str(error)

    (folder / "f").write_text("a")
    await edit()
    (folder / "f").write_text(found)
    assert ("interrupted" if found == "a?" else "Made 1") in await edit()
    assert (folder / "f").read_text() == then


async def test_a_search_leaves_out_what_is_blocked_denied_generated_or_binary(project, folder):
    for name in ("src/a.py", ".git/x", "node_modules/x", ".ENV.local", "k.private", "src/.ssh/x"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("one\r\nneedle\r\n")
    (folder / "blob").write_bytes(b"\0needle")
    (folder / "link").symlink_to("k.private")
    found, listed, named, linked, across, inside = await project.all(
        ("grep", {"pattern": "needle$", "path": P}),
        ("list_files", {"path": P}),
        ("glob", {"pattern": f"{P}/src/*"}),
        ("read_file", {"path": f"{P}/link"}),
        ("grep", {"pattern": r"one\s+needle", "path": f"{P}/src"}),
        ("grep", {"pattern": "one", "path": f"{P}/node_modules/x"}),
    )
    assert found == f"{P}/src/a.py:2:needle\n[Not looked into: .git, node_modules.]"
    assert listed == ".git/\nblob (7 bytes)\nlink -> k.private\nnode_modules/\nsrc/"
    assert (named, across, inside) == (f"{P}/src/a.py", "No line matches.", f"{P}/node_modules/x:1:one")
    assert "denied the path `*.private`" in linked


async def test_a_search_is_bounded(project, folder, monkeypatch):
    conceal(secret := "3f0c9a7e-file-search-secret")
    (folder / "slow").write_text("a" * 200_000 + "!\n")
    (folder / "many").write_text("b\n" * 1000)
    (folder / "cut").write_text(f"c{'.' * 285}{secret}\n")
    slow, many, wrong, cut = await project.all(
        *(("grep", {"pattern": pattern, "path": P}) for pattern in ("^(a+)+$", "^b", "(?<=a)", "^c"))
    )
    assert slow == "No line matches."
    assert many.endswith(f"{P}/many:500:b\n[Only the first 500 are shown. Narrow the search.]")
    assert "not valid" in wrong
    assert secret[:8] not in cut
    monkeypatch.setattr(walking, "SECONDS", -1)
    assert "there may be more" in await project.use("glob", pattern="*", path=P)


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("*.py", "a/b.py", "a.pyc"),
        ("./*.py", "b.py", "a/b.py"),
        ("a/**/*.{ts,tsx}", "a/b.tsx", "b/a/b.ts"),
        ("**/t?st_[!a]*", "x/y/test_b", "test_a"),
        ("é (1)+.txt", "é (1)+.txt", "é 1.txt"),
        ("*a" * 40 + "b", "a" * 200 + "b", "a" * 200),
    ],
)
def test_name_patterns(pattern, matching, other):
    assert [*map(glob_matcher(pattern), (matching, other))] == [True, False]


async def test_neither_another_encoding_nor_a_hidden_secret_is_written_over(project, folder):
    files = {"latin": b"caf\xe9 = 1\r\nb = 2", "keys": f"key = {conceal('key-5d1e0c77a9')}\n".encode()}
    for name, data in files.items():
        (folder / name).write_bytes(data)
        shown = await project.use("read_file", path=f"{P}/{name}")
        assert "would destroy" in await project.use("write_file", path=f"{P}/{name}", content=f"{shown}c")
    assert "two encodings" in await project.use("edit_file", path=f"{P}/latin", old_text="b", new_text="é")
    assert {name: (folder / name).read_bytes() for name in files} == files
    await project.use("edit_file", path=f"{P}/latin", old_text="1\nb", new_text="3\nc")
    assert (folder / "latin").read_bytes() == b"caf\xe9 = 3\r\nc = 2"
