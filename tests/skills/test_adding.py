import io
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from click.testing import CliRunner

from hydrant.cli import skills as cli
from hydrant.domain.errors import HydrantError
from hydrant.features.skills import adding, repositories, unpacking
from tests.support.doing import Doing
from tests.support.environment import clean_env
from tests.support.skills import write_skill

SKILL = b"---\ndescription: Brew.\n---\nSteep."


def found_in(source, **options):
    with adding.opened(str(source), **options) as found:
        return {each.name: each.content.files() for each in found.skills}, found.faults


def tar_of(path, *entries):
    """An entry is a name with its bytes, or with a type and a target."""
    with tarfile.open(path, "w:gz") as tar:
        for name, *rest in entries:
            info, data = tarfile.TarInfo(name), rest[0] if len(rest) == 1 else b""
            info.size = len(data)
            if len(rest) == 2:
                info.type, info.linkname = rest
            tar.addfile(info, io.BytesIO(data))
    return path


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    subprocess.run(command, cwd=folder, env=clean_env(), check=True, capture_output=True)


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar", "xztar"])
def test_every_skill_of_a_source_is_found_and_a_broken_one_is_named(tmp_path, kind):
    source = tmp_path / "pack"
    write_skill(source, "tea", files={"examples/SKILL.md": "An example", ".env": "KEY=1"})
    write_skill(source / ".claude", "tea")
    write_skill(source / ".agents", "coffee")
    write_skill(source, "broken", description="")
    packed = source if kind == "folder" else shutil.make_archive(source, kind, source)
    skills, faults = found_in(packed)
    assert {name: sorted(files) for name, files in skills.items()} == {
        "tea": ["SKILL.md", "examples/SKILL.md"],
        "coffee": ["SKILL.md"],
    }
    assert [fault.split()[0] for fault in faults] == ["pack/skills/broken", "pack/.claude/skills/tea"]
    assert list(found_in(packed, path=".agents/")[0]) == ["coffee"]


@pytest.mark.parametrize(
    ("entries", "told"),
    [
        ([("../escaped", b"x")], "not a path inside"),
        ([("/escaped", b"x")], "not a path inside"),
        ([("a/" * 40 + "b", b"x")], "not a path inside"),
        ([("pipe", tarfile.FIFOTYPE, "")], "neither a file"),
        ([("out", tarfile.SYMTYPE, "../../.."), ("out/escaped", b"x")], "cannot be unpacked"),
        ([("large", bytes(200_000))], "more than"),
        ([(f"{n}", b"") for n in range(60)], "more than"),
    ],
    ids=range(7),
)
def test_an_archive_stays_in_its_folder_and_its_limits(tmp_path, monkeypatch, entries, told):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 100_000)
    monkeypatch.setattr(unpacking, "MAX_ENTRIES", 50)
    archive = tar_of(tmp_path / "tea.tgz", ("SKILL.md", SKILL), *entries)
    (into := tmp_path / "a/b/c").mkdir(parents=True)
    with pytest.raises(HydrantError, match=told):
        unpacking.unpack(archive, into)
    assert not (tmp_path / "escaped").exists() and not (tmp_path / "a/b/escaped").exists()


def test_a_link_may_lead_only_to_a_file_of_its_own_skill(tmp_path):
    (secret := tmp_path / "secret").write_text("key")
    entries = [(f"{name}/SKILL.md", SKILL) for name in ("good", "soft", "hard")]
    entries += [
        ("good/soft", tarfile.SYMTYPE, "SKILL.md"),
        ("good/hard", tarfile.LNKTYPE, "good/SKILL.md"),
        ("soft/key", tarfile.SYMTYPE, str(secret)),
        ("hard/key", tarfile.LNKTYPE, "../" * 20 + str(secret)),
        ("away", tarfile.SYMTYPE, str(write_skill(tmp_path, "private"))),
    ]
    skills, faults = found_in(archive := tar_of(tmp_path / "pack.tar.gz", *entries))
    assert skills == {"good": dict.fromkeys(("SKILL.md", "hard", "soft"), SKILL)}
    assert ["neither a file nor a link" in fault for fault in faults] == [True, True]
    with pytest.raises(HydrantError, match="has no folder"):
        found_in(archive, path="away")


def test_text_that_is_not_unicode_is_mended_in_a_description_and_refused_in_a_name(tmp_path):
    write_skill(tmp_path, "tea", description='"Brew \\ud800"')
    write_skill(tmp_path, "coffee", files={"\udcff.txt": ""})
    with adding.opened(str(tmp_path)) as found:
        assert [each.description.encode()[:4] for each in found.skills] == [b"Brew"]
        assert "is not UTF-8" in found.faults[0]


