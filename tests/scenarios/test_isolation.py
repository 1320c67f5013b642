from tests.support.model_server import KEY

# All that is not the system's own programs.
EVERYWHERE = r"find / \( -path /proc -o -path /usr -o -path '/lib*' -o -path '*/lib/python3*' \) -prune -o"


def test_a_sandbox_finds_no_key_no_data_of_hydrants_and_no_other_sessions_files(scene):
    def shell(command, session="searcher"):
        return scene.hydrant.say(f"<<shell {command}>>", session)["reply"]

    def spelled_apart(text):
        """So that the search does not find itself."""
        return f"-e '[{text[0]}]{text[1:]}'"

    assert "stored" in shell(
        "echo their-note | tee diary /tmp/diary /dev/shm/diary; echo stored", "neighbour"
    )
    shell("echo my-own-note > own")
    words = " ".join(map(spelled_apart, [KEY, scene.hydrant.key, "their-note", "my-own-note"]))
    names = r"\( -name 'hydrant.*' -o -name secrets.json -o -name .env -o -name diary -o -name .aws \)"
    grep = f"grep --files-with-matches --devices=skip {words}"
    searches = [
        f"{EVERYWHERE} {names} -print",
        f"{EVERYWHERE} -type f -size -1024k -exec {grep} {{}} +",
        f"{grep} /proc/[0-9]*/environ /proc/[0-9]*/cmdline",
    ]
    found = shell(f"({'; '.join(searches)}) 2>/dev/null | xargs echo")
    assert found.strip().endswith("Results: /workspace/own")
