import shutil

from tests.support.skills import write_skill


def test_a_skill_from_an_archive_is_used_with_no_deploy(scene, tmp_path):
    hydrant, files = scene.hydrant, {"scripts/fold": "#!/bin/sh\necho a paper crane"}
    folder = write_skill(tmp_path, "origami", "Fold paper.", "Run {baseDir}/scripts/fold", files=files)
    assert "version 1" in hydrant.run("skills", "add", shutil.make_archive(folder, "zip", folder)).stdout
    assert "scripts/fold" in hydrant.say('<<call use_skill {"name": "origami"}>>', "origami")["reply"]
    assert "a paper crane" in hydrant.say("<<shell .skills/origami/scripts/fold>>", "origami")["reply"]
    assert hydrant.run("skills", "remove", "origami").stdout == "Removed origami.\n"
