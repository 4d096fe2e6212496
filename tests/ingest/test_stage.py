import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from pipeline.config.project import load_project
from pipeline.ingest import archives, kernels
from pipeline.ingest.locking import lock
from pipeline.ingest.stage import ingest
from pipeline.ingest.trees import ChangedSourceError
from pipeline.ingest.urls import without_credentials
from pipeline.ingest.withdrawing import withdraw
from pipeline.licenses.texts import license_text
from pipeline.records.errors import ExitCode, InputError
from pipeline.records.ids import sha256
from pipeline.records.submission import Launch, Submission
from pipeline.store.workspace import Workspace

ABI = "nodus-cuda-rmsnorm/1"
TAG = "// SPDX-License-Identifier: MIT\n"
OWN = "__global__ void own(float* x) { x[0] = 1; }\n"
UPSTREAM = {
    "LICENSE": f"Copyright 2024 Acme\n\n{license_text('MIT')}",
    "NOTICE": "Acme Kernels\n",
    "src/k.cu": (
        '// Based on tiny.c https://example.org/tiny.c\n#include "h.cuh"\n'
        "__global__ void k(float* x) { x[0] = two(); }\n"
    ),
    "src/h.cuh": "__device__ float two() { return 2; }\n",
    "src/unused.cu": "// SPDX-License-Identifier: GPL-3.0-only\n",
}
RECIPE = f'family = "demo"\ncontract = "{ABI}"\n'
OWN_FILES = {
    "kernels/cut.toml": RECIPE + 'entry = "k"\nsource = "acme"\npath = "src/k.cu"\n',
    "kernels/own.cu": TAG + OWN,
    "kernels/own.toml": (
        RECIPE + 'entry = "own"\nfile = "own.cu"\nupstream = [{source = "acme", path = "src/k.cu"}]'
    ),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@dataclass
class Home:
    root: Path

    def configure(self, source):
        write(self.root / "project", {"curate.toml": f"[sources.acme]\n{source}\n"})

    @property
    def project(self):
        return load_project(self.root / "project")

    def workspace(self, name="work"):
        return Workspace.create(self.root / name)

    def ingest(self, work="work", **options):
        return ingest(self.project, self.workspace(work), **options)

    def stored(self):
        files = (path for path in (self.root / "work").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    def use_git(self):
        git = ["git", "-C", self.root / "acme", "-c", "user.name=test", "-c", "user.email=t@t"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
            subprocess.run([*git, *step], check=True, capture_output=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        self.configure(f'git = "../acme"\ncommit = "{commit}"')
        return commit

    def go_offline(self):
        shutil.rmtree(self.root / "acme")
        shutil.rmtree(self.root / "cache")

    def curate(self, *arguments):
        command = [sys.executable, "-m", "pipeline", *arguments]
        return subprocess.run(command, cwd=self.root / "project", capture_output=True, text=True)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    write(tmp_path / "acme", UPSTREAM)
    write(tmp_path / "project", OWN_FILES)
    made = Home(tmp_path)
    made.configure('path = "../acme"')
    return made


def test_a_folder_gives_files_and_kernels_with_their_papers(home):
    result = home.ingest()
    files, made = result.funnels
    assert (files.went_on, files.dropped, made.went_on) == (5, {"blocked: GPL-3.0-only": 1}, 2)
    cut, own = home.workspace().kernels()
    assert [file.path for file in cut.files] == ["src/k.cu", "src/h.cuh", "LICENSE", "NOTICE"]
    assert (cut.upstream.evidence, cut.upstream.location) == ("nearest:LICENSE", "acme")
    assert own.credits == ("Based on tiny.c https://example.org/tiny.c", "Acme Kernels")
    assert all(home.workspace().has_blob(file.sha256) for file in cut.files)
    assert not home.workspace().has_blob(sha256(UPSTREAM["src/unused.cu"]))
    assert str(home.root) not in repr(result)


def test_a_blocked_header_blocks_its_kernel(home):
    header = "// SPDX-License-Identifier: GPL-3.0-only\n" + UPSTREAM["src/h.cuh"] + "void host();\n"
    write(home.root / "acme", {"src/h.cuh": header})
    assert home.ingest().funnels[1].dropped == {"blocked by licence": 1}
    assert home.workspace().kernels()[0].license == "GPL-3.0-only AND MIT"


def test_a_rerun_builds_and_writes_only_what_changed(home, monkeypatch):
    home.use_git()
    first, before = home.ingest(), home.stored()
    built, real = [], kernels.build_kernel
    monkeypatch.setattr(kernels, "build_kernel", lambda n, *a: built.append(n) or real(n, *a))
    assert (home.ingest(), home.stored(), built) == (first, before, [])
    write(home.root / "project", {"kernels/own.cu": TAG + OWN.replace("1", "3")})
    assert "= 3" in home.ingest().kernels[1].submission.source
    assert built == ["own"]


def test_kernel_option_reads_only_that_kernel_s_files(home):
    result = home.ingest(kernels=["c*"])
    assert [kernel.name for kernel in result.kernels] == ["cut"]
    assert "src/unused.cu" not in [file.path for file in result.files]


def test_a_forgotten_config_retires_nothing(home):
    kernels = home.ingest().kernels
    with pytest.raises(InputError, match="belongs to another project"):
        ingest(load_project(), home.workspace(), kernels=["own"])
    assert tuple(home.workspace().kernels()) == kernels


def test_a_broken_or_removed_recipe_retires_only_its_kernel(home):
    home.ingest()
    write(home.root / "project", {"kernels/cut.toml": "entry = ["})
    result = home.ingest()
    assert (result.retired, [e.exit_code for e in result.errors]) == (
        ("cut",),
        [ExitCode.BAD_INPUT],
    )
    assert [kernel.name for kernel in home.workspace().kernels()] == ["own"]
    (home.root / "project/kernels/own.toml").unlink()
    assert (home.ingest().retired, home.workspace().kernels()) == (("own",), [])


def test_a_byte_changed_after_the_lock_stops_ingest_until_it_is_locked_again(home):
    lock(home.project)
    home.ingest()
    before, changed = home.stored(), UPSTREAM["src/h.cuh"].replace("2", "3")
    write(home.root / "acme", {"src/h.cuh": changed})
    for options in ({}, {"kernels": ["cut"]}):
        with pytest.raises(ChangedSourceError) as stopped:
            home.ingest(**options)
        assert sha256(UPSTREAM["src/h.cuh"]) in str(stopped.value)
        assert sha256(changed) in str(stopped.value)
    assert home.stored() == before
    assert [new.sha256 for _, new in lock(home.project).changes] == [sha256(changed)]
    assert not home.ingest().errors


def test_a_wheel_is_fetched_by_pip_and_held_to_its_pin(home):
    metadata = {
        "acme-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n",
        "acme-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
        "acme-1.0.dist-info/LICENSE": UPSTREAM["LICENSE"],
    }
    code = {f"acme/{name}": text for name, text in UPSTREAM.items() if "/" in name}
    wheel = zipped(home.root / "acme-1.0-py3-none-any.whl", metadata | code)
    pin = sha256(wheel.read_bytes())
    home.configure(f'wheel = "acme==1.0"\nsha256 = "{"0" * 64}"\nroot = "acme"')
    with pytest.raises(ChangedSourceError, match=f"{'0' * 64}.*{pin}"):
        home.ingest()
    home.configure(f'wheel = "acme==1.0"\nsha256 = "{pin}"\nroot = "acme"\noutside_root = true')
    result = home.ingest()
    assert result.kernels[0].upstream.revision == f"1.0 sha256:{pin}"
    assert result.kernels[0].files[-1].path == "../acme-1.0.dist-info/LICENSE"
    assert len([file for file in result.files if file.source == "acme"]) == 6
    cached = home.root / f"cache/wheels/{pin}.whl"
    cached.write_bytes(cached.read_bytes() + b" ")
    with pytest.raises(ChangedSourceError, match=f"{pin}.*{sha256(cached.read_bytes())}"):
        home.ingest()


def test_out_of_reach_adapted_kernels_come_from_the_lock(home):
    home.use_git()
    lock(home.project)
    online = home.ingest("online").kernels[1]
    home.go_offline()
    said = []
    result = home.ingest(notify=said.append)
    (own,) = result.kernels
    assert len(said) == 1 and "'acme' is out of reach" in said[0]
    assert (own.upstream.checked, own.upstream.sha256) == (False, online.upstream.sha256)
    assert own.credits == online.credits
    assert [error.exit_code for error in result.errors] == [ExitCode.ENVIRONMENT]
    assert lock(home.project).changes == ()


def test_a_carried_workspace_keeps_its_kernels(home):
    home.use_git()
    lock(home.project)
    first, before = home.ingest(), home.stored()
    home.go_offline()
    assert (home.ingest(), home.stored()) == (first, before)
    assert not (home.root / "cache/commits").exists()
    write(home.root / "project", {"headers/new.h": TAG})
    result = home.ingest()
    assert (result.kernels, result.kept, result.errors) == (first.kernels, ("cut",), ())


def test_a_commit_named_on_the_command_line_leaves_no_credential(home, monkeypatch):
    commit = home.use_git()
    url = "https://user:hunter2@example.invalid/team/tools.git"
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{home.root / 'acme'}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", url)
    result = home.ingest(names=[f"{url}@{commit}"])
    origins = {(file.source, file.location, file.revision) for file in result.files}
    assert origins == {("tools", "https://example.invalid/team/tools.git", commit)}
    cached = (path for path in (home.root / "cache").rglob("*") if path.is_file())
    assert not any(b"hunter2" in path.read_bytes() for path in cached)
    with pytest.raises(InputError, match="has no commit"):
        home.ingest(names=[f"{url}@{'1' * 40}"])
    with pytest.raises(InputError) as refused:
        home.ingest(names=[url])
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("fatal: 'https://a:p@s/s@host/r?token=s' failed", "fatal: 'https://host/r' failed"),
        ("ssh://token@host/r#s", "ssh://host/r"),
        ("token@host:team/r.git", "host:team/r.git"),
    ],
)
def test_credentials_are_dropped(text, safe):
    assert without_credentials(text) == safe


@pytest.mark.parametrize("name", ["../out.cu", "/out.cu", "a\\..\\..\\out.cu"])
def test_an_archive_with_a_path_outside_it_is_refused(home, name):
    with pytest.raises(InputError, match="leaves its folder"):
        home.ingest(names=[zipped(home.root / "bad.zip", {name: TAG})])


def test_size_limits(home, monkeypatch):
    bomb = zipped(home.root / "big.zip", {"a.cu": TAG, "b.cu": " " * (archives.MAX_FILE_BYTES + 1)})
    assert home.ingest(names=[bomb]).funnels[0].dropped == {"over the size limit": 1}
    monkeypatch.setattr(archives, "MAX_TOTAL_BYTES", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        home.ingest(names=[bomb])


def test_links_are_not_followed(home):
    (home.root / "acme/link.cu").symlink_to(home.root / "project/kernels/own.cu")
    assert "link.cu" not in [file.path for file in home.ingest(names=["acme"]).files]


def submit(home, source):
    submission = Submission(Launch(ABI, "own", 32, 0), source)
    return write(home.root, {"My Kernel.json": submission.to_json()}) / "My Kernel.json"


def test_a_submission_borrows_the_family_and_headers_of_its_contract(home):
    cut = home.ingest().kernels[0]
    path = submit(home, f'{TAG}#include "{cut.headers[0].name}"\n{OWN}')
    (mine,) = home.ingest(names=[path]).kernels
    assert (mine.name, mine.origin, mine.family) == ("my-kernel", "imported", "demo")
    assert (mine.headers, mine.files[1:]) == (cut.headers, cut.files)
    assert mine.upstream.sha256 == sha256(path.read_bytes())
    assert home.ingest().retired == ()
    with pytest.raises(InputError, match="Ingest that kernel first"):
        home.ingest("empty", names=[path])


def test_a_kernel_with_no_licence_is_blocked_until_one_is_declared(home):
    path = submit(home, OWN)
    done = home.curate("ingest", str(path), "--json")
    assert (done.returncode, json.loads(done.stdout)["allowed"]) == (0, False)
    assert "--license MIT" in done.stderr
    (mine,) = home.ingest(names=[path], license="MIT").kernels
    assert (mine.upstream.allowed, mine.upstream.evidence) == (True, "declared")
    with pytest.raises(InputError, match="not an SPDX expression"):
        home.ingest(names=[path], license="mine")


@pytest.mark.parametrize(
    "files",
    [
        {"LICENSE": license_text("MIT")},
        {"curate.toml": 'sources.acme.path = "../acme"\nsources.my = {path=".", license="MIT"}'},
    ],
    ids=["licence file", "key"],
)
def test_a_project_declares_the_licence_of_its_own_files(home, files):
    write(home.root / "project", {"kernels/own.cu": OWN})
    assert home.ingest(kernels=["own"]).funnels[1].went_on == 0
    write(home.root / "project", files)
    assert home.ingest(kernels=["own"]).funnels[1].went_on == 1


def test_a_malformed_submission_is_an_error(home):
    path = write(home.root, {"a.txt": '{"launch": {"abi": 1}'}) / "a.txt"
    with pytest.raises(InputError, match="not valid JSON"):
        home.ingest(names=[path])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('wheel = "acme==1.0"', "needs its 'sha256'"),
        ('git = "x"\ncommit = "main"', "40 hex digits"),
        ('git = "--upload-pack=x"\ncommit = "' + "1" * 40 + '"', "a URL or a path"),
        ('path = "a"\nroot = "../b"', "inside the source"),
        ("", "exactly one"),
    ],
)
def test_a_source_must_be_pinned(home, source, cause):
    home.configure(source)
    with pytest.raises(InputError, match=cause):
        home.ingest()


def test_withdrawal_names_the_kernels_and_refuses_a_slip(home):
    home.ingest()
    workspace = home.workspace()
    with pytest.raises(InputError, match=r"Did you mean 'src/h\.cuh'"):
        withdraw(workspace, "acme", "h.cuh")
    assert workspace.withdrawals() == []
    assert withdraw(workspace, "acme", "src/*.cuh").kernels == ("cut",)
    assert withdraw(workspace, "acme", "src/").kernels == ("cut", "own")


def test_the_seeds(home, shared):
    result = home.ingest(names=sorted((shared / "seeds").iterdir()))
    assert {file.path: (file.license, file.allowed) for file in result.files} == {
        "ck-rmsnorm2d-traits.txt": ("MIT", True),
        "foundry-rmsnorm-reader.txt": ("AGPL-3.0-or-later", False),
        "llmq-kernel-utils.txt": ("Apache-2.0", True),
        "nodus-rmsnorm-broken.txt": ("Apache-2.0", True),
        "tensix-layernorm-compute.txt": ("Apache-2.0", True),
    }
    assert [(each.name, each.origin) for each in result.kernels] == [
        ("nodus-rmsnorm-broken", "imported")
    ]
