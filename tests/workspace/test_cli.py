import json
import subprocess

from tests.support.environment import clean_env


def test_files_of_a_deployment_are_put_listed_fetched_and_removed(moto, resources, tmp_path):
    stack = resources["HYDRANT_TABLE"]
    moto.create_stack(stack, {"Url": "http://127.0.0.1:1", "Resources": json.dumps(resources)})
    (tmp_path / "hydrant.yaml").write_text(f"aws: {{stack: {stack}}}")
    env = clean_env() | {"HYDRANT_HOME": str(tmp_path), "AWS_ENDPOINT_URL": moto.url}

    def files(*words, given=b""):
        command = ["hydrant", "files", *words, "--session", "far", "--remote"]
        done = subprocess.run(command, env=env, cwd=tmp_path, input=given, capture_output=True, timeout=60)
        return (done.stdout + done.stderr).decode()

    assert files("put", "-", "/workspace/d/a\x1b.bin", given=b"\0\xff") == ""
    assert files("ls", "d").split() == ["-rw-r--r--", "2", r"d/a\x1b.bin"]
    assert files("get", "d/a\x1b.bin", "copy") == ""
    assert (tmp_path / "copy").read_bytes() == b"\0\xff"
    assert files("rm", "-r", "d") == ""
    assert files("ls", "d") == "Error: The workspace has no d.\n"
