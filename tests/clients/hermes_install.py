"""Runs Hermes's own installer: `hermes_install.py site DIRECTORY NAME`, or `tap BARE_REPOSITORY NAME`.

Hermes queries public catalogues before any other source, so it is given only the source under test.
"""

import functools
import http.server
import os
import subprocess
import sys
import threading
from typing import Any
from unittest import mock

from hermes_cli.skills_hub import do_install
from tools import skills_hub


def create_site_source(directory: str, name: str) -> tuple[Any, str]:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # Hermes's own setting for a site on a private address.
    os.environ["HERMES_ALLOW_PRIVATE_URLS"] = "true"
    source = skills_hub.WellKnownSkillSource()
    [listed] = [
        skill for skill in source.search(f"http://127.0.0.1:{server.server_port}") if skill.name == name
    ]
    return source, listed.identifier


def create_tap_source(repository: str, name: str) -> tuple[Any, str]:
    """Hermes reads a tap through GitHub's API. This replaces those calls with git commands."""

    def run_git(*arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", repository, *arguments])

    listing = run_git("ls-tree", "-r", "--format=%(objectmode) %(objecttype) %(path)", "HEAD").decode()
    tree = [
        dict(zip(["mode", "type", "path"], line.split(" ", 2), strict=True)) for line in listing.splitlines()
    ]
    source = skills_hub.GitHubSource(auth=None)
    source._get_repo_tree = lambda _repository: ("main", tree)
    source._fetch_file_bytes = lambda _repository, path: run_git("show", f"HEAD:{path}")
    return source, f"owner/tap/skills/{name}"


kind, location, skill_name = sys.argv[1:]
only_source, identifier = {"site": create_site_source, "tap": create_tap_source}[kind](location, skill_name)
with mock.patch.object(skills_hub, "create_source_router", return_value=[only_source]):
    do_install(identifier, skip_confirm=True)
