from tests.support.sandboxes import cloud, ecs, fargate, launcher, local, started  # noqa: F401


async def test_sandboxes_have_the_packages_read_only_and_outside_the_workspace(launcher):  # noqa: F811
    sandbox = await started(launcher)

    said = await sandbox.output(
        "python3 -c 'import pptx; print(pptx.__file__)' && ruff --version && touch /opt/packages/x"
    )

    assert said.startswith("/opt/packages/lib/")
    assert "ruff 0." in said
    assert "Read-only file system" in said
