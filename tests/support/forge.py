"""A private repository behind `git http-backend`, with as much of GitHub's API as a pull request needs.

It needs only the standard library, so it also runs inside a sandbox, and it is given only the token's digest:

    python3 forge.py FOLDER SHA256

It writes its port to FOLDER/port, and each request and pull request to FOLDER/log.
"""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NAME = "acme/calc"
PROJECT = {
    "pyproject.toml": "[tool.ruff]\n\n[tool.pytest.ini_options]\n",
    "README.md": "Adds numbers.\n",
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}


class Forge(ThreadingHTTPServer):
    def __init__(self, folder, digest):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.digest = Path(folder), digest
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/{NAME}"
        self.moved_to = ""
        self.bare, self.seed = self.folder / f"{NAME}.git", self.folder / "seed"
        self.seed.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("init", "--quiet", "--initial-branch=main", "--bare", str(self.bare))
        self.commit(PROJECT)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Seed", "-c", "user.email=seed@example.com", *arguments]
        return subprocess.run(command, cwd=self.seed, check=True, capture_output=True, text=True).stdout

    def commit(self, files):
        for name, text in files.items():
            (self.seed / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--quiet", "--message=Add")
        self.git("push", "--quiet", str(self.bare), "main")

    def note(self, **fields):
        with (self.folder / "log").open("a") as log:
            print(json.dumps(fields), file=log)

    @property
    def notes(self):
        log = self.folder / "log"
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


@contextmanager
def serving(folder, token):
    with Forge(folder, hashlib.sha256(token.encode()).hexdigest()) as forge:
        threading.Thread(target=forge.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield forge
        finally:
            forge.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        scheme, _, token = (self.headers["Authorization"] or "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        forge.note(path=self.path, signed=bool(token))
        if hashlib.sha256(token.encode()).hexdigest() != forge.digest:
            self._json(401, {"message": "Bad credentials"}, {"WWW-Authenticate": 'Basic realm="forge"'})
        elif forge.moved_to:
            self._json(301, {}, {"Location": f"http://{forge.moved_to}{self.path}"})
        elif self.path == "/api/v3/user":
            self._json(200, {"login": "tester", "id": 7, "name": None})
        elif self.path == f"/api/v3/repos/{NAME}":
            self._json(200, {"default_branch": "main"})
        elif self.path == f"/api/v3/repos/{NAME}/pulls" and self.command == "POST":
            self._pull(json.loads(body))
        else:
            self._git(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass

    def _pull(self, pull):
        forge = self.server
        assert pull["title"] and isinstance(pull["draft"], bool)
        log = ("log", "--patch", "--format=%an: %s", f"{pull['base']}..{pull['head']}")
        forge.note(pull=pull, commits=forge.git(f"--git-dir={forge.bare}", *log))
        self._json(201, {"html_url": f"{forge.url}/pull/1"})

    def _git(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = answer.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(int(headers.pop("Status", "200")[:3]), content, headers)

    def _json(self, status, value, headers=()):
        self._send(status, json.dumps(value).encode(), {"Content-Type": "application/json", **dict(headers)})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = Forge(*sys.argv[1:])
    (server.folder / "port").write_text(str(server.server_port))
    server.serve_forever()
