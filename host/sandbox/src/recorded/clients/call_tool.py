"""One of the agent's web or MCP tools, answered from the recordings: call-tool NAME ARGUMENTS."""

import json
import sys

import _recorded


def main(name: str, arguments: str) -> bytes:
    args = {key: value for key, value in json.loads(arguments).items() if value is not None}
    for use in _recorded.INDEX.get("tools", []):
        if use["name"] == name and "file" not in use:
            return _recorded.send({"tool": name, "args": args})
        if use["name"] == name and use["args"] == args:
            return _recorded.read_recording(use["file"])
    _recorded.report_gap(f"there is no recording of {name} {json.dumps(args)}")


_recorded.write_output(main(*sys.argv[1:]), "-")
