def test_files_go_in_and_out_by_the_command_line_and_a_turn_is_undone(scene, tmp_path):
    def files(*words):
        return scene.hydrant.run("files", *words, "--session", "kept-files")

    (source := tmp_path / "data.csv").write_text("a,b\n")
    assert files("put", str(source), "in/").returncode == 0
    order = '<<call shell {"command": "tr a-z A-Z < in/data.csv > out.csv; rm in/data.csv"}>>'
    scene.hydrant.as_owner().say(order, "kept-files")
    assert files("get", "out.csv", "-").stdout == "A,B\n"

    assert "Put back: in/data.csv" in scene.hydrant.as_owner().say("/undo", "kept-files")["reply"]
    assert files("ls", "-r").stdout.split() == ["drwxr-xr-x", "0", "in/", "-rw-r--r--", "4", "in/data.csv"]
    assert "Add -r" in files("rm", "in").stderr
