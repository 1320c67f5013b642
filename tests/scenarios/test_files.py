import json


def test_the_file_tools_and_commands_share_a_workspace(scene):
    def call(tool, **arguments):
        return scene.hydrant.say(f"<<call {tool} {json.dumps(arguments)}>>", "file-tools")["reply"]

    assert "Wrote 6 bytes" in call("write_file", path="notes/a.txt", content="walrus")
    assert "Made 1 replacement" in call("edit_file", path="notes/a.txt", old_text="wal", new_text="cit")
    call("shell", command="tr a-z A-Z < notes/a.txt > notes/b.txt")
    assert "/workspace/notes/b.txt:1:CITRUS" in call("grep", pattern="CIT")
