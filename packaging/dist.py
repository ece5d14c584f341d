"""Writes a release archive and a Python wheel into dist/. The argument is the built binary."""

import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from notices import notices, printed

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
NOTICES = "THIRD-PARTY-NOTICES.txt"


def archive(stage: Path, binary: Path) -> None:
    version = printed(ROOT, binary, "--version").split()[1]
    name = f"skill-forge-{version}-{platform.machine()}-{sys.platform}"
    tracked = printed(ROOT, "git", "ls-files", "-z", "README.md", "LICENSE", "docs", "tasks", "wit")

    def unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=6) as tar:
        for path in [binary, stage / NOTICES]:
            tar.add(path, f"{name}/{path.name}", filter=unowned)
        for file in filter(None, tracked.split("\0")):
            tar.add(ROOT / file, f"{name}/{file}", filter=unowned)


def wheel(stage: Path, binary: Path) -> None:
    """The Hermes plugin's package, with the binary installed beside Python."""
    shutil.copytree(ROOT / "integrations/hermes", stage, dirs_exist_ok=True)
    shutil.copy(ROOT / "LICENSE", stage)
    (stage / "data/bin").mkdir(parents=True)
    shutil.copy(binary, stage / "data/bin")
    project = stage / "pyproject.toml"
    licensed = project.read_text().replace(
        "[project]\n", f"[project]\nlicense-files = {['LICENSE', NOTICES]}\n"
    )
    project.write_text(f'{licensed}\n[tool.flit.external-data]\ndirectory = "data"\n')
    printed(stage, sys.executable, "-m", "flit_core.wheel", "--outdir", DIST)
    # The binary needs a C library no older than the one that it was built on.
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"--platform-tag=manylinux_{glibc}_{platform.machine()}"
    printed(DIST, sys.executable, "-m", "wheel", "tags", "--remove", tag, *DIST.glob("*.whl"))


def main(binary: Path) -> None:
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    with tempfile.TemporaryDirectory() as directory:
        stage = Path(directory)
        (stage / NOTICES).write_text(notices(ROOT, binary))
        archive(stage, binary)
        wheel(stage, binary)
    print(*sorted(path.relative_to(ROOT) for path in DIST.iterdir()), sep="\n")


main(Path(sys.argv[1]).resolve())
