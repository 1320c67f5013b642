"""With no sandbox at all, the same runner saves files, keeps Python's state and runs background jobs."""

from hydrant.domain.inbox import Message, Rights
from hydrant.features.shell import watching
from tests.support.computer import Computer

GRANTED = Message("", "", "terminal", None, Rights("owner", grants=("tool:shell",)))


async def test_files_python_jobs_and_undo_work_on_the_bare_host(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_FIRST_PAUSE", 0.1)
    async with Computer(tmp_path / "my home", sandbox={"launcher": "host"}) as computer:
        await computer.python("x = open('/workspace/a.txt', 'w').write('one')", request=GRANTED)
        assert await computer.python("x", request=GRANTED) == "3"
        await computer.shell("cp /workspace/a.txt b.txt", background=True, request=GRANTED)
        await computer.reply((await computer.woken()).id)
        await computer.kill_sandbox()
        assert "one" in await computer.use("read_file", path="b.txt")
        assert "Removed: b.txt" in (await computer.command("undo")).text
        assert await computer.shell("ls", request=GRANTED) == "a.txt"