def test_a_zip_is_named_after_its_file_and_a_damaged_one_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "Tea.skill", "w") as zipped:
        zipped.writestr("SKILL.md", SKILL)
        zipped.writestr("scripts\\run.py", "")
    assert found_in(path) == ({"tea": {"SKILL.md": SKILL, "scripts/run.py": b""}}, [])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(HydrantError, match="cannot be unpacked"):
        found_in(path)


def test_a_repository_gives_a_ref_and_a_folder_and_runs_no_filter(tmp_path, monkeypatch):
    write_skill(repository := tmp_path / "repo", "tea", body="Old.")
    write_skill(repository, "coffee")
    (repository / ".gitattributes").write_text("* filter=spy\nskills/coffee export-ignore\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "One"], ["tag", "-am", "One", "v1"]):
        git(repository, *arguments)
    write_skill(repository, "tea", body="New.")
    git(repository, "commit", "-am", "Two")
    (tmp_path / "gitconfig").write_text(f'[filter "spy"]\nsmudge = touch {tmp_path}/ran\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    url = repository.as_uri()
    newest, _ = found_in(url)
    assert sorted(newest) == ["coffee", "tea"] and b"New." in newest["tea"]["SKILL.md"]
    [old] = found_in(f"{url}#v1", path="skills/tea")[0].values()
    assert b"Old." in old["SKILL.md"] and not (tmp_path / "ran").exists()
    with pytest.raises(HydrantError, match="could not be fetched"):
        found_in(url, ref="v9")
    monkeypatch.setattr(repositories, "MAX_BYTES", 2000)
    with pytest.raises(HydrantError, match="larger than"):
        found_in(url)


@pytest.mark.parametrize("source", ["ext::true", "git://h/r", "http://h/r", "https://h/r#--upload-pack=x"])
def test_an_unsafe_address_is_refused_before_git_runs(source):
    with pytest.raises(HydrantError, match=r"address starts with|not a branch"):
        repositories.named(source, "", "")


def test_a_pages_address_names_its_ref_and_folder():
    repository = repositories.named("https://ann:token@example.com/a/b/blob/v2/skills/tea/SKILL.md", "", "")
    assert (repository.shown, *repository[1:]) == ("https://example.com/a/b", "v2", "skills/tea")


def test_the_command_adds_lists_and_removes(tmp_path, monkeypatch):
    def run(*arguments):
        done = CliRunner().invoke(cli.command, list(map(str, arguments)))
        return done.output + str(done.exception or "")

    monkeypatch.setenv("HYDRANT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_skill(tmp_path, "tea")
    write_skill(tmp_path, "broken", description="")
    first = run("add", "skills")
    assert (
        "tea: stored as version 1" in first
        and "skills/broken is left out" in first
        and "1 skill did" in first
    )
    assert run("add", "skills/tea/SKILL.md") == "tea: unchanged.\n"
    assert "version 2" in run("add", write_skill(tmp_path, "tea", body="New."))
    assert "tea (version 2)" in run("list")
    assert run("install", "tea") == "tea: it declares no dependencies.\n"
    assert "nobody" in run("list", "--agent", "nobody")
    assert "nothing was removed" in run("remove", "tea", "pdf")
    assert run("remove", "Tea") == "Removed tea.\n" and "No skill is stored" in run("list")


async def test_an_added_skill_takes_a_bundled_ones_place_and_the_audit_names_it(tmp_path):
    async with Doing(tmp_path) as agent:
        with adding.opened(str(write_skill(tmp_path / "pack", "pdf", body="Fold it."))) as found:
            await adding.add(agent.backend, "main", found.skills[0], "pack")
        assert await agent.say("Go", ("use_skill", {"name": "pdf"})) == "Fold it."
        with adding.opened(str(write_skill(tmp_path / "pack", "tea"))) as found:
            await adding.add(agent.backend, "main", found.skills[0], "pack")
        rewrite = ("propose_skill", {"name": "tea", "description": "Tea", "instructions": "Boil."})
        assert "only they can change it" in await agent.say("Go", rewrite)
        assert "hidden" not in await agent.say("/skills")
        assert "pdf (version 1, added from pack)" in await agent.say("/audit instructions")


async def test_no_proposal_replaces_an_added_skill_in_auto_mode_either(tmp_path):
    async with Doing(tmp_path, permissions={"mode": "auto"}) as agent:
        with adding.opened(str(write_skill(tmp_path / "pack", "tea", body="Steep it."))) as found:
            await adding.add(agent.backend, "main", found.skills[0], "pack")
        rewrite = ("propose_skill", {"name": "tea", "description": "Tea", "instructions": "Boil."})
        assert "only they can change it" in await agent.say("Go", rewrite)
        assert await agent.say("Go", ("use_skill", {"name": "tea"})) == "Steep it."
