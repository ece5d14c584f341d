"""wget, answered from the recordings."""

import getopt
import sys
from pathlib import Path

import _recorded

SHORT_OPTIONS = "qvcN46O:P:T:t:U:n:"
LONG_OPTIONS = """
    quiet verbose no-verbose continue timestamping no-check-certificate show-progress content-on-error
    output-document= directory-prefix= timeout= tries= user-agent= header= user= password= post-data=
    post-file= method= body-data= body-file=
"""


def main() -> None:
    try:
        pairs, urls = getopt.gnu_getopt(sys.argv[1:], SHORT_OPTIONS, LONG_OPTIONS.split())
    except getopt.GetoptError as error:
        _recorded.report_gap(f"wget: {error}")
    if not urls:
        sys.exit("wget: missing URL")
    options = dict(pairs)
    text = options.get("--post-data", options.get("--body-data"))
    file = options.get("--post-file", options.get("--body-file"))
    data = Path(file).read_bytes() if file else None if text is None else text.encode()
    method = options.get("--method", "GET" if data is None else "POST")
    if document := options.get("-O", options.get("--output-document")):
        _recorded.write_output(b"".join(_recorded.request(method, url, data) for url in urls), document)
        return
    directory = Path(options.get("-P", options.get("--directory-prefix", ".")))
    directory.mkdir(parents=True, exist_ok=True)
    for url in urls:
        (directory / _recorded.file_name(url)).write_bytes(_recorded.request(method, url, data))


try:
    main()
except OSError as failure:
    sys.exit(f"wget: {failure}")
