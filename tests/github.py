"""Runs workflows with `act`, with stand-ins for GitHub's own actions and a mock of its API on loopback."""

import io
import json
import os
import re
import subprocess
import sys
import threading
import zipfile
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from workbench import FORKSYNC, PROJECT, Repo, Run, write_tree

BOT = {"type": "Bot", "login": "github-actions[bot]"}
ACTIONS = {
    "actions/checkout": """
        git init --quiet . && git remote add origin "$STORE/origin"
        git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*'
        git fetch --quiet origin "$GITHUB_REF" && git checkout --quiet --detach FETCH_HEAD""",
    "actions/setup-python": 'echo "python-path=$STORE/bin/python" >> "$GITHUB_OUTPUT"',
    "actions/cache/restore": 'echo "cache-primary-key=$KEY" >> "$GITHUB_OUTPUT"',
    "actions/cache/save": 'echo "save $KEY" >> "$STORE/log"',
    "actions/upload-artifact": """
        mkdir -p "$STORE/artifacts/$NAME" && [ ! -d "$WHERE" ] || WHERE="$WHERE/."
        cp -r "$WHERE" "$STORE/artifacts/$NAME" && echo "artifact-url=link-to-$NAME" >> "$GITHUB_OUTPUT\"""",
    "actions/download-artifact": 'mkdir -p "$WHERE"; for f in "$STORE"/artifacts/$NAME; do cp -r "$f/." "$WHERE"; done',
    "github/codeql-action/upload-sarif": 'test -s "$WHERE"',
}
INPUTS = "fetch-depth persist-credentials python-version path key restore-keys name pattern merge-multiple category"
OUTPUTS = "python-path cache-primary-key cache-matched-key cache-hit artifact-url"


def write_programs(store: Path) -> Path:
    """A `python` whose environments hold this checkout's forksync, and installers that only log what they are asked."""
    log = f'echo "$*" >> {store}/log'
    programs = {
        "python": f"""case "$*" in *"-m venv "*) for last; do :; done
            mkdir -p "$last/bin"; cp {store}/bin/pip {store}/bin/forksync "$last/bin";;
            *) exec {sys.executable} "$@";; esac""",
        "forksync": f'{log}\n[ "$1 $2" = "kernels install" ] || exec {" ".join(FORKSYNC)} "$@"',
        "pip": "true",
        "sudo": log,
    }
    if not any(Path(folder, "ocloc").exists() for folder in os.get_exec_path()):
        programs["ocloc"] = "true"
    for name, script in programs.items():
        (write_tree(store, {f"bin/{name}": f"#!/bin/sh\n{script}\n", "log": ""}) / "bin" / name).chmod(0o755)
    return store / "bin"


