"""An owner's skill on disk."""


def write_skill(home, name, description="Some guide.", body="Do it.", *, files=(), front="", main="SKILL.md"):
    folder = home / "skills" / name
    text = f"---\nname: {name}\ndescription: {description}\n{front}\n---\n{body}\n"
    for path, content in {main: text, **dict(files)}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return folder
