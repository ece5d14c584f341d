"""curl, answered from the recordings."""

import getopt
import re
import sys
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import _recorded

SHORT_OPTIONS = "sSLfkgvqNnGOiI46#o:X:d:F:T:w:H:A:u:m:e:b:c:"
LONG_OPTIONS = """
    silent show-error location fail fail-with-body insecure globoff verbose compressed no-progress-meter
    progress-bar no-buffer netrc retry-all-errors retry-connrefused create-dirs get remote-name include head
    output= request= data= data-raw= data-binary= data-urlencode= json= form= upload-file= write-out= url=
    header= user-agent= user= max-time= connect-timeout= retry= retry-delay= retry-max-time= referer= cookie=
    cookie-jar= noproxy= max-redirs= oauth2-bearer=
"""


def read_input(path: str) -> bytes:
    return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()


def encode_data(option: str, value: str) -> bytes:
    if option in ("-F", "--form", "--data-urlencode"):
        name, has_name, text = value.partition("=")
        if not has_name:
            name, has_file, path = value.partition("@")
            return (urlencode({name: read_input(path)}) if has_file else quote_plus(value)).encode()
        is_file = option != "--data-urlencode" and text[:1] in ("@", "<")
        return urlencode({name: read_input(text[1:].partition(";")[0]) if is_file else text}).encode()
    if option in ("-T", "--upload-file"):
        return read_input(value)
    if not value.startswith("@") or option == "--data-raw":
        return value.encode()
    data = read_input(value[1:])
    return re.sub(rb"[\r\n]", b"", data) if option in ("-d", "--data") else data


def format_write_out(form: str, url: str, body: bytes) -> str:
    known = {"http_code": 200, "response_code": 200, "url_effective": url, "size_download": len(body)}
    for name in set(re.findall(r"%\{(\w+)\}", form)):
        if name not in known:
            _recorded.report_gap(f"curl has no recording of %{{{name}}}")
        form = form.replace(f"%{{{name}}}", str(known[name]))
    return form.replace("\\n", "\n").replace("\\t", "\t")


def main() -> None:
    try:
        options, urls = getopt.gnu_getopt(sys.argv[1:], SHORT_OPTIONS, LONG_OPTIONS.split())
    except getopt.GetoptError as error:
        _recorded.report_gap(f"curl: {error}")

    def get_values(*names: str) -> list[str]:
        return [value for option, value in options if option in names]

    with_data = ("-d", "--data", "--json", "-F", "--form", "-T", "--upload-file")
    data = [encode_data(option, value) for option, value in options if option.startswith(with_data)]
    in_query, is_head = get_values("-G", "--get"), get_values("-I", "--head")
    implied = "PUT" if get_values("-T", "--upload-file") else "POST" if data and not in_query else "GET"
    method = ["HEAD" if is_head else implied, *get_values("-X", "--request")][-1]
    urls, outputs = urls + get_values("--url"), get_values("-o", "--output")
    if not urls or not all(urls):
        print("curl: (2) no URL specified", file=sys.stderr)
        sys.exit(2)
    for url in urls:
        address = _recorded.with_query(url, b"&".join(data).decode() if in_query else "")
        body = _recorded.request(method, address, b"&".join(data))
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {_recorded.content_type(body)}\r\n\r\n".encode()
        unnamed = _recorded.file_name(url) if get_values("-O", "--remote-name") else "-"
        path = outputs.pop(0) if outputs else unnamed
        if get_values("--create-dirs"):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        _recorded.write_output(head + body if is_head or get_values("-i", "--include") else body, path)
        for form in get_values("-w", "--write-out"):
            _recorded.write_output(format_write_out(form, address, body).encode(), "-")


try:
    main()
except BrokenPipeError:
    sys.exit(23)
except OSError as failure:
    sys.exit(f"curl: {failure}")