class GitHub:
    def __init__(self, store: Path, fork: Repo) -> None:
        self.store, self.fork, self._bin = store, fork, write_programs(store)
        self.origin = fork.clone(store / "origin", "--bare")
        self.items = {"comments": [], "issues": [], "pulls": []}
        self.artifacts_made = datetime.now(UTC)
        self.server = HTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        for name, script in ACTIONS.items():
            write_tree(store / "actions", {f"{name}/action.yml": yaml.safe_dump(_composite(script))})

    @property
    def log(self) -> list[str]:
        return (self.store / "log").read_text().splitlines()

    def pull_request(self, workflow: str, files: dict, token: str = "write") -> Run:
        self.fork.git("switch", "--quiet", "--detach", "main")
        self.fork.commit(files)
        self.fork.git("push", "--quiet", "--force", self.origin, "HEAD:refs/pull/7/merge")
        self.fork.git("switch", "--quiet", "main")
        event = {"number": 7, "pull_request": {"number": 7, "base": {"ref": "main"}, "head": {"ref": "topic"}}}
        return self.run("pull_request", workflow, event, token, "refs/pull/7/merge")

    def push(self, workflow: str, files: dict) -> Run:
        before = self.fork.git("rev-parse", "main")
        self.fork.commit(files)
        self.fork.git("push", "--quiet", self.origin, "main")
        return self.run("push", workflow, {"before": before, "ref": "refs/heads/main"})

    def run(self, name: str, workflow: str, event=None, token="write", ref="refs/heads/main", edit=("", "")) -> Run:
        """`act` refuses keys that are newer than it is, so `cache-mode` is left out."""
        text = re.sub(r" *cache-mode: .*\n", "", (self.fork.path / ".github/workflows" / workflow).read_text())
        payload = {"repository": {"default_branch": "main"}, **(event or {})}
        write_tree(self.store, {"log": "", "event.json": json.dumps(payload), "run.yml": re.sub(*edit, text)})
        pinned = "".join(file.read_text() for file in (PROJECT / "ci").rglob("*.yml"))
        words = [
            "act",
            name,
            "-W",
            self.store / "run.yml",
            "-e",
            self.store / "event.json",
            "-s",
            f"GITHUB_TOKEN={token}",
        ]
        words += [
            "-P",
            "ubuntu-latest=-self-hosted",
            "--no-skip-checkout",
            "--no-cache-server",
            "--action-offline-mode",
        ]
        words += ["--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1", "--container-daemon-socket=-"]
        for project, commit in set(re.findall(r"uses: ([\w-]+/[\w-]+)[\w/-]*@(\w+)", pinned)):
            words += ["--local-repository", f"{project}@{commit}={self.store / 'actions' / project}"]
        variables = {"STORE": self.store, "GITHUB_API_URL": self.url, "GITHUB_GRAPHQL_URL": f"{self.url}/graphql"}
        variables |= {"GITHUB_REF": ref, "GITHUB_REPOSITORY": "o/r", "GITHUB_REPOSITORY_OWNER": "o"}
        words += [f"--env={key}={value}" for key, value in variables.items()]
        own = {"PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}", "ACT_DISABLE_VERSION_CHECK": "1"}
        own |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "DO_NOT_TRACK": "1"}
        own |= dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(self.store / "home"))
        done = subprocess.run(words, cwd=self.fork, env=os.environ | own, capture_output=True, text=True, timeout=600)
        return Run(done.returncode, done.stdout, done.stderr)

    def answer(self, method: str, path: str, body: dict, token: str) -> tuple[int, object]:
        *_, kind, last = "", *path.split("/")
        if last == "user" or (method != "GET" and token != "write"):
            return 403, {"message": "Resource not accessible by integration"}
        if last == "artifacts":
            return 200, {"artifacts": list(self._artifacts())}
        if last == "zip":
            with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
                for file in (self.store / "artifacts" / kind).iterdir():
                    archive.write(file, file.name)
            return 200, data.getvalue()
        if last == "graphql":
            self.items["pulls"][0]["draft"] = "ToDraft" in body["query"]
            return 200, {"data": {}}
        if method == "POST":
            number = len(self.items[last])
            self.items[last].append({"id": number, "number": number, "node_id": "node", "user": BOT, **body})
        if method == "PATCH":
            self.items[kind][int(last)].update(body)
        return 200, self.items[last] if method == "GET" else {}

    def _artifacts(self):
        """An outsider's comes first, as the newest."""
        for name, repository in (("forged", 2), ("forksync-clients", 1)):
            if (self.store / "artifacts/forksync-clients").is_dir():
                run = {"head_branch": "main", "head_repository_id": repository, "repository_id": 1}
                made = {"expired": False, "created_at": self.artifacts_made.strftime("%Y-%m-%dT%H:%M:%SZ")}
                yield {**made, "workflow_run": run, "archive_download_url": f"{self.url}/{name}/zip"}


def _composite(script: str) -> dict:
    variables = {
        "KEY": "${{ inputs.key }}",
        "NAME": "${{ inputs.name || inputs.pattern }}",
        "WHERE": "${{ inputs.path || inputs.sarif_file }}",
    }
    return {
        "name": "stand-in",
        "description": "stand-in",
        "inputs": {name: {"description": name} for name in (*INPUTS.split(), "sarif_file", "retention-days")},
        "outputs": {name: {"value": f"${{{{ steps.own.outputs.{name} }}}}"} for name in OUTPUTS.split()},
        "runs": {"using": "composite", "steps": [{"id": "own", "shell": "bash", "env": variables, "run": script}]},
    }


def _handler(github: GitHub) -> type:
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            token = self.headers.get("Authorization", "").rpartition(" ")[2]
            status, answer = github.answer(self.command, urlsplit(self.path).path, body, token)
            self.send_response(status)
            self.send_header("Content-Type", "application/zip" if isinstance(answer, bytes) else "application/json")
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *arguments):
            pass

    return Handler
